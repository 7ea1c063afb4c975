version: 1
id: compaction
title: Compaction and the cache
model: claude-sonnet-4-5
rounds:
  - blocks:
      - &files {tool: files, text: Works on files., tokens: 4000, count: 4}
      - {system: prompt, text: You are a coding agent., tokens: 3000}
      - {history: history, text: Move the shop to the new payment API., tokens: 140000, count: 25}
      - {user: task, text: Carry on., mark: 5m}
    before:
      - send
      - leave_out files prompt
      - {system: summariser, text: You write summaries of conversations.}
      - {assistant: reply, text: The refunds are done.}
      - {user: instruction, text: Summarise the conversation so far.}
    say: >-
      The context window is almost full, so the history must be replaced with a summary. This is called
      compaction. Request 2 asks for the summary in the obvious way: it sends the same history, with no tools
      and with a special system prompt for writing summaries. It is a side request, and request 1 is its
      parent.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The history: 99%, About half: 50%, Nothing: 0%}
    reveal: >-
      The history is the same, but the tools and the system prompt before it differ from request 1. So the
      longest request of the session misses the cache completely, and costs {cost@2}.
    goal:
      say: >-
        Turn request 2 into a fork: a request that keeps the prefix of request 1 and only adds the instruction
        at the end.
      needs:
        Request 2 has a hit rate of 99% or more: hit_rate@2 >= 99%
      may_change: [summariser]
      hints:
        - The summary does not need the tools, but the cached prefix starts with them.
        - Press `x` on "files" and "prompt" to restore them. Then press `x` on "summariser" to remove it.
      solution: [put_back files prompt, leave_out summariser]
      done: >-
        The same summary now costs {cost@2}. The history, the instruction and the summary must all fit in the
        window, so compaction must start before the window is full. The space that is reserved for this is
        called the buffer.

  - request:
      context_management: {edits: [{type: compact_20260112, trigger: {type: input_tokens, value: 150000}}]}
    blocks:
      - *files
      - {system: prompt, text: You are a coding agent., tokens: 8000}
      - {history: history, text: Move the shop to the new payment API., tokens: 140000, count: 25}
      - {user: task, text: Carry on., mark: 5m}
    after:
      - send
      - unmark task
      - assistant: summary
        block: {type: compaction, content: The shop is on the new payment API. The refunds are left to do.}
      - {user: message, text: Now the refunds., mark: 5m}
      - send
    say: >-
      The API can also do the compaction for you. Here it starts at 150,000 tokens. Request 1 is larger, so
      the API returns a summary (a compaction block). In later requests, the API uses that summary and drops
      the history before it. The only breakpoint is on the last message.
    ask:
      question: How much of request 2 is read? Its tools and system prompt have not changed.
      figure: hit_rate@2
      choices: {The tools and the system prompt: 99%, The tools: 33%, Nothing: 0%}
    reveal: >-
      The only cache entry ended with the old history, and request 2 no longer contains that history. The
      tools and the system prompt match, but they had no breakpoint, so they have no entry of their own.
      Request 2 writes {written@2} tokens again.
    goal:
      say: Make request 2 read the tools and the system prompt from the cache after the compaction.
      needs:
        Request 2 has a hit rate of 95% or more: hit_rate@2 >= 95%
      hints:
        - Press `b` on "prompt".
      solution: [mark prompt]
      done: >-
        Keep a breakpoint on the system prompt, whether you or the API does the compaction. Then only the
        summary is new.
