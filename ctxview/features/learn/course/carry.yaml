version: 1
id: carry
title: Content costs money on every turn
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: prompt, text: You are a coding agent., tokens: 4000}
      - {user: log, text: Here is the whole build log., tokens: 50000}
      - {user: errors, text: Here are the last lines of the build log., tokens: 500, left_out: true}
      - {user: task, text: Fix the build., mark: 5m}
    after: [send, chat 39]
    say: >-
      A high hit rate does not mean a low bill. This session starts with a build log of 50k tokens, and then
      runs for {requests} requests without a miss. Request 1 writes the log to the cache, and costs {cost@1}.
    ask:
      question: What does the whole session cost, compared with request 1?
      figure: cost / cost@1
      choices: {About the same: 1.1, About twice as much: 2, Over four times as much: 4.5}
    reveal: >-
      The hit rate is {hit_rate}, and still the session costs {cost}. A read costs only {read_price} of the
      input price, but every request reads the log again. After 13 requests, reading a text has cost more
      than writing it. So the price of content is its size times the number of requests that carry it.
    goal:
      say: Claude needs only the end of the log. Send that instead of the whole log.
      needs:
        The bill is at least 70% lower: saved >= 70%
        Claude still gets the end of the log: messages@1 has build log
      may_change: [log]
      hints:
        - Nothing here misses the cache, so moving the breakpoint cannot help.
        - Press `x` on "log" to leave it out, and `x` on "errors" to put it in.
      solution: [leave_out log, put_back errors]
      done: >-
        The session now costs {cost}, although its hit rate is only {hit_rate}. The same is true of a large
        skill, a long tool result or the tools of an MCP server that you never use.

  - blocks:
      - {system: prompt, text: You are a coding agent., tokens: 4000, mark: 5m}
      - {history: history, text: Move the shop to the new payment API., tokens: 120000, count: 20}
      - {user: brief, text: "The shop is on the new payment API. Its tests pass.", tokens: 300, left_out: true}
      - {user: task, text: Now redesign the start page., mark: 5m}
    after: [send, chat 29]
    say: >-
      One task is done, and a new one starts in the same session. Its {requests} requests all carry the old
      history of 120k tokens.
    ask:
      question: How much of the last request is the old task?
      figure: tokens@1 / tokens@last
      choices: {About a tenth: 10%, About half: 50%, Over nine tenths: 93%}
    reveal: >-
      The new task adds little, so nearly all of the {cost} pays for history that it does not need.
    goal:
      say: Start the new task from a short brief instead of the history.
      needs:
        The bill is at least 80% lower: saved >= 80%
        Claude still knows the state of the shop: messages@1 has new payment API
      may_change: [history]
      hints:
        - Press `x` on "history" to leave it out, and `x` on "brief" to put it in.
      solution: [leave_out history, put_back brief]
      done: >-
        The new task now costs {cost}. In Claude Code, /clear and /compact do this. They lose detail, so use
        them between tasks. To see what each piece of your own sessions cost, run ctxview cost.
