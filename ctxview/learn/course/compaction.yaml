version: 1
id: compaction
title: Compaction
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
      The window is filling up, so the history must be replaced by a summary. The obvious way to get one is
      request 2: the same history, with no tools, and a system prompt that is made for summaries.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {The history: 99%, About half: 50%, Nothing: 0%}
    reveal: >-
      Nothing. The history is the same, but what stands before it is not.
      So the longest request of the session is also its one full miss, at {cost@2}.
    goal:
      say: Make it a fork, which shares its parent's prefix and only adds the instruction.
      needs:
        Request 2 reads 99% or more: hit_rate@2 >= 99%
      may_change: [summariser]
      hints:
        - A summary needs no tools, but the prefix does.
        - Press `x` on files and prompt to put them back, and on summariser to leave it out.
      solution: [put_back files prompt, leave_out summariser]
      done: >-
        The same summary for {cost@2}. A fork holds the whole history, the instruction and the summary,
        so it must start before the window is full. The room held back for it is the buffer.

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
      The API can compact for you. Its trigger leaves a buffer of {buffer@1} of the {window} tokens.
      Request 1 is past it, so the server replies with a compaction block, which replaces the history from
      request 2 on. The only breakpoint is on the last message.
    ask:
      question: The tools and the prompt stay the same. How much of request 2 is read?
      figure: hit_rate@2
      choices: {The tools and the prompt: 99%, The tools: 33%, Nothing: 0%}
    reveal: >-
      Nothing. The only entry ended with the old history, which is gone.
      The tools and the prompt match, but no entry ever ended there, so {written@2} tokens are written again.
    goal:
      say: Make the tools and the prompt outlive the compaction.
      needs:
        Request 2 reads 95% or more: hit_rate@2 >= 95%
      hints:
        - Press `b` on prompt.
      solution: [mark prompt]
      done: Whoever compacts, keep a breakpoint on the system prompt. Then only the summary is new.
