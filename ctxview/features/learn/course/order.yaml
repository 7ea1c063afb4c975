version: 1
id: order
title: Static content first, dynamic content last
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: clock, text: "Current time: {{time}}"}
      - {system: rules, text: You answer questions about the staff handbook., tokens: 1500}
      - {user: question, text: "{{question}}"}
      - {user: handbook, text: The staff handbook., tokens: 30000}
      - {user: examples, text: Three questions that were answered well., tokens: 2500, mark: 5m}
    values:
      question:
        - How many days off do I get?
        - Who approves travel?
        - May I work from abroad?
        - When is pay day?
        - Can I bring my dog?
        - Who pays for my laptop?
    after: [send, send, send, send, send, send]
    say: >-
      Each request asks a new question about the same handbook, with the same examples. The program replaces
      {{time}} and {{question}} with new values each time it sends a request. The only breakpoint is on the
      last block.
    ask:
      question: What do these {requests} requests cost, if their cost without caching is 100%?
      figure: cost / cost_without_cache
      choices: {About 33%: 33%, About 100%: 100%, About 125%: 125%}
    reveal: >-
      They cost {cost / cost_without_cache} of the normal price, which is worse than no caching. The time is
      in the first line, so every request has a different prefix. Each request pays extra to write
      {written@last} tokens that are never read.
    goal:
      say: >-
        Reorder the blocks, but keep all five. Press `<` or `>` to move a block up or down. A block can move
        from the system prompt into the messages.
      needs:
        Requests 2 to 6 have a hit rate of 95% or more: hit_rate@2- >= 95%
      hints:
        - Two blocks change in every request. Both must come after the breakpoint.
        - Press `>` on "question" until it is the last block. Then do the same with "clock".
      solution: [down question 2, down clock 5]
      done: >-
        A good order is: system prompt, long documents, examples, breakpoint, and then everything that
        changes. Claude gets the same information, and the bill is {saved} lower than before your change.
