version: 1
id: ttl
title: The cache expires
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: rules, text: You help to write a thesis., tokens: 2000}
      - {user: thesis, text: Here is my draft., tokens: 40000}
      - {user: question, text: "Is chapter 2 convincing?", mark: 5m}
    after: [send, wait 4m, chat 1, wait 4m, chat 1, wait 7m, chat 1, wait 9m, chat 1, wait 6m, chat 1]
    say: >-
      An entry has a time to live (TTL), which is five minutes unless you ask for more.
      This writer thinks between turns: the five pauses last 4, 4, 7, 9 and 6 minutes.
      Not one byte of the prefix changes.
    ask:
      question: How many of the five later requests miss the cache?
      figure: misses
      choices: {None: 0, Three: 3, Four: 4, All five: 5}
    reveal: >-
      Every read starts the five minutes again, for free, so the two short pauses do no harm.
      Each longer one lets the entry expire, and the thesis is written again. That wastes {wasted}.
    goal:
      say: >-
        Try both cures. `T` asks for the 1-hour TTL, whose writes cost {hour_price} instead of {write_price}.
        `k` sends keep-alives: requests for no output, each at the price of a read.
      needs:
        No request misses: misses = 0
        Save 45% of the bill: saved >= 45%
      hints:
        - Press `T` or `k`. Press it again to turn it off, and compare the bills.
      solution: [ttl 1h]
      done: >-
        Keep-alives suit a few short pauses, and the hour suits long or many ones.
        With no pause over five minutes, both are wasted money. `ctxview plan` prices them for your traffic.

  - blocks:
      - {system: rules, text: You grade essays by this rubric., tokens: 20000, mark: 5m}
      - {user: essay, text: "Grade the essay with the id {{id}}.", tokens: 500}
    after: [send, wait 30m, burst 6]
    say: >-
      A grader has been idle for half an hour. Then a class hands in its essays, and six requests go out
      at the same moment. All have the same rubric, with a breakpoint after it.
    ask:
      question: How many of the six pay to write the rubric?
      figure: writers@2-
      choices: {None: 0, "One, and the others read it": 1, All six: 6}
    reveal: >-
      All six. The old entry has expired, and a new one can be read only once the response that writes it
      has begun. In your own code, send one request first, and the rest when it starts to answer.
    goal:
      say: Here you cannot hold the burst back. Have the rubric in the cache when it comes.
      needs:
        The rubric is written only once: writers = 1
      hints:
        - The entry of request 1 must last for half an hour. Press `T` or `k`.
      solution: [keep_alive on]
      done: A burst after idle time multiplies one miss by its size. A warm cache saves {saved} here.
