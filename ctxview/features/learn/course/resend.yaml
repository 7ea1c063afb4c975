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
      a reply and a short message. The last request is shown below, as a bar and as a list. Each row is one
      block of content, with its role, its name and its size in tokens.
    ask:
      question: How many input tokens do you pay for in the whole chat of {requests} turns?
      figure: tokens
      choices: {About 4k: 4k, About 7k: 7k, About 55k: 55k}
    reveal: >-
      You pay the full price for {tokens} tokens, because each request sends the rules and the whole history
      again. The table at the bottom has a row for each request. ✗ marks money that the cache could have
      saved. To use the cache, you set a breakpoint (cache_control) on a block. The API then stores the
      prefix, which is everything from the start of the request up to that block.
    goal:
      say: >-
        Make this chat cheaper by caching it. Select a block with `↑` and `↓`, then press `b` to set a
        breakpoint on it. You edit the first request, so you can select only "rules" and "question".
      needs:
        The bill is at least 70% lower: saved >= 70%
      hints:
        - A breakpoint on "rules" caches only the rules. The history after them still costs the full price.
        - >-
          Press `b` on "question". It is the last block of the first request, so its breakpoint moves to the
          newest message in each turn.
      solution: [mark question]
      done: >-
        Each request now reads the earlier turns from the cache, and writes only the new turn. The share of
        input tokens that are read is called the hit rate. Here it is {hit_rate}. [1] is the breakpoint, and
        [↓] means that it moves to the newest message in each turn. 5m is the time to live (TTL): the cache
        keeps an unused prefix for 5 minutes.

  - blocks:
      - {system: rules, text: You answer the customers of a bicycle shop., tokens: 4000}
      - {user: question, text: "Do you sell tyres for a gravel bike?", mark: 5m}
    after: [send, chat 3]
    watch: 2
    say: >-
      Caching is not free. Writing a token to the cache costs {write_price} of the normal input price, and
      reading it from the cache costs {read_price}. The first request finds an empty cache, so it can only
      write. This chat has a breakpoint, and sends a request every 10 seconds.
    ask:
      question: After how many requests does caching start to save money?
      figure: pays_from
      choices: {One: 1, Two: 2, Four: 4}
    reveal: >-
      Request 1 costs {cost@1} instead of {cost_without_cache@1}, because it writes. Request 2 costs {cost@2}
      instead of {cost_without_cache@2}, because it reads. So one read saves more than the extra cost of the
      write. Caching loses money only when you write something that is never read. In the table, "10s/5m"
      means a pause of 10 seconds before the request, and a TTL of 5 minutes.
