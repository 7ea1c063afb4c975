# One record for each model, from Anthropic's documentation. An id leaves out "claude-" and the snapshot date.
# The fields and their defaults are those of the `Model` class, and docs/settings.md lists them.
# Users add or override records under `models:` in ctxview.yaml.

date: 2026-12-29

defaults: {multipliers: {batch: 0.5, us_only: 1.1, regional: 1.1}, web_search: 0.01}

models:
  opus-5-6: {
    window: 1000000, minimum: 512, tokenizer: v2,
    effort: medium, refuses: [forced_tool, moved_thinking],
    prices: {input: 4, write_5m: 5, write_1h: 8, read: 0.2, output: 20},
    multipliers: {fast: 2}}
  sonnet-5-6: {
    window: 1000000, minimum: 512, tokenizer: v2,
    effort: medium, refuses: [forced_tool, moved_thinking],
    prices: {input: 2, write_5m: 2.5, write_1h: 4, read: 0.1, output: 10}}
  fable-5-2: {
    window: 1000000, minimum: 512, tokenizer: v2,
    refuses: [forced_tool, moved_thinking],
    prices: {input: 8, write_5m: 10, write_1h: 16, read: 0.2, output: 40},
    multipliers: {fast: 2}}
  mythos-5-2: {
    window: 1000000, minimum: 512, tokenizer: v2,
    refuses: [forced_tool, moved_thinking],
    prices: {input: 8, write_5m: 10, write_1h: 16, read: 0.2, output: 40},
    multipliers: {fast: 2}}
  fable-5-1: {
    window: 1000000, minimum: 512, tokenizer: v2,
    refuses: [forced_tool],
    prices: {input: 10, write_5m: 12.5, write_1h: 20, read: 0.25, output: 50}}
  mythos-5-1: {
    window: 1000000, minimum: 512, tokenizer: v2,
    refuses: [forced_tool, moved_thinking],
    prices: {input: 10, write_5m: 12.5, write_1h: 20, read: 0.25, output: 50}}
  fable-5: {
    window: 1000000, minimum: 512, tokenizer: v2,
    prices: {input: 10, write_5m: 12.5, write_1h: 20, read: 1, output: 50}}
  mythos-5: {
    window: 1000000, minimum: 512, tokenizer: v2,
    prices: {input: 10, write_5m: 12.5, write_1h: 20, read: 1, output: 50}}
  mythos-preview: {
    window: 1000000, minimum: 2048, tokenizer: v2}
  opus-5-5: {
    window: 1000000, minimum: 512, tokenizer: v2,
    effort: medium, refuses: [forced_tool],
    prices: {input: 4, write_5m: 5, write_1h: 8, read: 0.2, output: 20},
    multipliers: {fast: 2}}
  opus-5: {
    window: 1000000, minimum: 512, tokenizer: v2, preamble: [286, 406],
    prices: {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25},
    multipliers: {fast: 2}}
  opus-4-8: {
    window: 1000000, minimum: 1024, tokenizer: v2, preamble: [290, 410],
    thinking: disabled,
    prices: {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25},
    multipliers: {fast: 2}}
  opus-4-7: {
    window: 1000000, minimum: 2048, tokenizer: v2, preamble: [675, 804],
    thinking: disabled, refuses: [system_messages],
    prices: {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}}
  opus-4-6: {
    window: 1000000, minimum: 4096, tokenizer: v1, preamble: [497, 589],
    thinking: disabled, refuses: [system_messages],
    prices: {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25},
    long_prompt: {above: 200000, times: 2, output_times: 1.5, until: 2026-03-13}}
  opus-4-5: {
    window: 200000, minimum: 4096, tokenizer: v1, preamble: [496, 588], snapshot: 20251101,
    thinking: disabled, refuses: [system_messages],
    prices: {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25},
    multipliers: {us_only: 1}}
  opus-4-1: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], snapshot: 20250805,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75},
    multipliers: {us_only: 1, regional: 1}}
  opus-4: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], snapshot: 20250514,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75},
    multipliers: {us_only: 1, regional: 1}}
  sonnet-5-5: {
    window: 1000000, minimum: 512, tokenizer: v2,
    refuses: [forced_tool],
    prices: {input: 2, write_5m: 2.5, write_1h: 4, read: 0.1, output: 10}}
  sonnet-5: {
    window: 1000000, minimum: 1024, tokenizer: v2, preamble: [354, 474],
    refuses: [system_messages],
    prices: {input: 2, write_5m: 2.5, write_1h: 4, read: 0.2, output: 10}}
  sonnet-4-6: {
    window: 1000000, minimum: 1024, tokenizer: v1, preamble: [497, 589],
    thinking: disabled, refuses: [system_messages],
    prices: {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15},
    long_prompt: {above: 200000, times: 2, output_times: 1.5, until: 2026-03-13}}
  sonnet-4-5: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [496, 588], snapshot: 20250929,
    thinking: disabled, keeps_thinking: false, refuses: [system_messages],
    prices: {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15},
    multipliers: {us_only: 1}, long_prompt: {above: 200000, times: 2, output_times: 1.5}}
  sonnet-4: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], snapshot: 20250514,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15},
    multipliers: {us_only: 1, regional: 1}}
  haiku-5-5: {
    window: 1000000, minimum: 512, tokenizer: v2,
    effort: medium,
    prices: {input: 0.1, write_5m: 0.125, write_1h: 0.2, read: 0.01, output: 0.5},
    long_prompt: {above: 100000, times: 5}}
  haiku-4-5: {
    window: 200000, minimum: 4096, tokenizer: v1, preamble: [496, 588], snapshot: 20251001,
    thinking: disabled, keeps_thinking: false, refuses: [system_messages],
    prices: {input: 1, write_5m: 1.25, write_1h: 2, read: 0.1, output: 5},
    multipliers: {us_only: 1}}
  3-7-sonnet: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], snapshot: 20250219,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15},
    multipliers: {us_only: 1, regional: 1}}
  3-5-sonnet: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [294, 261], snapshot: 20241022,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15},
    multipliers: {us_only: 1, regional: 1}}
  3-5-haiku: {
    window: 200000, minimum: 2048, tokenizer: v1, preamble: [264, 355], snapshot: 20241022,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 0.8, write_5m: 1, write_1h: 1.6, read: 0.08, output: 4},
    multipliers: {us_only: 1, regional: 1}}
  3-opus: {
    window: 200000, minimum: 1024, tokenizer: v1, preamble: [530, 281], snapshot: 20240229,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75},
    multipliers: {us_only: 1, regional: 1}}
  3-haiku: {
    window: 200000, minimum: 2048, tokenizer: v1, preamble: [264, 340], snapshot: 20240307,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 0.25, write_5m: 0.3, write_1h: 0.5, read: 0.03, output: 1.25},
    multipliers: {us_only: 1, regional: 1}}
  3-sonnet: {  # It has no cache.
    window: 200000, tokenizer: v1, preamble: [159, 235], snapshot: 20240229,
    thinking: disabled, keeps_thinking: false, tool_search: false, refuses: [system_messages],
    prices: {input: 3, write_5m: 3, write_1h: 3, read: 3, output: 15},
    multipliers: {us_only: 1, regional: 1}}
