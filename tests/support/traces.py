"""One conversation as each tracing library and log writes it. The third call has a new time in its prompt."""

import json
from datetime import datetime
from typing import NamedTuple

from tests.support.builders import LONG, assistant, clock, mark, request, result, tool, usage, use, user
from tests.support.http_logs import BEDROCK, lines

MODEL = "claude-sonnet-4-5"
TOOLS = [tool("lend")]
PAGE = "The saw is on shelf 4. " * 100


class Turn(NamedTuple):
    number: int
    system: str
    messages: list  # Without markers.
    usage: dict

    @property
    def id(self):
        return f"msg_{self.number}"

    @property
    def start(self):
        return 10 * self.number

    @property
    def counts(self):
        """The whole input, the output, the read and the write."""
        read, written = self.usage["cache_read_input_tokens"], self.usage["cache_creation_input_tokens"]
        return self.usage["input_tokens"] + read + written, self.usage["output_tokens"], read, written

    @property
    def body(self):
        *earlier, last = self.messages
        return request(*earlier, user(mark(last["content"][0])), system=[mark(self.system)], tools=TOOLS)


_HISTORY = [
    user("Is the saw in?"),
    assistant(use("t1", "lend", item="saw")),
    user(result("t1", PAGE)),
    assistant("It is."),
    user("And the drill?"),
]
TURNS = [
    Turn(1, f"It is 09:00:10. {LONG}", _HISTORY[:1], usage(0, 2900, output=20)),
    Turn(2, f"It is 09:00:10. {LONG}", _HISTORY[:3], usage(2900, 950, output=5)),
    Turn(3, f"It is 09:00:30. {LONG}", _HISTORY, usage(0, 3870, output=9)),
]


def span(attributes, start=0, end=None, name="chat", id=None, parent=None, failed=False):
    """A span as Python's console exporter prints it."""
    return {
        "name": name,
        "context": {"trace_id": "0x1", "span_id": f"0x{id or f'{name}{start}'}"},
        "parent_id": parent and f"0x{parent}",
        "start_time": clock(start),
        "end_time": clock(start + 2 if end is None else end),
        "status": {"status_code": "ERROR" if failed else "UNSET"},
        "attributes": attributes,
        "resource": {"attributes": {"service.name": "desk"}},
    }


def printed(spans):
    return "".join(json.dumps(each, indent=4) + "\n" for each in spans)


def _typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_typed, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    kind = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {kind: str(value) if kind == "intValue" else value}


def _pairs(attributes):
    return [{"key": name, "value": _typed(value)} for name, value in attributes.items()]


def _unix(time):
    return int(datetime.fromisoformat(time).timestamp())


def otlp(spans):
    listed = [
        {
            "spanId": each["context"]["span_id"][2:],
            "parentSpanId": (each["parent_id"] or "")[2:],
            "name": each["name"],
            "startTimeUnixNano": str(_unix(each["start_time"]) * 10**9),
            "endTimeUnixNano": str(_unix(each["end_time"]) * 10**9),
            "attributes": _pairs(each["attributes"]),
            "status": {"code": 2} if each["status"]["status_code"] == "ERROR" else {},
        }
        for each in spans
    ]
    resource = {"attributes": _pairs({"service.name": "desk"})}
    return lines([{"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": listed}]}]}])


def printed_by_node(spans):
    def one(each):
        attributes = ",\n".join(f"    {name!r}: {value!r}" for name, value in each["attributes"].items())
        return (
            "{\n  resource: { attributes: { 'service.name': 'desk' } },\n  traceId: '1',\n"
            f"  parentSpanContext: undefined,\n  name: 'chat',\n  id: {each['context']['span_id'][2:]!r},\n"
            f"  timestamp: {_unix(each['start_time']) * 10**6},\n  duration: 2000.5,\n"
            f"  attributes: {{\n{attributes}\n  }},\n  events: [ [Object] ]\n}}\n"
        )

    return "".join(map(one, spans))


def _part(block):
    if block["type"] == "tool_use":
        return {"type": "tool_call", "id": block["id"], "name": block["name"], "arguments": block["input"]}
    if block["type"] == "tool_result":
        return {"type": "tool_call_response", "id": block["tool_use_id"], "response": block["content"]}
    return {"type": "text", "content": block["text"]}


def sdk(turn):
    """The attributes of the SDK's own span, which has no content by default."""
    whole, output, read, written = turn.counts
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": MODEL,
        "gen_ai.response.id": turn.id,
        "gen_ai.usage.input_tokens": whole,
        "gen_ai.usage.output_tokens": output,
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_write.input_tokens": written,
    }


def genai_messages(turn):
    return [{"role": each["role"], "parts": list(map(_part, each["content"]))} for each in turn.messages]


def genai(turn):
    return sdk(turn) | {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": turn.system}]),
        "gen_ai.input.messages": json.dumps(genai_messages(turn)),
        "gen_ai.tool.definitions": json.dumps(_functions()),
    }


def _functions():
    return [
        {"type": "function", "name": "lend", "description": "Does one job.", "parameters": {"type": "object"}}
    ]


