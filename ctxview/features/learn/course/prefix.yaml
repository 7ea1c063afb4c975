version: 1
id: prefix
title: The cache matches an exact prefix
model: claude-sonnet-4-6
rounds:
  - blocks: &blocks
      - {tool: find_order, text: Finds an order by its number., tokens: 1500, mark: 5m}
      - {system: rules, text: Be brief., tokens: 2000, mark: 5m}
      - {user: catalogue, text: The catalogue of this season., tokens: 12000}
      - {user: question, text: "Do you sell tyres for a gravel bike?", mark: 5m}
    before: [send, turn, type rules "Be brief." "Be brief!"]
    say: >-
      The API always reads a request in the same order: tools, system prompt, messages. Request 1 is already
      cached. Request 2, shown below, is the next turn of the chat. One character in its rules has changed:
      "Be brief." is now "Be brief!".
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices:
        Everything except the new turn: 98%
        Everything except the rules and the new turn: 86%
        Only the part before the rules: 12%
        Nothing: 0%
    reveal: >-
      Only {hit_rate@2} of request 2 is read. The cache does not store separate blocks. It stores prefixes. A
      prefix is everything from the start of the request up to a breakpoint. The catalogue did not change, but
      it comes after the change, so it is written again. This is called a cache miss, and here it wasted
      {wasted}.
    goal:
      say: Fix the miss. Select "rules", press `i` to edit its text, and change the "!" back to ".".
      needs:
        Request 2 has a hit rate of 95% or more: hit_rate@2 >= 95%
      hints:
        - While you edit, `End` goes to the end of the line. Delete the "!", type ".", and press `Enter`.
      solution: [type rules "Be brief!" "Be brief."]
      done: >-
        The prefix has the same bytes as in request 1 again, so it is read from the cache. A prefix that is
        almost the same does not match.

  - blocks: *blocks
    before: [send, turn]
    goal:
      say: >-
        Now break the cache on purpose. Request 2 reads everything that request 1 cached. Change one character
        so that nothing is read from the cache. Press `i` on a block, type, and press `Enter`. Press `u` to
        undo and try another block.
      needs:
        Request 2 reads no tokens from the cache: read@2 = 0
      hints:
        - Nothing after a change can be read from the cache. Which block comes first?
        - Press `i` on "find_order" and type any character.
      solution: [type find_order Finds xFinds]
      done: >-
        The earlier the change is, the more tokens are written again. The API gives no error. This request now
        costs {cost@2}. Press `3` for the diff, where ctxview shows the changed byte. It does the same for
        your own files.
