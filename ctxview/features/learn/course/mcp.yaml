version: 1
id: mcp
title: Large MCP servers and tool search
model: claude-sonnet-4-5
rounds:
  - blocks:
      - {tool: builtin, text: Works on files., tokens: 4000, count: 5}
      - &search
        tool: tool_search
        block: {type: tool_search_tool_regex_20251119, name: tool_search_tool_regex}
        left_out: true
      - {tool: mcp__github__api, text: Calls GitHub., tokens: 26000, count: 35}
      - {tool: mcp__chat__api, text: Calls the team chat., tokens: 21000, count: 11}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {user: task, text: Fix the checkout test., mark: 5m}
    after: [send, chat 3]
    watch: 2
    goal:
      say: >-
        The tools use {tool_tokens} tokens, mostly for two MCP servers (external sources of tools) that this
        task does not need. Press `d` to defer a tool (defer_loading). A deferred tool is not in the prompt
        until Claude searches for it. To search, Claude needs the tool "tool_search". Press `x` on that block
        to add it.
      needs:
        The tools use less than 5% of the context window: tool_tokens / window < 5%
        Claude can search for the deferred tools: tools has tool_search
      hints:
        - If you remove a server, Claude can never use it. Defer it.
        - Press `d` on both "mcp" blocks, and `x` on "tool_search".
      solution: [defer mcp__github__api mcp__chat__api, put_back tool_search]
      done: >-
        The tools now use {tool_tokens} tokens, and the bill is {saved} lower than before your change. Claude
        can still find and use every tool.

  - blocks:
      - {tool: builtin, text: Works on files., tokens: 4000, count: 5}
      - {<<: *search, left_out: false}
      - {tool: mcp__github__open_pr, text: Opens a pull request., tokens: 700, deferred: true}
      - {system: prompt, text: You are a coding agent., tokens: 3000, mark: 5m}
      - {user: task, text: Open a pull request for this patch., tokens: 20000, mark: 5m}
    before:
      - send
      - unmark task
      - assistant: search
        block: {type: server_tool_use, id: srvtoolu_1, name: tool_search_tool_regex, input: {query: pull request}}
      - assistant: found
        block:
          type: tool_search_tool_result
          tool_use_id: srvtoolu_1
          content:
            type: tool_search_tool_search_result
            tool_references: [{type: tool_reference, tool_name: mcp__github__open_pr}]
      - {user: message, text: "Yes, go ahead.", mark: 5m}
    say: >-
      Claude has used tool search and found the deferred tool open_pr. Starting with request 2, the full
      definition of that tool is in the prompt. Remember that in lesson 7, any change to the tools caused a
      complete miss.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {Everything that request 1 contained: 97%, The built-in tools: 15%, Nothing: 0%}
    reveal: >-
      {hit_rate@2} is read. You send open_pr with the other tools, so its row is among them. But the API puts
      a deferred tool after the search result ("found"), at the end of the history. So the prefix does not
      change. You can even add new deferred tools in the middle of a session.