def chat_messages(turn, marked=False):
    """The messages in OpenAI's form."""

    def one(message):
        (block,) = message["content"]
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            return {"role": "assistant", "tool_calls": [{"id": block["id"], "function": function}]}
        if block["type"] == "tool_result":
            return {"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]}
        return {"role": message["role"], "content": block["text"]}

    listed = [{"role": "system", "content": turn.system}, *map(one, turn.messages)]
    return [mark(each) if marked and each in (listed[0], listed[-1]) else each for each in listed]


def flattened(name, value):
    if not isinstance(value, dict | list):
        return {name: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, item in items for path, leaf in flattened(f"{name}.{key}", item).items()}


def old_openllmetry(turn):
    whole, output, read, written = turn.counts
    return {
        "llm.request.type": "completion",
        "gen_ai.system": "Anthropic",
        "gen_ai.request.model": MODEL,
        **flattened("gen_ai.prompt", chat_messages(turn)),
        **flattened("llm.request.functions", [TOOLS[0] | {"input_schema": '{"type": "object"}'}]),
        "gen_ai.usage.prompt_tokens": whole,
        "gen_ai.usage.completion_tokens": output,
        "gen_ai.usage.cache_read_input_tokens": read,
        "gen_ai.usage.cache_creation_input_tokens": written,
    }


def openinference_flattened(turn):
    names = ("prompt", "completion", "prompt_details.cache_read", "prompt_details.cache_write")
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": MODEL,
        **flattened("llm.input_messages", [{"message": each} for each in chat_messages(turn)]),
        "llm.tools.0.tool.json_schema": json.dumps(TOOLS[0]),
        **{f"llm.token_count.{name}": count for name, count in zip(names, turn.counts, strict=True) if count},
    }


def openinference(turn):
    response = {"id": turn.id, "usage": turn.usage}
    return openinference_flattened(turn) | {
        "input.value": json.dumps(turn.body),
        "output.value": json.dumps(response),
    }


def logfire(turn):
    return {"request_data": json.dumps(turn.body), "response_data": json.dumps({"usage": turn.usage})}


def _langfuse_input(turn):
    """It has the marker of the system prompt, but not the one that LangChain adds to the history."""
    system, *messages = chat_messages(turn)
    tools = [{"role": "tool", "content": {"type": "function", "function": each}} for each in _functions()]
    return [system | {"content": [mark(turn.system)]}, *messages, *tools]


def _langfuse_usage(turn):
    _, output, read, written = turn.counts
    cached = {"input_cache_read": read, "input_cache_creation": 0, "input_ephemeral_5m_input_tokens": written}
    return {"input": turn.usage["input_tokens"], "output": output, **cached}


def langfuse(turn):
    return {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": MODEL,
        "langfuse.observation.input": json.dumps(_langfuse_input(turn)),
        "langfuse.observation.usage_details": json.dumps(_langfuse_usage(turn)),
    }


def observation(turn):
    """A generation as Langfuse's API returns it."""
    return {
        "id": f"o{turn.number}",
        "traceId": "trace1",
        "type": "GENERATION",
        "startTime": clock(turn.start),
        "model": MODEL,
        "input": json.dumps(_langfuse_input(turn)),
        "usageDetails": _langfuse_usage(turn),
    }


def exported_observation(turn):
    """A generation as Langfuse exports it to a bucket."""
    names = {
        "traceId": "trace_id",
        "startTime": "start_time",
        "model": "provided_model_name",
        "usageDetails": "usage_details",
    }
    return {names.get(name, name): value for name, value in observation(turn).items()}


def vercel(turn):
    def part(block):
        if block["type"] == "tool_use":
            return {
                "type": "tool-call",
                "toolCallId": block["id"],
                "toolName": "lend",
                "input": block["input"],
            }
        if block["type"] == "tool_result":
            return {"type": "tool-result", "toolCallId": "t1", "output": {"type": "text", "value": PAGE}}
        return block

    marker = {"providerOptions": {"anthropic": {"cacheControl": {"type": "ephemeral"}}}}
    *earlier, last = (
        {"role": each["role"], "content": list(map(part, each["content"]))} for each in turn.messages
    )
    return {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": MODEL,
        "ai.prompt.messages": json.dumps(
            [{"role": "system", "content": turn.system} | marker, *earlier, last | marker]
        ),
        "ai.prompt.tools": list(map(json.dumps, _functions())),
        "ai.response.providerMetadata": json.dumps({"anthropic": {"usage": turn.usage}}),
    }


def langsmith_run(turn, inputs, **more):
    whole, output, read, written = turn.counts
    details = {"cache_read": read, "cache_creation": 0, "ephemeral_5m_input_tokens": written}
    counts = {"input_tokens": whole, "output_tokens": output, "input_token_details": details}
    return {
        "id": f"r{turn.number}",
        "run_type": "llm",
        "start_time": clock(turn.start),
        "session_id": "the-project",
        "inputs": inputs,
        "outputs": {"usage_metadata": counts},
        **more,
    }


