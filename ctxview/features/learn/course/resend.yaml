version: 1
id: resend
title: Every turn resends the whole chat
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 4000}
      - {user: question, text: "Do you sell tyres for a gravel bike?"}
    after: [send, chat 9]
    say: >-
      Claude remembers nothing between requests, so each turn of a chat is a new request. This chat starts
      with {tokens@1} tokens, and nearly all of them are the system prompt (the shop's rules). Each turn adds
      a reply and a short message. The last request is shown below, with one row for each block of content.
    ask:
      question: How many input tokens do you pay for in the whole chat of {requests} turns?
      figure: tokens
      choices: {About 4k: 4k, About 7k: 7k, About 55k: 55k}
    reveal: >-
      You pay for {tokens} tokens. Each request sends the rules and the whole history again, so the last one
      is {tokens@last} tokens long. Nothing is cached, so every token costs the full price each time. To use
      the cache, you set a breakpoint (cache_control) on a block. The API then stores the request up to that
      block.
    goal:
      say: >-
        Make this chat cheaper by caching it. Select a block with `↑` and `↓`, then press `b` to set a
        breakpoint on it.
      needs:
        The bill is at least 70% lower: saved >= 70%
      hints:
        - A breakpoint on "rules" caches only the rules. The history after them still costs the full price.
        - Press `b` on "question". A breakpoint on the last block moves to the newest message in each turn.
      solution: [mark question]
      done: >-
        Each request now reads from the cache what the previous request stored, and writes only the new turn
        to the cache. The hit rate is {hit_rate}. The hit rate is the share of all input tokens that are read
        from the cache.

  - blocks:
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 4000}
      - {user: question, text: "Do you sell tyres for a gravel bike?", mark: 5m}
    after: [send, chat 3]
    watch: 2
    say: >-
      Caching is not free. Writing a token to the cache costs {write_price} of the normal input price, and
      reading it from the cache costs {read_price}. The first request finds an empty cache, so it can only
      write.
    ask:
      question: After which request is the total cost first lower than without caching?
      figure: pays_from
      choices: {The first: 1, The second: 2, The fourth: 4}
    reveal: >-
      Request 1 costs {cost@1} instead of {cost_without_cache@1}, because it writes. Request 2 costs {cost@2}
      instead of {cost_without_cache@2}, because it reads. So one read saves more than the write added.
      Caching only loses money when you write something that is never read.
