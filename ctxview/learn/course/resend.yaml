version: 1
id: resend
title: Every turn sends it all again
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 4000}
      - {user: question, text: "Do you sell tyres for a gravel bike?"}
    after: [send, chat 9]
    say: >-
      Claude remembers nothing between requests, so each turn of a chat is a new request.
      This chat starts with {tokens@1} tokens, nearly all of them the shop's rules, and every turn adds
      a reply and a short message. Below is its last request.
    ask:
      question: How many input tokens are billed for the whole chat of {requests} turns?
      figure: tokens
      choices: {About 4k: 4k, About 7k: 7k, About 55k: 55k}
    reveal: >-
      {tokens} tokens. Each request carries the rules and the whole history again, and the last one is
      {tokens@last} tokens long. None of it is cached, so all of it costs the full price, every time.
    goal:
      say: >-
        A breakpoint (cache_control) on a block tells the API to cache the request up to there.
        Choose a block with `↑` `↓` and press `b`. Make this chat cheaper.
      needs:
        Save 70% of the bill: saved >= 70%
      hints:
        - A breakpoint on the rules caches only the rules. The history after them is still paid in full.
        - Press `b` on question. A breakpoint on the last block moves along with the chat.
      solution: [mark question]
      done: >-
        Each request now reads what the one before it wrote, and writes only the new turn.
        The hit rate, the share of all input that is read from the cache, is {hit_rate}.

  - blocks:
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 4000}
      - {user: question, text: "Do you sell tyres for a gravel bike?", mark: 5m}
    after: [send, chat 3]
    watch: 2
    say: >-
      Caching is not free. Against the plain input price, writing a token to the cache costs {write_price},
      and reading it back costs {read_price}. The first request can only write.
    ask:
      question: From which request on is the total lower than with no caching?
      figure: pays_from
      choices: {The first: 1, The second: 2, The fourth: 4}
    reveal: >-
      Request 1 costs {cost@1} instead of {cost_without_cache@1}. Request 2 costs {cost@2} instead of
      {cost_without_cache@2}, which more than makes up for it.
      One read repays a write. A write that is never read is the only way to lose.
