version: 1
id: sharing
title: Sessions can share the cache
model: claude-sonnet-4-5
rounds:
  - blocks:
      - {tool: builtin, text: Works on files., tokens: 14000, count: 12}
      - {system: prompt, text: "You are Claude Code, a coding agent.", tokens: 4000, mark: 5m}
      - &memory
        user: memory
        text: |-
          <system-reminder>
          Contents of /{{project}}/CLAUDE.md (project instructions):
          How we work in {{project}}.
          {{filler}}
          </system-reminder>
        tokens: 9000
      - {user: task, text: "{{task}}", mark: 5m}
    values:
      project: [shop, shop, blog]
      task: [Fix the checkout test., Add a gift card., Write an RSS feed.]
    after: [send, session, send, session, send]
    watch: 2
    say: >-
      The cache belongs to your API workspace, not to one conversation. Any request with the same prefix can
      read it. Here, three Claude Code sessions each send their first request. Sessions 1 and 2 are in the
      project "shop", so they have the same memory file (CLAUDE.md). Session 3 is in the project "blog".
    ask:
      question: How much of session 2's first request is read from the cache?
      figure: hit_rate@2
      choices:
        Nothing, because it is a new session: 0%
        The tools and the system prompt: 67%
        The tools, the system prompt and the memory file: 99%
    reveal: >-
      {hit_rate@2} is read. All sessions share the tools and the system prompt. Sessions in the same project
      could also share the memory file, but it has no breakpoint. The other messages belong to one session
      only. Press `1` to see the size of each part. Press `2` to see which sessions can share each cache
      entry.
    goal:
      say: >-
        Let sessions in the same project share the memory file. Sessions in other projects must still share
        the tools and the system prompt.
      needs:
        Session 2 (shop) has a hit rate of 95% or more: hit_rate@2 >= 95%
        Session 3 (blog) has a hit rate of 60% or more: hit_rate@3 >= 60%
      hints:
        - Each shared part needs a breakpoint at its end.
        - Press `b` on "memory", and keep the breakpoint on "prompt".
      solution: [mark memory]
      done: >-
        Start with the content that all sessions share. Then add the content for one project, and then the
        content for one session. End each part with a breakpoint.

  - blocks:
      - {tool: builtin, text: Works on files., tokens: 14000, count: 12}
      - {tool: mcp__tracker__api, text: Calls the issue tracker., tokens: 31000, count: 40}
      - {system: prompt, text: "You are Claude Code, a coding agent.", tokens: 4000, mark: 5m}
      - {<<: *memory, mark: 5m}
      - {history: history, text: Fix the checkout test., tokens: 20000, count: 10}
      - {user: task, text: Now run the tests., mark: 5m}
    values:
      project: [shop]
    unlabelled: true
    say: >-
      The context window limits the size of a request. Here, "builtin" is Claude Code's own system tools. The
      MCP tools come from an external server, through the Model Context Protocol. Press `1` to see what fills
      the window, and `Esc` to come back.
    ask:
      question: How much of the window do the system tools and the MCP tools use together?
      figure: tool_tokens / window
      choices: {About 7%: 7%, About 24%: 24%, About 40%: 40%, About 60%: 60%}
    reveal: >-
      The tools use {tool_tokens} of the window's {window} tokens before the user has typed anything. Cached
      tokens are cheap, but they use as much space as other tokens. Lesson 8 shows how to get that space back.
      When you open your own session, ctxview first shows the screen that `1` opens here. In Claude Code, the
      /context command shows a similar list.
