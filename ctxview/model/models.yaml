# Facts about models, from Anthropic's documentation. Ids leave out "claude-" and the snapshot date.
# A field that is absent is unknown. Users add or override entries under `models:` in ctxview.yaml.
# The fields are those of `Model` in models.py, and are listed in docs/settings.md.
date: 2026-12-26
defaults: {multipliers: {batch: 0.5, us_only: 1.1, regional: 1.1}, web_search: 0.01}
models:
  opus-5-6:       {tokenizer: v2}
  sonnet-5-6:     {tokenizer: v2}
  fable-5-2:      {window: 1000000, minimum: 512, tokenizer: v2}
  mythos-5-2:     {window: 1000000, minimum: 512, tokenizer: v2}
  fable-5-1:      {window: 1000000, minimum: 512, tokenizer: v2}
  mythos-5-1:     {window: 1000000, minimum: 512, tokenizer: v2}
  fable-5:        {window: 1000000, minimum: 512, tokenizer: v2}
  mythos-5:       {window: 1000000, minimum: 512, tokenizer: v2}
  mythos-preview: {window: 1000000, minimum: 2048, tokenizer: v2}
  opus-5-5:       {window: 1000000, minimum: 512, tokenizer: v2, effort: medium}
  opus-5:         {window: 1000000, minimum: 512, tokenizer: v2, preamble: [286, 406]}
  opus-4-8:       {window: 1000000, minimum: 1024, tokenizer: v2, preamble: [290, 410]}
  opus-4-7:       {window: 1000000, minimum: 2048, tokenizer: v2, preamble: [675, 804]}
  opus-4-6:       {window: 1000000, minimum: 4096, tokenizer: v1, preamble: [497, 589]}
  opus-4-5:       {window: 200000, minimum: 4096, tokenizer: v1, preamble: [496, 588]}
  opus-4-1:       {window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], keeps_thinking: false}
  opus-4:         {window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], keeps_thinking: false}
  sonnet-5-5:     {window: 1000000, minimum: 512, tokenizer: v2}
  sonnet-5:       {window: 1000000, minimum: 1024, tokenizer: v2, preamble: [354, 474]}
  sonnet-4-6:     {window: 1000000, minimum: 1024, tokenizer: v1, preamble: [497, 589]}
  sonnet-4-5:     {window: 200000, minimum: 1024, tokenizer: v1, preamble: [496, 588], keeps_thinking: false}
  sonnet-4:       {window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], keeps_thinking: false}
  haiku-5-5:      {window: 1000000, minimum: 512, tokenizer: v2, effort: medium}
  haiku-4-5:      {window: 200000, minimum: 4096, tokenizer: v1, preamble: [496, 588], keeps_thinking: false}
  3-7-sonnet:     {window: 200000, minimum: 1024, tokenizer: v1, preamble: [313, 315], keeps_thinking: false}
  3-5-sonnet:     {window: 200000, minimum: 1024, tokenizer: v1, preamble: [294, 261], keeps_thinking: false}
  3-5-haiku:      {window: 200000, minimum: 2048, tokenizer: v1, preamble: [264, 355], keeps_thinking: false}
  3-opus:         {window: 200000, minimum: 1024, tokenizer: v1, preamble: [530, 281], keeps_thinking: false}
  3-haiku:        {window: 200000, minimum: 2048, tokenizer: v1, preamble: [264, 340], keeps_thinking: false}
  3-sonnet:       {window: 200000, tokenizer: v1, preamble: [159, 235], keeps_thinking: false}

# More fields of the models above, set apart to keep the rows short.
snapshot:
  opus-4-5:       20251101
  opus-4-1:       20250805
  opus-4:         20250514
  sonnet-4-5:     20250929
  sonnet-4:       20250514
  haiku-4-5:      20251001
  3-7-sonnet:     20250219
  3-5-sonnet:     20241022
  3-5-haiku:      20241022
  3-opus:         20240229
  3-haiku:        20240307
  3-sonnet:       20240229
