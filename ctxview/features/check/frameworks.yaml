# Each fix as a client library writes it. scripts/prove_snippets.py runs every snippet with the real library.
#
#   user_agent  A regular expression for the User-Agent header. The first match wins, so the SDKs come last.
#   imports     A regular expression for a line of the project that imports the library.
#   built_on    The library whose User-Agent some versions send instead.
#   snippets    stable_first  A breakpoint after the stable text, and the changing text in the last message.
#               history       A breakpoint after the stable text, and one that follows the conversation.
#               sorted_tools  The tools in a fixed order.
#               long_ttl      A breakpoint with the 1-hour TTL.

- id: langchain
  name: LangChain
  user_agent: ^langchain-anthropic/
  imports: ^\s*(from|import) langchain(_anthropic)?\b
  built_on: python
  snippets:
    stable_first: |
      system = SystemMessage([{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral"}}])
      model.invoke([system, HumanMessage(f"{changing_text}\n\n{question}")])
      # With create_agent, use AnthropicPromptCachingMiddleware() instead. It must come last in the list of
      # middleware, after any @dynamic_prompt. The changing text still goes in the user's message.
    history: |
      # With create_agent. This middleware must come last in the list, after any @dynamic_prompt.
      from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
      agent = create_agent(model, tools, system_prompt=STABLE_TEXT, middleware=[AnthropicPromptCachingMiddleware()])
      # Without an agent:
      system = SystemMessage([{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral"}}])
      model.invoke([system, *history], cache_control={"type": "ephemeral"})
    sorted_tools: |
      tools = sorted(tools, key=lambda tool: tool.name)  # Then pass them to bind_tools or create_agent.
    long_ttl: |
      marker = {"type": "ephemeral", "ttl": "1h"}
      system = SystemMessage([{"type": "text", "text": STABLE_TEXT, "cache_control": marker}])
      model.invoke([system, *history], cache_control=marker)

- id: pydantic-ai
  name: pydantic-ai
  user_agent: ^pydantic-ai/
  imports: ^\s*(from|import) pydantic_ai\b
  built_on: python
  snippets:
    stable_first: |
      # Pass the stable text as a string. Text from an @agent.instructions function gets no breakpoint.
      agent = Agent(MODEL, instructions=STABLE_TEXT, model_settings={"anthropic_cache_instructions": True})
      agent.run_sync(f"{changing_text}\n\n{question}")
    history: |
      # Pass the stable text as a string. Text from an @agent.instructions function gets no breakpoint.
      settings = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
      agent = Agent(MODEL, instructions=STABLE_TEXT, model_settings=settings)
      agent.run_sync(question, message_history=history)
    sorted_tools: |
      tools = sorted(tools, key=lambda function: function.__name__)  # Then pass them to Agent(tools=...).
    long_ttl: |
      settings = {"anthropic_cache_instructions": "1h", "anthropic_cache_messages": "1h"}
      agent = Agent(MODEL, instructions=STABLE_TEXT, model_settings=settings)
      agent.run_sync(question, message_history=history)

- id: litellm
  name: LiteLLM
  user_agent: ^litellm/
  imports: ^\s*(from|import) litellm\b
  snippets:
    stable_first: |
      system = [{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral"}}]
      litellm.completion(model=MODEL, messages=[
          {"role": "system", "content": system},
          {"role": "user", "content": f"{changing_text}\n\n{question}"},
      ])
    history: |
      points = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
      messages = [{"role": "system", "content": STABLE_TEXT}, *history]
      litellm.completion(model=MODEL, messages=messages, cache_control_injection_points=points)
    sorted_tools: |
      tools = sorted(tools, key=lambda tool: tool["function"]["name"])
    long_ttl: |
      system = [{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
      litellm.completion(model=MODEL, messages=[{"role": "system", "content": system}, *history])

- id: vercel
  name: the Vercel AI SDK
  user_agent: \bai-sdk/
  imports: '["'']@ai-sdk/anthropic["'']'
  snippets:
    stable_first: |
      // The SDK drops a cache_control field. Use providerOptions.
      const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
      await generateText({
        model,
        system: { role: "system", content: STABLE_TEXT, providerOptions },
        prompt: `${changingText}\n\n${question}`,
      });
    history: |
      // The SDK drops a cache_control field. Use providerOptions.
      const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
      await generateText({
        model,
        system: { role: "system", content: STABLE_TEXT, providerOptions },
        messages: history,
        providerOptions, // This breakpoint follows the last message.
      });
    sorted_tools: |
      const sortedTools = Object.fromEntries(Object.keys(tools).sort().map((name) => [name, tools[name]]));
    long_ttl: |
      const providerOptions = { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } };
      const system = { role: "system", content: STABLE_TEXT, providerOptions };
      await generateText({ model, system, messages: history, providerOptions });

- id: converse
  name: Bedrock Converse
  user_agent: ^Boto3/
  imports: \.converse(_stream)?\(
  snippets:
    stable_first: |
      client.converse(
          modelId=MODEL,
          system=[{"text": STABLE_TEXT}, {"cachePoint": {"type": "default"}}],
          messages=[{"role": "user", "content": [{"text": changing_text}, {"text": question}]}],
      )
    history: |
      point = {"cachePoint": {"type": "default"}}
      last = history[-1] | {"content": [*history[-1]["content"], point]}  # A copy, so old points do not add up.
      client.converse(modelId=MODEL, system=[{"text": STABLE_TEXT}, point], messages=[*history[:-1], last])
    sorted_tools: |
      tools = sorted(tools, key=lambda tool: tool["toolSpec"]["name"])
    long_ttl: |
      point = {"cachePoint": {"type": "default", "ttl": "1h"}}
      client.converse(modelId=MODEL, system=[{"text": STABLE_TEXT}, point], messages=history)

- id: python
  name: Anthropic's Python SDK
  user_agent: ^(Async)?Anthropic\w*/Python
  imports: ^\s*(from|import) anthropic\b
  snippets:
    stable_first: |
      client.messages.create(
          model=MODEL, max_tokens=1024,
          system=[{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral"}}],
          messages=[{"role": "user", "content": f"{changing_text}\n\n{question}"}],
      )
    history: |
      client.messages.create(
          model=MODEL, max_tokens=1024, messages=history,
          system=[{"type": "text", "text": STABLE_TEXT, "cache_control": {"type": "ephemeral"}}],
          cache_control={"type": "ephemeral"},  # This breakpoint follows the last message.
      )
    sorted_tools: |
      tools = sorted(tools, key=lambda tool: tool["name"])
    long_ttl: |
      marker = {"type": "ephemeral", "ttl": "1h"}
      system = [{"type": "text", "text": STABLE_TEXT, "cache_control": marker}]
      client.messages.create(model=MODEL, max_tokens=1024, system=system, messages=history, cache_control=marker)

- id: typescript
  name: Anthropic's TypeScript SDK
  user_agent: ^\w*Anthropic\w*/JS
  imports: '["'']@anthropic-ai/sdk["'']'
  snippets:
    stable_first: |
      await client.messages.create({
        model: MODEL, max_tokens: 1024,
        system: [{ type: "text", text: STABLE_TEXT, cache_control: { type: "ephemeral" } }],
        messages: [{ role: "user", content: `${changingText}\n\n${question}` }],
      });
    history: |
      await client.messages.create({
        model: MODEL, max_tokens: 1024, messages: history,
        system: [{ type: "text", text: STABLE_TEXT, cache_control: { type: "ephemeral" } }],
        cache_control: { type: "ephemeral" }, // This breakpoint follows the last message.
      });
    sorted_tools: |
      tools.sort((a, b) => (a.name < b.name ? -1 : 1));
    long_ttl: |
      await client.messages.create({
        model: MODEL, max_tokens: 1024, messages: history,
        system: [{ type: "text", text: STABLE_TEXT, cache_control: { type: "ephemeral", ttl: "1h" } }],
        cache_control: { type: "ephemeral", ttl: "1h" },
      });
