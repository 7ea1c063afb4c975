# Where each tracing library puts the parts of a call. conventions.py describes the fields, and attributes.py
# describes the paths. Each field lists paths, and the first one that has a value is used.

calls: # The first row that matches is used. A span that matches no row is not a call to a model.
  - name: Vercel AI SDK
    when:
      - ai.operationId=ai.generateText.doGenerate
      - ai.operationId=ai.streamText.doStream
      - ai.operationId=ai.generateObject.doGenerate
      - ai.operationId=ai.streamObject.doStream
    model: [ai.model.id]
    served_by: [ai.response.model]
    provider: [ai.model.provider]
    reply_id: [ai.response.id]
    messages: [ai.prompt.messages]
    tools: [ai.prompt.tools]
    settings: {tool_choice: ai.prompt.toolChoice}
    usage: [ai.response.providerMetadata/anthropic/usage]
    counts:
      input: [ai.usage.inputTokens, ai.usage.promptTokens]
      output: [ai.usage.outputTokens, ai.usage.completionTokens]
      read: [ai.usage.inputTokenDetails.cacheReadTokens, ai.usage.cachedInputTokens]
      write:
        - ai.usage.inputTokenDetails.cacheWriteTokens
        - ai.response.providerMetadata/anthropic/cacheCreationInputTokens

  - &langfuse
    name: Langfuse
    when: [langfuse.observation.type=generation]
    model: [langfuse.observation.model.name, gen_ai.request.model, langfuse.observation.input/model]
    reply_id: [langfuse.observation.output/id]
    request: [langfuse.observation.input]
    system: [langfuse.observation.input/system]
    messages: [langfuse.observation.input/messages, langfuse.observation.input]
    tools: [langfuse.observation.input/tools, langfuse.observation.model.parameters/tools]
    parameters: [langfuse.observation.model.parameters]
    hidden_text: ["<truncated due to size"]
    first_byte: [langfuse.observation.completion_start_time]
    usage: [langfuse.observation.output/usage]
    counts_in: [langfuse.observation.usage_details]
    input_includes_cache: false
    counts:
      input: [input, input_tokens, prompt_tokens]
      output: [output, output_tokens, completion_tokens]
      read: [cache_read_input_tokens, input_cache_read, input_cached_tokens]
      write: [cache_creation_input_tokens, input_cache_creation]
      write_5m: [cache_creation_ephemeral_5m_input_tokens, input_ephemeral_5m_input_tokens, input_cache_creation_5m]
      write_1h: [cache_creation_ephemeral_1h_input_tokens, input_ephemeral_1h_input_tokens, input_cache_creation_1h]

  - <<: *langfuse
    name: Langfuse export
    source: langfuse
    when: [type=GENERATION]
    model: [model, providedModelName, provided_model_name, input/model]
    reply_id: [output/id, metadata/attributes/gen_ai.response.id]
    request: [input]
    system: [input/system, metadata/attributes/gen_ai.system_instructions]
    messages: [input/messages, input]
    tools: [input/tools, modelParameters/tools, model_parameters/tools]
    parameters: [modelParameters, model_parameters]
    first_byte: [completionStartTime, completion_start_time]
    usage: [output/usage]
    counts_in: [usageDetails, usage_details, usage]

  - &openinference
    name: OpenInference with LangChain
    when: [llm.invocation_parameters/_type]
    drops: []
    model: [llm.invocation_parameters/model, llm.request.model_name, llm.model_name]
    served_by: [llm.response.model_name, llm.model_name]
    provider: [llm.provider, llm.system]
    reply_id: [output.value/llm_output/id]
    messages: [input.value/messages/0, llm.input_messages.*]
    tools: [llm.invocation_parameters/tools, llm.tools.*]
    parameters: [llm.invocation_parameters, llm.invocation_parameters/model_kwargs]
    hidden_text: [__REDACTED__]
    usage: [output.value/llm_output/usage]
    # For a stream, the span's own count of cache writes is 0, and only LangChain's counts have them.
    counts_in: [output.value/generations/0/0/message/kwargs/usage_metadata, ""]
    counts:
      input: [llm.token_count.prompt]
      output: [llm.token_count.completion]
      read: [llm.token_count.prompt_details.cache_read]
      write: [llm.token_count.prompt_details.cache_write]
      write_5m: [input_token_details/ephemeral_5m_input_tokens]
      write_1h: [input_token_details/ephemeral_1h_input_tokens]

  - <<: *openinference
    name: OpenInference
    when: [openinference.span.kind=LLM]
    drops: [breakpoints, tools, parameters]
    reply_id: [output.value/id]
    request: [input.value]
    messages: [llm.input_messages.*]
    usage: [output.value/usage]

  # OpenTelemetry's GenAI conventions, with what Anthropic's SDK, Logfire and pydantic-ai add to them.
  - &genai
    name: OpenTelemetry GenAI
    when:
      - gen_ai.operation.name=chat
      - gen_ai.operation.name=text_completion
      - gen_ai.operation.name=generate_content
      - request_data/model
    model: [gen_ai.request.model, request_data/model]
    served_by: [gen_ai.response.model]
    provider: [gen_ai.provider.name, gen_ai.system]
    reply_id: [gen_ai.response.id]
    request: [request_data]
    system: [gen_ai.system_instructions, request_data/system]
    messages: [gen_ai.input.messages, request_data/messages, gen_ai.prompt.*, gen_ai.prompt]
    tools: [gen_ai.tool.definitions, request_data/tools, llm.request.functions.*]
    settings:
      max_tokens: gen_ai.request.max_tokens
      thinking.type: anthropic.thinking.type
      thinking.budget_tokens: anthropic.thinking.budget_tokens
      output_config.effort: gen_ai.request.reasoning.level
      betas: anthropic.beta
    workspace: [anthropic.workspace.id]
    hidden_text: ["[Scrubbed due to"]
    lost_messages: [anthropic.content.truncated]
    seconds_to_first_byte: [gen_ai.response.time_to_first_chunk]
    usage: [gen_ai.usage.raw, response_data/usage]
    counts:
      input: [gen_ai.usage.input_tokens, gen_ai.usage.prompt_tokens]
      output: [gen_ai.usage.output_tokens, gen_ai.usage.completion_tokens]
      read:
        - gen_ai.usage.cache_read.input_tokens
        - gen_ai.usage.cache_read_input_tokens
        - gen_ai.usage.details.cache_read_input_tokens
        - gen_ai.usage.details.cache_read_tokens
      write:
        - gen_ai.usage.cache_write.input_tokens
        - gen_ai.usage.cache_creation.input_tokens
        - gen_ai.usage.cache_creation_input_tokens
        - gen_ai.usage.details.cache_creation_input_tokens
        - gen_ai.usage.details.cache_write_tokens
      write_5m: [anthropic.usage.cache_creation.ephemeral_5m_input_tokens]
      write_1h: [anthropic.usage.cache_creation.ephemeral_1h_input_tokens]

  # A long conversation has more attributes than a span keeps, and the first ones are dropped.
  - <<: *genai
    name: OpenLLMetry before it used the GenAI conventions
    when: [llm.request.type=chat, llm.request.type=completion, gen_ai.completion.0.role]

  - &langsmith
    name: LangSmith, with each prompt as one text
    source: langsmith
    when: [run_type=llm]
    needs: [inputs/prompts]
    drops: [breakpoints]
    model: [extra/metadata/ls_model_name, extra/invocation_params/model, inputs/model]
    served_by: [outputs/llm_output/model, outputs/model]
    provider: [extra/metadata/ls_provider]
    reply_id: [outputs/llm_output/id, outputs/id]
    flat_prompt: [inputs/prompts/0]
    tools: [extra/invocation_params/tools, inputs/tools]
    parameters: [extra/invocation_params, extra/invocation_params/model_kwargs]
    first_byte: [first_token_time]
    usage: [outputs/llm_output/usage, outputs/usage]
    counts_in:
      - outputs/usage_metadata
      - outputs/generations/0/0/message/kwargs/usage_metadata
      - outputs/generations/0/0/message/usage_metadata
      - extra/metadata/usage_metadata
      - ""
      - prompt_token_details
      - prompt_token_details/raw
    counts:
      input: [input_tokens, prompt_tokens]
      output: [output_tokens, completion_tokens]
      read: [input_token_details/cache_read, cache_read]
      write: [input_token_details/cache_creation, cache_creation, cache_write]
      write_5m: [input_token_details/ephemeral_5m_input_tokens, ephemeral_5m_input_tokens]
      write_1h: [input_token_details/ephemeral_1h_input_tokens, ephemeral_1h_input_tokens]

  - <<: *langsmith
    name: LangSmith with LangChain
    needs: [extra/invocation_params/_type]
    drops: []
    messages: [inputs/messages/0]

  - <<: *langsmith
    name: LangSmith
    needs: []
    drops: [breakpoints, tools, parameters]
    request: [inputs]
    system: [inputs/system]
    messages: [inputs/messages/0, inputs/messages]

  - &litellm
    name: LiteLLM, called in Anthropic's format
    source: litellm
    when: [call_type=anthropic_messages]
    drops: []
    model: [model]
    served_by: [response/model]
    provider: [custom_llm_provider]
    reply_id: [response/id]
    request: [proxy_server_request]
    messages: [messages]
    tools: [model_parameters/tools]
    parameters: [model_parameters]
    hidden_text: [redacted-by-litellm, litellm_truncated]
    answered_locally: [cache_hit]
    first_byte: [completionStartTime]
    error: [error_information/error_class]
    usage: [response/usage, metadata/usage_object]
    counts: {input: [prompt_tokens], output: [completion_tokens]}

  - <<: *litellm
    name: LiteLLM
    when: [call_type]
    is_openai_style: true

