version: 1
id: our-clock
title: Keep the clock out of the prompt
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: clock, text: "Current time: {{time}}"}
      - {system: rules, text: You book meeting rooms., tokens: 5000, mark: 5m}
      - {user: question, text: "Is room 4 free?"}
    after: [send, wait 1m, send]
    say: Our prompt of {tokens@1} tokens opens with the time.
    ask:
      question: How much of request 2 is read?
      figure: hit_rate@2
      choices: {Nearly all: 99%, Nothing: 0%}
    reveal: The clock comes first, so it wastes {wasted}.
    goal:
      say: Move the clock with `>`.
      needs:
        Request 2 reads 90% or more: hit_rate@2 >= 90%
      hints: [It belongs after the breakpoint.]
      solution: [down clock]
      done: The bill is {saved} lower.
