version: 1
id: sharing
title: Who shares what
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
      task: [Mend the checkout test., Add a gift card., Write an RSS feed.]
    after: [send, session, send, session, send]
    watch: 2
    say: >-
      The cache belongs to a workspace, not to a conversation: any request with the same prefix can read it.
      Three sessions of Claude Code start here. Sessions 1 and 2 are in the project shop, and have the
      same memory file. Session 3 is in blog.
    ask:
      question: How much of session 2's very first request is read from the cache?
      figure: hit_rate@2
      choices:
        Nothing, it is a new session: 0%
        The tools and the prompt: 67%
        The tools, the prompt and the memory: 99%
    reveal: >-
      {hit_rate@2}. All sessions share the tools and the prompt. One project could share its memory,
      but no breakpoint ends there. Only one session shares its messages.
      Press `1` for the /context breakdown of these layers, or `2` for who shares each breakpoint.
    goal:
      say: Let a project's sessions share its memory, while other projects still share what they can.
      needs:
        Session 2 (shop) reads 95% or more: hit_rate@2 >= 95%
        Session 3 (blog) reads 60% or more: hit_rate@3 >= 60%
      hints:
        - Each layer needs a breakpoint at its end.
        - Press `b` on memory, and leave the one on prompt.
      solution: [mark memory]
      done: "Widest first: all sessions, one project, one session. A breakpoint closes each layer."

  - blocks:
      - {tool: builtin, text: Works on files., tokens: 14000, count: 12}
      - {tool: mcp__tracker__api, text: Calls the issue tracker., tokens: 31000, count: 40}
      - {system: prompt, text: "You are Claude Code, a coding agent.", tokens: 4000, mark: 5m}
      - {<<: *memory, mark: 5m}
      - {history: history, text: Mend the checkout test., tokens: 20000, count: 10}
      - {user: task, text: Now run the tests., mark: 5m}
    values:
      project: [shop]
    unlabelled: true
    say: >-
      A /context breakdown adds a request up by region, against the model's window.
      Press `1` to read this one's, and `Esc` to come back.
      It is the first screen that you will see for a session of your own.
    ask:
      question: How much of the window do the system tools and the MCP tools take together?
      figure: tool_tokens / window
      choices: {About 7%: 7%, About 24%: 24%, About 40%: 40%, About 60%: 60%}
    reveal: >-
      {tool_tokens} tokens of a window of {window}, before anyone has typed a word.
      Cached tokens are cheap, but they take as much room as any others. Lesson 8 wins that room back.
