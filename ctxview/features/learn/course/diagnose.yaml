version: 1
id: diagnose
title: Monitor the hit rate and diagnose misses
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {tool: find_order, text: Finds an order by its number., tokens: 900}
      - tool: refund
        text: "Refunds a customer order. Give the reason in the notes.\nTrace: {{id}}"
        tokens: 900
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 6000}
      - {system: context, text: "The shop is open, and the warehouse last reported at {{time}}."}
      - {user: catalogue, text: The catalogue of this season., tokens: 15000}
      - {user: question, text: "Where is my order?", mark: 5m}
    after: [send, chat 3, wait 12m, chat 6, wait 8m, chat 6]
    watch: 2
    unlabelled: true
    say: >-
      A broken cache gives no error, so monitor the hit rate as you monitor uptime. Since the last deploy,
      this agent's hit rate is {hit_rate}. Find out why: press `3` for the diff, `4` for the timeline, and
      `Esc` to come back.
    ask:
      question: What is the first problem that makes request 2 miss the cache?
      figure: cause@2
      choices:
        The cache entry expired: ttl_expired
        A time in the system prompt changed: timestamp
        An id in a tool changed: id
        The order of the tools changed: tool_order
    reveal: >-
      The second line of the "refund" tool's description has a trace id, which changes in every request. The
      diff also lists later changes, but the first one causes the miss. (A "harmless" change does not affect
      the cache.) Fix the first one, look again, and repeat.
    goal:
      say: >-
        Fix all the misses in this session. Claude does not need the trace id, but it does need the time of
        the last warehouse report. Press `n` to go to the next request that misses.
      needs:
        The hit rate is 85% or more: hit_rate >= 85%
        No request misses the cache: misses = 0
      may_change: [refund]
      hints:
        - There are three problems. After each fix, press `n` and read the red line.
        - >-
          Press `i` on "refund" and delete {{id}} from its second line. Then move "context" to the end with
          `>`.
        - The last two misses come after long pauses. Press `T` or `k`.
      solution: ['type refund {{id}} ""', down context 3, ttl 1h]
      done: >-
        The hit rate is now {hit_rate}, and the bill is {saved} lower than before your changes. Next, run
        `ctxview` to open one of your own sessions, and add `ctxview check` to your CI pipeline.
