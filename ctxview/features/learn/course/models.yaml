version: 1
id: models
title: Switch the model, or use a subagent?
model: claude-opus-4-6
rounds:
  - blocks:
      - {tool: files, text: Works on files., tokens: 3000, count: 4}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Tune config/http.toml., tokens: 100000, count: 20}
      - {user: task, text: Carry on., mark: 5m}
    before:
      - send
      - unmark task
      - {assistant: reply, text: That file is done.}
      - {user: question, text: "What timeout does it set?", mark: 5m}
      - save main
      - {user: job, text: Read config/http.toml and report its timeout., left_out: true}
      - model claude-haiku-4-5
    after: [send, load main, send]
    watch: 2
    say: >-
      A conversation with Opus is {tokens@1} tokens long, and the user asks an easy question. Haiku has a much
      lower price per token, so request 2 sends the conversation to Haiku. This is a side request: an extra
      request outside the main conversation, which is its parent. For comparison, request 3 sends the same
      conversation to Opus.
    ask:
      question: What does the Haiku request cost, if the Opus request is 100%?
      figure: cost@2 / cost@3
      choices: {About 20%: 20%, About 100%: 100%, About 250%: 250%}
    reveal: >-
      Haiku costs {cost@2} and Opus costs {cost@3}. Each model has its own cache, so Haiku cannot read what
      Opus cached. Haiku must write the whole conversation to its cache, while Opus reads it for {read_price}
      of its normal price. So the cheaper model is more expensive here.
    goal:
      say: >-
        Turn request 2 into a subagent: a small, separate request that has a short task description ("job")
        instead of the conversation. Press `x` to remove or restore a block.
      needs:
        Haiku costs less than 25% of what Opus costs: cost@2 / cost@3 < 25%
        Haiku is told the file name (config/http.toml): messages@2 has config/http.toml
      may_change: [files, prompt, history, task, reply, question]
      hints:
        - Haiku needs only the task description, not the conversation before it.
        - >-
          Press `x` on "job" to add it. Then press `x` on "history", "task", "reply" and "question" to
          remove them.
      solution: [put_back job, leave_out history task reply question]
      done: >-
        The subagent costs {cost@2}, and the main conversation stays on Opus and keeps its cache. Choose the
        model when a conversation starts. To use another model later, give that work to a subagent.
