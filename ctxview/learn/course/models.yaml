version: 1
id: models
title: Switch the model, or hand off?
model: claude-opus-4-6
rounds:
  - blocks:
      - {tool: files, text: Works on files., tokens: 3000, count: 4}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Let us tune config/http.toml., tokens: 100000, count: 20}
      - {user: task, text: Carry on., mark: 5m}
    before:
      - send
      - unmark task
      - {assistant: reply, text: That file is done.}
      - {user: question, text: "What timeout does it set?", mark: 5m}
      - save main
      - {user: brief, text: Read config/http.toml and report its timeout., left_out: true}
      - model claude-haiku-4-5
    after: [send, load main, send]
    watch: 2
    say: >-
      A session on Opus is {tokens@1} tokens long, and an easy question comes up.
      Haiku is far cheaper by the token. Request 2 sends the conversation to Haiku.
      To compare, request 3 sends the same to Opus.
    ask:
      question: What does Haiku cost here, against Opus?
      figure: cost@2 / cost@3
      choices: {A fifth: 20%, About the same: 100%, More than twice as much: 250%}
    reveal: >-
      {cost@2} against {cost@3}. Each model has a cache of its own. Haiku has to write the whole conversation,
      while Opus reads it at {read_price} of its price. Here the cheap model is the dear choice.
    goal:
      say: >-
        Make request 2 a subagent: a small request of its own, with a brief instead of the conversation.
        `x` leaves a block out, or puts it back.
      needs:
        Haiku costs under a quarter of Opus: cost@2 / cost@3 < 25%
        Haiku is told which file it is: messages@2 has config/http.toml
      may_change: [files, prompt, history, task, reply, question]
      hints:
        - Haiku needs the task, and not how you came to it.
        - Press `x` on brief to put it in, and on history, task, reply and question to leave them out.
      solution: [put_back brief, leave_out history task reply question]
      done: >-
        The subagent costs {cost@2}, and the main conversation stays on Opus with its cache whole.
        Choose a conversation's model at its start. Hand work for another model to a subagent.
