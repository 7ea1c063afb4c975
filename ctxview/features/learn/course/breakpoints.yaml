version: 1
id: breakpoints
title: Breakpoints, the minimum and the lookback
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: rules, text: You sort support tickets., tokens: 400, mark: 5m}
      - {system: examples, text: Tickets that were sorted well., tokens: 3000}
      - {user: ticket, text: "{{ticket}}"}
    values:
      ticket: [My brakes squeal., The parcel never came., "Can I pay later?"]
    after: [send, send, send]
    watch: 2
    say: >-
      The API stores a prefix only where you set a breakpoint. A stored prefix is called a cache entry. A
      request can have up to {most_breakpoints} breakpoints. In each request, this program replaces {{ticket}}
      with a new support ticket. The rules and the examples never change. The only breakpoint, shown as [1],
      is on the rules.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The rules and the examples: 99%, The rules: 12%, Nothing: 0%}
    reveal: >-
      Each model has a minimum size for a cached prefix, here {minimum} tokens. The rules are shorter than
      that, so the API does not cache them, and it gives no error. The examples are long enough, but there is
      no breakpoint after them.
    goal:
      say: >-
        Set a breakpoint so that the rules and the examples are cached. Press `b` to add or remove a
        breakpoint on the selected block.
      needs:
        Request 2 has a hit rate of 90% or more: hit_rate@2 >= 90%
      hints:
        - The ticket is different in each request, so a cache entry that ends with the ticket is never read.
        - Press `b` on "examples".
      solution: [mark examples]
      done: >-
        The minimum applies to the whole prefix, not only to the block that has the breakpoint. Put the
        breakpoint on the last block that is the same in every request.

  - blocks:
      - {system: rules, text: You review contracts., tokens: 2000, mark: 5m}
      - {user: contract, text: Please review this contract., tokens: 20000, mark: 5m}
    before:
      - send
      - unmark contract
      - {assistant: reply, text: Please send me the appendices.}
      - {user: appendix_a, text: "Appendix A, a block for each page.", tokens: 600, count: 12}
      - {user: appendix_b, text: "Appendix B, a block for each page.", tokens: 600, count: 12}
      - {user: question, text: "Is anything missing?", mark: 5m}
    say: >-
      Request 1 ended with the contract and cached it. Request 2 starts with exactly the same text. It adds a
      reply, two appendices of 12 small blocks each, and a question. Its last breakpoint has moved from the
      contract to the question.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The rules and the contract: 94%, The rules: 9%, Nothing: 0%}
    reveal: >-
      Only {hit_rate@2} is read. The API looks for a cache entry only in the last {lookback} blocks up to each
      breakpoint. This limit is called the lookback. The entry that ends with the contract is still in the
      cache and still matches, but it is too far from the last breakpoint to be found.
    goal:
      say: Make request 2 read the contract from the cache, without removing any block.
      needs:
        Request 2 has a hit rate of 90% or more: hit_rate@2 >= 90%
      hints:
        - Add a breakpoint on the contract, or fewer than {lookback} blocks after it.
        - Press `b` on "contract", "reply" or "appendix_a".
      solution: [mark appendix_a]
      done: When one turn adds many blocks, keep a breakpoint near the place where the previous request ended.
