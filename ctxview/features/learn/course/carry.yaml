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
      input price, but every request reads the log again. Together, 13 reads cost more than one write. So the
      cost of a text grows with its size and with the number of requests that contain it.
    goal:
      say: >-
        Claude needs only the end of the log. Send that instead of the whole log. Press `x` to remove or
        restore a block.
      needs:
        The bill is at least 70% lower: saved >= 70%
        Claude still gets the end of the log: messages@1 has build log
      may_change: [log]
      hints:
        - Nothing here misses the cache, so moving the breakpoint cannot help.
        - Press `x` on "log" to remove it, and `x` on "errors" to add it.
      solution: [leave_out log, put_back errors]
      done: >-
        The hit rate fell a little, to {hit_rate}, but the cost fell to {cost}. Long instructions, long tool
        results and unused tools also cost money in every request.

  - blocks:
      - {system: prompt, text: You are a coding agent., tokens: 4000, mark: 5m}
      - {history: history, text: Move the shop to the new payment API., tokens: 120000, count: 20}
      - {user: summary, text: "The shop is on the new payment API. Its tests pass.", tokens: 300, left_out: true}
      - {user: task, text: Now redesign the start page., mark: 5m}
    after: [send, chat 29]
    say: >-
      One task is done, and a new one starts in the same session. Its {requests} requests all contain the old
      history of 120k tokens.
    ask:
      question: What share of the last request is old history?
      figure: tokens@1 / tokens@last
      choices: {About 10%: 10%, About 50%: 50%, Over 90%: 93%}
    reveal: >-
      The new task adds little, so nearly all of the {cost} pays for history that it does not need.
    goal:
      say: Start the new task from a short summary instead of the history.
      needs:
        The bill is at least 80% lower: saved >= 80%
        Claude still knows the state of the shop: messages@1 has new payment API
      may_change: [history]
      hints:
        - Press `x` on "history" to remove it, and `x` on "summary" to add it.
      solution: [leave_out history, put_back summary]
      done: >-
        The new task now costs {cost}. In Claude Code, the /clear and /compact commands remove old history.
        They lose detail, so use them between tasks. To see what each piece of your own sessions cost, run
        `ctxview cost`.
