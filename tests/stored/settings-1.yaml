version: 1
regions:
  - {name: Examples, path: system, starts: <example>, ends: </example>, scope: all_sessions}
  - {name: Shelves, results_of: search_*}
  - {name: Search, tool: search_*}
  - {name: memory, path: "system[1]"}
models:
  library-deployment:
    window: 400000
    minimum: 512
    tokenizer: v1
    preamble: [300, 320]
    keeps_thinking: false
    tool_search: false
    effort: medium
    snapshot: 20261101
    prices: {input: 4, write_5m: 5, write_1h: 8, read: 0.2, output: 20}
    long_prompt: {above: 200000, times: 2}
    multipliers: {batch: 0.5, us_only: 1.1, regional: 1.1, fast: 6}
    web_search: 0.01
    refuses: [forced_tool]
check:
  fail_on: warning
  min_hit_rate: 0.9
  max_tools: 40
  max_tool_share: 0.1
  min_description_tokens: 5
  compaction_buffer: 33000
  rules:
    low-hit-rate: note
    idle-past-ttl: off
  ignore:
    - {rule: volatile-value, path: "system[1]"}
    - {file: "legacy/*.json"}
