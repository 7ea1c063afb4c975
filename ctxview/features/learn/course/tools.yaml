version: 1
id: tools
title: Keep the tools the same
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {tool: bash, text: Runs a command., tokens: 1200}
      - {tool: edit, text: Changes a file., tokens: 800}
      - {tool: read, text: Reads a file., tokens: 600}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Fix the checkout test., tokens: 30000, count: 8}
      - {user: task, text: Carry on., mark: 5m}
    before: [send, up read, {assistant: reply, text: The test passes now.}, unmark task,
             {user: message, text: Commit it., mark: 5m}]
    say: >-
      This agent stores its tools in a Python set, which has no fixed order. Request 1 listed them as bash,
      edit, read. Request 2 has exactly the same tools, but two of them have changed places.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices:
        Everything except the new turn: 99%
        Everything except the tools: 91%
        The first tool: 4%
        Nothing: 0%
    reveal: >-
      The tools come first in a request, so after any change to them, everything that follows must be written
      again. That includes adding a tool, removing one, editing a description and changing the order. If you
      change only the tool_choice parameter, the tools and the system prompt can still be read, but the
      messages cannot.
    goal:
      say: >-
        Put the tools back in the order that request 1 used: bash, edit, read.
      needs:
        Request 2 has a hit rate of 95% or more: hit_rate@2 >= 95%
      hints:
        - Move a tool with `<` or `>`, or press `o` to sort the tools by name.
      solution: [sort]
      done: Sort the tools before every request, so that their order is always the same.

  - blocks:
      - {tool: edit, text: Changes a file., tokens: 800}
      - {tool: plan_mode, text: Enters or leaves plan mode., tokens: 300}
      - {tool: read, text: Reads a file., tokens: 600}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Fix the checkout test., tokens: 30000, count: 8}
      - {user: task, text: "Plan the next step, but change nothing.", mark: 5m}
    before:
      - send
      - unmark task
      - {assistant: call, block: {type: tool_use, id: toolu_1, name: plan_mode, input: {mode: enter}}}
      - user: result
        block: {type: tool_result, tool_use_id: toolu_1, content: Plan mode is on. Edits will be refused.}
        mark: 5m
      - leave_out edit
    goal:
      say: >-
        Claude called a tool to enter plan mode, in which it may read files but not change them. To be safe,
        the program also removed the "edit" tool, which caused a miss. Fix the miss. Press `x` to remove or
        restore a block.
      needs:
        Request 2 has a hit rate of 95% or more: hit_rate@2 >= 95%
      hints:
        - The program does not need to remove the tool. It can refuse the call if Claude tries to edit.
        - Press `x` on "edit".
      solution: [put_back edit]
      done: >-
        Send the same tools in every mode. Let Claude enter a mode with a tool call, describe the mode in a
        message, and enforce it in your own code. Changing the mode then costs {cost@2}, like any other turn.
