version: 1
id: diagnose
title: Watch the hit rate like uptime
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {tool: find_order, text: Finds an order by its number., tokens: 900}
      - {tool: refund, text: "Pays an order back. Give the reason in the notes.\nTrace: {{id}}", tokens: 900}
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 6000}
      - {system: context, text: "The shop is open, and the warehouse last reported at {{time}}."}
      - {user: catalogue, text: The catalogue of this season., tokens: 15000}
      - {user: question, text: "Where is my order?", mark: 5m}
    after: [send, chat 3, wait 12m, chat 6, wait 8m, chat 6]
    watch: 2
    unlabelled: true
    say: >-
      A broken cache raises no error. It shows only in the hit rate, so watch that as you watch uptime.
      Since the last deploy this agent's is {hit_rate}. Find out why with the real screens:
      `3` is the diff, `4` the timeline, and `Esc` comes back.
    ask:
      question: What is the first thing to break request 2?
      figure: cause@2
      choices:
        The entry has expired: ttl_expired
        A time in the system prompt: timestamp
        An id in a tool: id
        The tools are in another order: tool_order
    reveal: >-
      A trace id hides on the second line of the refund tool. A diff shows only the first break, though.
      Mend it, look again, and go on until the hit rate is back.
    goal:
      say: Get this session back to health. Claude needs no trace id, but it does need the warehouse's time.
      needs:
        The hit rate is 85% or more: hit_rate >= 85%
        No request misses: misses = 0
      may_change: [refund]
      hints:
        - There are three faults. After each fix, `n` goes to the next request that misses.
        - Press `i` on refund and delete {{id}}. Then move context to the end with `>`.
        - The last two misses come after long pauses. Press `T` or `k`.
      solution: ['type refund {{id}} ""', down context 3, ttl 1h]
      done: >-
        The hit rate is {hit_rate}, and the bill is {saved} lower. Now open a session of your own with
        `ctxview`, and let `ctxview check` watch your pipeline.
