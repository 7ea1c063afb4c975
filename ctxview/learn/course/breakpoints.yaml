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
      Entries are written only at breakpoints, and a request may have {most_breakpoints}.
      This program sorts a new ticket with each request. The rules and the examples never change,
      and the breakpoint, [1], is on the rules.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The rules and the examples: 99%, The rules: 12%, Nothing: 0%}
    reveal: >-
      Nothing. A prefix under the model's minimum, here {minimum} tokens, is not cached, and there is no
      error to tell you. The examples are long enough, but no breakpoint comes after them.
    goal:
      say: Put a breakpoint where it works. `b` sets one, or takes it off.
      needs:
        Request 2 reads 90% or more: hit_rate@2 >= 90%
      hints:
        - The ticket is new each time, so an entry that ends with it is never read.
        - Press `b` on examples.
      solution: [mark examples]
      done: >-
        The minimum counts the whole prefix, not the marked block.
        Mark the last block that stays the same.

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
      Request 1 ended with the contract, and cached it. Request 2 changes nothing before that.
      It adds a reply and two appendices of a dozen small blocks each,
      and its last breakpoint has moved to the end.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The rules and the contract: 94%, The rules: 9%, Nothing: 0%}
    reveal: >-
      {hit_rate@2}. Each breakpoint looks for an earlier entry, but only {lookback} blocks back.
      The contract's entry is still in the cache, and still matches. It is just too far from the last
      breakpoint to be found.
    goal:
      say: Keep every block, and get the contract read.
      needs:
        Request 2 reads 90% or more: hit_rate@2 >= 90%
      hints:
        - Add a breakpoint within {lookback} blocks after the contract.
        - Press `b` on contract, reply or appendix_a.
      solution: [mark appendix_a]
      done: When one turn adds many blocks, leave a breakpoint near the place where the last request ended.