tool_search: {
  opus-4-1: false, opus-4: false, sonnet-4: false, 3-7-sonnet: false, 3-5-sonnet: false, 3-5-haiku: false,
  3-opus: false, 3-haiku: false, 3-sonnet: false}
prices:
  fable-5-2:      {input: 8, write_5m: 10, write_1h: 16, read: 0.2, output: 40}
  mythos-5-2:     {input: 8, write_5m: 10, write_1h: 16, read: 0.2, output: 40}
  fable-5-1:      {input: 10, write_5m: 12.5, write_1h: 20, read: 0.25, output: 50}
  mythos-5-1:     {input: 10, write_5m: 12.5, write_1h: 20, read: 0.25, output: 50}
  fable-5:        {input: 10, write_5m: 12.5, write_1h: 20, read: 1, output: 50}
  mythos-5:       {input: 10, write_5m: 12.5, write_1h: 20, read: 1, output: 50}
  opus-5-5:       {input: 4, write_5m: 5, write_1h: 8, read: 0.2, output: 20}
  opus-5:         {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}
  opus-4-8:       {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}
  opus-4-7:       {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}
  opus-4-6:       {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}
  opus-4-5:       {input: 5, write_5m: 6.25, write_1h: 10, read: 0.5, output: 25}
  opus-4-1:       {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75}
  opus-4:         {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75}
  sonnet-5-5:     {input: 2, write_5m: 2.5, write_1h: 4, read: 0.1, output: 10}
  sonnet-5:       {input: 2, write_5m: 2.5, write_1h: 4, read: 0.2, output: 10}
  sonnet-4-6:     {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15}
  sonnet-4-5:     {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15}
  sonnet-4:       {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15}
  haiku-5-5:      {input: 0.1, write_5m: 0.125, write_1h: 0.2, read: 0.01, output: 0.5}
  haiku-4-5:      {input: 1, write_5m: 1.25, write_1h: 2, read: 0.1, output: 5}
  3-7-sonnet:     {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15}
  3-5-sonnet:     {input: 3, write_5m: 3.75, write_1h: 6, read: 0.3, output: 15}
  3-5-haiku:      {input: 0.8, write_5m: 1, write_1h: 1.6, read: 0.08, output: 4}
  3-opus:         {input: 15, write_5m: 18.75, write_1h: 30, read: 1.5, output: 75}
  3-haiku:        {input: 0.25, write_5m: 0.3, write_1h: 0.5, read: 0.03, output: 1.25}
  3-sonnet:       {input: 3, write_5m: 3, write_1h: 3, read: 3, output: 15}  # It has no cache.
long_prompt:
  haiku-5-5:      {above: 100000, times: 5}
  opus-4-6:       {above: 200000, times: 2, output_times: 1.5, until: 2026-03-13}
  sonnet-4-6:     {above: 200000, times: 2, output_times: 1.5, until: 2026-03-13}
  sonnet-4-5:     {above: 200000, times: 2, output_times: 1.5}
multipliers:
  fable-5-2:      {fast: 2}
  mythos-5-2:     {fast: 2}
  opus-5-5:       {fast: 2}
  opus-5:         {fast: 2}
  opus-4-8:       {fast: 2}
  opus-4-5:       {us_only: 1}
  sonnet-4-5:     {us_only: 1}
  haiku-4-5:      {us_only: 1}
  opus-4-1:       &flat {us_only: 1, regional: 1}
  opus-4:         *flat
  sonnet-4:       *flat
  3-7-sonnet:     *flat
  3-5-sonnet:     *flat
  3-5-haiku:      *flat
  3-opus:         *flat
  3-haiku:        *flat
  3-sonnet:       *flat
refuses:
  forced_tool:    [fable-5-2, fable-5-1, opus-5-5]
  moved_thinking: [fable-5-2, mythos-5-2, mythos-5-1]
  system_messages: [
    opus-4-7, opus-4-6, opus-4-5, opus-4-1, opus-4, sonnet-5, sonnet-4-6, sonnet-4-5, sonnet-4, haiku-4-5,
    3-7-sonnet, 3-5-sonnet, 3-5-haiku, 3-opus, 3-haiku, 3-sonnet]
