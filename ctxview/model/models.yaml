# Facts about models, from Anthropic's documentation. Ids leave out "claude-" and the snapshot date.
# A field that is absent is unknown. Users add or override entries under `models:` in ctxview.yaml.
#
#   window          context window, in tokens
#   minimum         shortest prefix that is cached
#   tokenizer       v1, or v2 (Opus 4.7 onward: about 30% more tokens for the same text)
#   preamble        hidden tokens added when there are tools: [tool_choice auto or none, any or tool]
#   keeps_thinking  false where a new user turn drops all earlier thinking blocks
#   effort          the default of output_config.effort, where it is not "high"
date: 2026-12-26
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
