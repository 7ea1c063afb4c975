version: 1
id: order
title: Static first, dynamic last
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
      Each request asks a new question about the same handbook, with the same few-shot examples.
      The program fills in {{time}} and {{question}} as it sends. There is a breakpoint at the very end.
    ask:
      question: What do {requests} such requests cost, against no caching at all?
      figure: cost / cost_without_cache
      choices: {About a third: 33%, The same: 100%, A quarter more: 125%}
    reveal: >-
      {cost / cost_without_cache} of the plain price: worse than no cache. The clock makes every prefix new
      from its first line, so each request pays to write {written@last} tokens that nobody will read.
    goal:
      say: >-
        Put the blocks in a better order. `<` and `>` move one up or down, also out of the system prompt.
        Claude still needs all five.
      needs:
        The later requests read 95% or more: hit_rate@2- >= 95%
      hints:
        - Two blocks change with each request. Both belong after the breakpoint.
        - Press `>` on question until it is last, and then do the same with clock.
      solution: [down question 2, down clock 5]
      done: >-
        System prompt, long context, examples, breakpoint, and then all that changes.
        It is the same information, and the bill is {saved} lower.
