version: 1
id: tools
title: Keep the tools fixed
model: claude-sonnet-4-6
rounds:
  - blocks:
      - {tool: bash, text: Runs a command., tokens: 1200}
      - {tool: edit, text: Changes a file., tokens: 800}
      - {tool: read, text: Reads a file., tokens: 600}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Mend the checkout test., tokens: 30000, count: 8}
      - {user: task, text: Carry on., mark: 5m}
    before: [send, up read, {assistant: reply, text: The test passes now.}, unmark task,
             {user: message, text: Commit it., mark: 5m}]
    say: >-
      This agent gathers its tools from a set, which has no fixed order. Request 1 listed bash, edit, read.
      Request 2 has the very same tools, with two of them swapped.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {All but the new turn: 99%, All but the tools: 91%, The first tool: 4%, Nothing: 0%}
    reveal: >-
      Nothing. Tools come first of all, so any change to them loses the whole request: one more, one fewer,
      a new description, another order. A new tool_choice is milder, but it too loses all the messages.
    goal:
      say: Make the order what it was.
      needs:
        Request 2 reads 95% or more: hit_rate@2 >= 95%
      hints:
        - Move a tool with `<` or `>`, or press `o` to sort them by name.
      solution: [sort]
      done: Sort the tools before every request, and their order can never drift.

  - blocks:
      - {tool: edit, text: Changes a file., tokens: 800}
      - {tool: plan_mode, text: Enters or leaves plan mode., tokens: 300}
      - {tool: read, text: Reads a file., tokens: 600}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {history: history, text: Mend the checkout test., tokens: 30000, count: 8}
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
        Claude has entered plan mode by calling a tool, and the result tells it the rules.
        To be safe, the program has also taken the edit tool away. Get the cache back.
        `x` leaves a block out, or puts it back.
      needs:
        Request 2 reads 95% or more: hit_rate@2 >= 95%
      hints:
        - The program can refuse a call to edit when it comes. It need not hide the tool.
        - Press `x` on edit.
      solution: [put_back edit]
      done: >-
        Every mode has the same tools. A mode is entered by a tool call, is told in a message,
        and is enforced by your own code. So a switch costs {cost@2}, like any other turn.
