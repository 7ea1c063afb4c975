version: 1
id: messages
title: Add a message, do not edit the system prompt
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
      - {system: notice, text: The user has locked the folder billing/. Do not edit it.}
    say: >-
      Late in a long session, the user locks the folder billing/, and Claude needs to know. This is an
      instruction, so the program adds a notice to the end of the system prompt. It removes nothing and
      changes no other text.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices:
        Everything except the notice and the new turn: 99%
        The tools and the original system prompt: 10%
        The tools: 5%
    reveal: >-
      The end of the system prompt is still near the start of the request. The whole history comes after it,
      so the history cannot be read from the cache. The original system prompt cannot be read either, because
      it had no breakpoint. One short notice caused {lost} tokens to be written again, which wasted {wasted}.
    goal:
      say: >-
        Give Claude the notice without causing a cache miss. Press `<` or `>` to move a block up or down.
      needs:
        The request still mentions billing/: text@2 has billing/
        Request 2 has a hit rate of 98% or more: hit_rate@2 >= 98%
      hints:
        - New text is safe only if it comes after the cached prefix.
        - Press `>` on "notice" until it is the last block.
      solution: [down notice 5]
      done: >-
        Add to a conversation only at its end. Send the time, a changed file or a new rule as a message, and
        keep that message in the history. Claude Code does this too. It puts such text in a user message,
        inside a <system-reminder> tag.
