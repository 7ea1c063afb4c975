version: 1
id: prefix
title: It is a prefix match
model: claude-sonnet-4-6
rounds:
  - blocks: &blocks
      - {tool: find_order, text: Finds an order by its number., tokens: 1500, mark: 5m}
      - {system: rules, text: You answer the customers of a bicycle shop. Be brief., tokens: 2000, mark: 5m}
      - {user: catalogue, text: The catalogue of this season., tokens: 12000}
      - {user: question, text: "Do you sell tyres for a gravel bike?", mark: 5m}
    before: [send, turn, type rules "Be brief." "Be brief!"]
    say: >-
      The API reads a request in a fixed order: tools, system prompt, messages. It has cached request 1.
      Request 2, below, is the next turn, but one character in the rules has changed:
      "Be brief." is now "Be brief!".
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices:
        All but the new turn: 98%
        All but the rules and the new turn: 86%
        Only what stands before the rules: 12%
        Nothing: 0%
    reveal: >-
      {hit_rate@2}. The cache does not hold blocks, it holds prefixes: everything from the first byte up to
      a breakpoint. The catalogue is unchanged, but it stands after the change, so it is written again.
      That one character cost {wasted}.
    goal:
      say: Mend it. Choose the rules, press `i` to type into them, and put the full stop back.
      needs:
        Request 2 reads 95% or more: hit_rate@2 >= 95%
      hints:
        - While you type, `End` goes to the end of the line. Replace the ! with a full stop, then press `Enter`.
      solution: [type rules "Be brief!" "Be brief."]
      done: The same bytes, so the same prefix. Close is worth nothing to the cache; it must be exact.

  - blocks: *blocks
    before: [send, turn]
    goal:
      say: >-
        Now break it on purpose. Request 2 is a perfect hit. Do the most harm that one character can do:
        press `i` on a block and type. `u` undoes, so try several.
      needs:
        Request 2 reads nothing: read@2 = 0
      hints:
        - All that stands after a change is lost. What stands first?
        - Type any character into find_order.
      solution: [type find_order Finds xFinds]
      done: >-
        The earlier the change, the more is lost, and the API gives no error. This request costs {cost@2}.
        Press `3` to see how ctxview finds the byte in your own files.