_LANGCHAIN = {"extra": {"invocation_params": {"_type": "anthropic-chat", "model": MODEL, "tools": TOOLS}}}


def langchain_run(turn):
    classes = {
        "system": "SystemMessage",
        "user": "HumanMessage",
        "assistant": "AIMessage",
        "tool": "ToolMessage",
    }
    messages = [
        {"lc": 1, "id": ["langchain", classes[each.pop("role")]], "kwargs": each}
        for each in chat_messages(turn, True)
    ]
    return langsmith_run(turn, {"messages": [messages]}, **_LANGCHAIN)


def flat_run(turn):
    roles = {"system": "System", "user": "Human", "assistant": "AI", "tool": "Tool"}
    said = (
        f"{roles[each['role']]}: {each.get('content') or each['tool_calls']}" for each in chat_messages(turn)
    )
    return langsmith_run(turn, {"prompts": ["\n".join(said)]}, **_LANGCHAIN)


def litellm(turn, **more):
    whole, output, read, written = turn.counts
    cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return {
        "id": f"chatcmpl-{turn.number}",
        "call_type": "acompletion",
        "startTime": _unix(clock(turn.start)),
        "model": MODEL,
        "messages": chat_messages(turn, True),
        "model_parameters": {"tools": [{"type": "function", "function": each} for each in _functions()]},
        "response": {"usage": {"prompt_tokens": whole, "completion_tokens": output, **cached}},
        **more,
    }


def debug_line(seconds, message):
    return f"[{clock(seconds)[:19].replace('T', ' ')} - anthropic._base_client:1 - DEBUG] {message}\n"


def debug_request(seconds, body, key=None, url="/v1/messages"):
    objects = "'timeout': Timeout(connect=5.0, read=600), 'post_parser': <function f.<locals>.g at 0x7f>"
    options = f"'method': 'post', 'url': {url!r}, {objects}, 'idempotency_key': {key or str(seconds)!r}"
    return debug_line(seconds, f"Request options: {{{options}, 'json_data': {body!r}}}")


def debug_response(seconds, status="200 OK", headers="{}"):
    return debug_line(
        seconds, f'HTTP Response: POST https://api.test/v1/messages "{status}" Headers({headers})'
    )


def invocation(turn, **sent):
    """A record of Bedrock's log, without the response."""
    _, output, read, written = turn.counts
    counts = {"inputTokenCount": 3, "cacheReadInputTokenCount": read, "cacheWriteInputTokenCount": written}
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": clock(turn.start),
        "modelId": BEDROCK,
        "operation": "InvokeModel",
        "input": (sent or {"inputBodyJson": turn.body}) | counts,
        "output": {"outputTokenCount": output},
    }


def spans_of(attributes_of, name="chat"):
    return [span(attributes_of(turn), turn.start, name=name) for turn in TURNS]


_INVOCATIONS = [json.dumps(invocation(turn)) for turn in TURNS]
_EVENTS = [{"message": each} for each in ("Permissions are set.", *_INVOCATIONS)]
CONVENTIONS = (genai, old_openllmetry, openinference, openinference_flattened, logfire, langfuse, vercel)
DEBUG_LOG = "".join(debug_request(each.start, each.body) + debug_response(each.start + 1) for each in TURNS)
LOGS = {
    **{f"{each.__name__}, printed": printed(spans_of(each)) for each in CONVENTIONS},
    **{f"{each.__name__}, OTLP": otlp(spans_of(each)) for each in CONVENTIONS},
    "vercel, printed by Node": printed_by_node(spans_of(vercel)),
    "genai, in lines": lines(spans_of(genai)),
    "Langfuse's API": json.dumps({"data": list(map(observation, TURNS)), "meta": {}}),
    "Langfuse's bucket": lines(map(exported_observation, TURNS)),
    "LangSmith, from LangChain": lines(map(langchain_run, TURNS)),
    "LangSmith, as flat text": json.dumps({"runs": list(map(flat_run, TURNS))}),
    "LangSmith, from the SDK": lines(langsmith_run(turn, turn.body) for turn in TURNS),
    "LiteLLM, printed": "Started.\n" + printed({"id": "", "trace_id": ""} | litellm(turn) for turn in TURNS),
    "LiteLLM": lines(map(litellm, TURNS)),
    "LiteLLM, in a JSON logger": lines(
        {"level": "INFO", "message": json.dumps(litellm(turn))} for turn in TURNS
    ),
    "CloudWatch's events": lines([{"events": _EVENTS}, {"events": [], "nextToken": "2"}]),
    "CloudWatch's subscription": "".join(json.dumps({"logEvents": [each]}) for each in _EVENTS),
    "CloudWatch's export": "".join(f"2026-11-03T09:00:00.000Z {each['message']}\n" for each in _EVENTS),
    "CloudWatch's Insights": json.dumps(
        {"results": [[{"field": "@message", "value": each}] for each in _INVOCATIONS]}
    ),
    "CloudWatch's console": json.dumps([{"@message": invocation(turn)} for turn in TURNS]),
}
