version: 1
id: models
title: Switch the model, or use a subagent?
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
      A conversation with Opus is {tokens@1} tokens long, and the user asks an easy question. Haiku has a much
      lower price per token, so request 2 sends the conversation to Haiku. For comparison, request 3 sends the
      same conversation to Opus.
    ask:
      question: What does the Haiku request cost, compared with the Opus request?
      figure: cost@2 / cost@3
      choices: {A fifth as much: 20%, About the same: 100%, More than twice as much: 250%}
    reveal: >-
      Haiku costs {cost@2} and Opus costs {cost@3}. Each model has its own cache. Haiku must write the whole
      conversation to its cache, while Opus reads it for {read_price} of its normal price. So the cheaper
      model is more expensive here.
    goal:
      say: >-
        Turn request 2 into a subagent: a small, separate request that has a short brief instead of the
        conversation. `x` leaves a block out or puts it back.
      needs:
        Haiku costs less than a quarter of what Opus costs: cost@2 / cost@3 < 25%
        The messages to Haiku name the file: messages@2 has config/http.toml
      may_change: [files, prompt, history, task, reply, question]
      hints:
        - Haiku needs only the brief, not the conversation before it.
        - >-
          Press `x` on "brief" to add it. Then press `x` on "history", "task", "reply" and "question" to leave
          them out.
      solution: [put_back brief, leave_out history task reply question]
      done: >-
        The subagent costs {cost@2}, and the main conversation stays on Opus and keeps its cache. Choose the
        model when a conversation starts. To use another model later, give that work to a subagent.
