version: 1
id: messages
title: Send a message, do not edit the prompt
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {tool: files, text: Works on files., tokens: 3000, count: 4, mark: 5m}
      - {system: prompt, text: You are a coding agent., tokens: 3000}
      - {history: history, text: Move the shop to the new payment API., tokens: 60000, count: 12}
      - {user: task, text: Carry on., mark: 5m}
    before:
      - send
      - turn
      - {system: notice, text: The user has frozen the folder billing/. Do not edit it.}
    say: >-
      Deep into a session, the user freezes a folder, and Claude must be told.
      It is an instruction, so the program adds a notice to the end of the system prompt.
      Nothing is removed or changed.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {All but the notice and the new turn: 99%, The tools and the prompt: 10%, The tools: 5%}
    reveal: >-
      The end of the system prompt is still the start of the request: all the history comes after it.
      Even the prompt is lost, as no breakpoint ended there.
      One sentence wrote {lost} tokens again, for {wasted}.
    goal:
      say: Tell Claude about the freeze, and lose nothing. `<` and `>` move a block.
      needs:
        Claude is told about billing/: text@2 has billing/
        Request 2 reads 98% or more: hit_rate@2 >= 98%
      hints:
        - Only what is added after the cached part is harmless.
        - Press `>` on notice until it is the last block.
      solution: [down notice 5]
      done: >-
        A conversation only grows at its end. Send the time, a changed file or a new rule as a message,
        as Claude Code does in system-reminder tags, and leave it in the history afterwards.