labels: # By the source of the span. A call also takes the labels of the spans that it is part of.
  opentelemetry:
    conversation: [gen_ai.conversation.id, session.id, langfuse.session.id]
    user: [user.id, enduser.id, langfuse.user.id]
    metadata:
      - metadata
      - traceloop.association.properties.*
      - ai.telemetry.metadata.*
      - langfuse.observation.metadata.*
      - langfuse.trace.metadata.*
    tags: [tag.tags, langfuse.trace.tags, ai.telemetry.metadata.tags, logfire.tags]
    named_tags:
      service: [service.name]
      agent: [gen_ai.agent.name]
      function: [ai.telemetry.functionId]
      workflow: [traceloop.workflow.name]
    file: [code.filepath, code.file.path]
    line: [code.lineno, code.line.number]
  langfuse:
    conversation: [sessionId, session_id]
    user: [userId, user_id]
    metadata: [metadata]
    tags: [tags, traceTags, metadata/tags]
  langsmith: # Its own `session_id` is the id of the project.
    conversation: [thread_id]
    metadata: [extra/metadata, metadata]
    tags: [tags]
  litellm:
    conversation: [session_id]
    shared_id: [trace_id]
    user: [end_user, metadata/user_api_key_user_id]
    metadata: [metadata/requester_metadata, metadata/spend_logs_metadata]
    tags: [request_tags]
    named_tags:
      team: [metadata/user_api_key_team_alias]
