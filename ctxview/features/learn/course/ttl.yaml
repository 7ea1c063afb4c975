version: 1
id: ttl
title: Cache entries expire
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: rules, text: You help to write a thesis., tokens: 2000}
      - {user: thesis, text: Here is my draft., tokens: 40000}
      - {user: question, text: "Is chapter 2 convincing?", mark: 5m}
    after: [send, wait 4m, chat 1, wait 4m, chat 1, wait 7m, chat 1, wait 9m, chat 1, wait 6m, chat 1]
    watch: 3
    say: >-
      A cache entry expires after its time to live (TTL), which is 5 minutes by default. This user stops to
      think between turns. The five pauses last 4, 4, 7, 9 and 6 minutes. The prefix never changes.
    ask:
      question: How many of requests 2 to 6 miss the cache?
      figure: misses
      choices: {None: 0, Three: 3, Four: 4, All five: 5}
    reveal: >-
      Each read restarts the TTL for free, so the two short pauses do no harm. In each longer pause (>5m in
      the table), the entry expires and must be written again, which wastes {wasted} in total. There are two
      fixes. With the 1-hour TTL, a write costs {hour_price} of the normal price instead of {write_price}.
      With keep-alive, you repeat the request during a pause and ask for no output. Each repeat costs one
      cache read.
    goal:
      say: >-
        Try both fixes and compare the bills. Press `T` to turn the 1-hour TTL on or off. Press `k` to turn
        keep-alive on or off.
      needs:
        No request misses the cache: misses = 0
        The bill is at least 45% lower: saved >= 45%
      hints:
        - Press `T` or `k`. Press the same key again to turn that fix off.
      solution: [ttl 1h]
      done: >-
        The bill is now {cost}. To compare, turn this fix off and the other one on: `T` is the 1-hour TTL, and
        `k` is keep-alive. Keep-alive is better for a few short pauses. The 1-hour TTL is better for long or
        frequent pauses. If no pause is over 5 minutes, both waste money. `ctxview plan` shows what each one
        would save on your own requests.

  - blocks:
      - {system: rules, text: You grade essays by these rules., tokens: 20000, mark: 5m}
      - {user: essay, text: "Grade the essay with the id {{id}}.", tokens: 500}
    after: [send, wait 30m, burst 6]
    say: >-
      A program grades essays. Request 1 cached the grading rules 30 minutes ago, and nothing was sent after
      it. Now a class submits its essays, and the program sends six requests (2 to 7) at the same moment. All
      six start with the same rules, which have a breakpoint.
    ask:
      question: How many of the six requests pay to write the rules to the cache?
      figure: writers@2-
      choices:
        None: 0
        One, and the other five read them: 1
        All six: 6
    reveal: >-
      The old entry has expired. A request's new entry is ready only when its response starts. All six are
      sent before that, so none of them can read it. In your own code, send one request first, and send the
      others when its response starts.
    goal:
      say: >-
        In this lesson you cannot delay the six requests. Make sure that the rules are still in the cache when
        they are sent.
      needs:
        Only one request writes the rules: writers = 1
      hints:
        - The entry that request 1 wrote must last for 30 minutes. Press `T` or `k`.
      solution: [keep_alive on]
      done: >-
        When parallel requests follow a long pause, every one of them pays for the same miss. Here, keeping
        the entry in the cache makes the bill {saved} lower than before your change.
