version: 1
id: mcp
title: MCP bloat and tool search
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
      - {user: task, text: Mend the checkout test., mark: 5m}
    after: [send, chat 3]
    watch: 2
    goal:
      say: >-
        Two MCP servers make the tools {tool_tokens} tokens long, and this task uses neither.
        `d` sets defer_loading: the tool is sent, but stays out of the prompt until Claude searches for it.
        `x` puts a block back.
      needs:
        The tools take under 5% of the window: tool_tokens / window < 5%
        Claude can search for the others: tools has tool_search
      hints:
        - Leaving a server out would lose its tools for good. Defer it instead.
        - Press `d` on both mcp blocks, and `x` on tool_search.
      solution: [defer mcp__github__api mcp__chat__api, put_back tool_search]
      done: The tools now take {tool_tokens} tokens, the bill is {saved} lower, and every tool is still there.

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
      Claude has searched, and found a deferred tool. From request 2 on, the whole definition of
      open_pr is in the prompt. In lesson 7, any change to the tools lost everything.
    ask:
      question: How much of request 2 is read from the cache?
      figure: hit_rate@2
      choices: {All that request 1 held: 97%, The builtin tools: 15%, Nothing: 0%}
    reveal: >-
      {hit_rate@2}. A tool that is found is loaded where the search result stands, at the end of the history,
      and not into the tool list. So the prefix is untouched. Deferred tools can even be added in mid-session.
