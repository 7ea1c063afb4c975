"""Translates messages and tools to Anthropic's form, from the forms in which tracing libraries write them."""

import re
from collections.abc import Iterator
from typing import Any

from ctxview.claude.api.ttl import marker_for
from ctxview.domain.blocks import text_block
from ctxview.ingest.dialects.converse import cache_point_ttl
from ctxview.ingest.dialects.translation import present
from ctxview.util.errors import Malformed
from ctxview.util.json import Json, as_text, decoded

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_LANGCHAIN_CLASS = re.compile(r"message(?:chunk)?$")
_FLAT_ROLE = re.compile(r"(?:\A|\n)(System|Human|AI|Tool): ")
_STREAM_FIELDS = ("index", "partial_json")  # LangChain keeps these from a stream, and does not send them.
_MESSAGE_FIELDS = ("output_config", "clear_at")
_MEDIA = ("blob", "uri", "file", "image", "image_url", "anthropic_image", "anthropic_document")
_NOT_LOGGED = "not in the log"


def split_flat_prompt(prompt: str) -> list[Json]:
    """Splits the text into which LangChain joins the messages, with "Human: " or another role before each."""
    before, *parts = _FLAT_ROLE.split(prompt)
    named = zip(parts[::2], parts[1::2], strict=True)
    messages = [("Human", before), *named] if before else named
    return [{"role": "Human" if role == "Tool" else role, "content": text} for role, text in messages]


def message_of(logged: Any) -> Json:
    """Returns the message as blocks. Langfuse lists each tool as a message, which gets the role `tools`."""
    match logged:
        case {"kwargs": dict(fields), "id": [*_, str(kind)]}:  # LangChain.
            logged = {"type": kind} | fields
        # These forms are from OpenInference and from LangChain.
        case {"message": dict(fields)} | {"data": dict(fields), "type": str()}:
            logged = fields
    if not isinstance(logged, dict):
        raise Malformed("a message is not an object")
    name = str(logged.get("role") or logged.get("type"))
    role = _ROLES.get(_LANGCHAIN_CLASS.sub("", name.lower()))
    if role is None:
        raise Malformed(f"a message has the unknown role {name[:40]}")
    content = logged.get("parts") or logged.get("contents") or logged.get("content")
    if role == "tool" and isinstance(content, dict) and "tool_call_id" not in logged:
        return {"role": "tools", "content": [tool_of(content)]}
    if role == "tool" and "tool_call_id" in logged:
        blocks = [_tool_result(logged["tool_call_id"], content)]
    else:
        blocks = _with_tool_calls(blocks_of(content), logged.get("tool_calls"))
    if blocks and (marker := _marker_in(logged)):
        blocks[-1] = marker | blocks[-1]
    extras = {name: logged[name] for name in _MESSAGE_FIELDS if name in logged}
    return {"role": "user" if role == "tool" else role, "content": blocks, **extras}


def blocks_of(content: Any) -> list[Json]:
    blocks: list[Json] = []
    for part in _parts(content):
        if "cachePoint" not in part:
            blocks.append(_block(part) | _marker_in(part))
        elif blocks:
            blocks[-1] |= marker_for(cache_point_ttl(part["cachePoint"]))
    return blocks


def _parts(content: Any) -> Iterator[Json]:
    if isinstance(content, str) and content.startswith('[{"type":'):  # OpenLLMetry writes blocks as text.
        content = decoded(content.encode(), list[Json]) or content
    for part in content if isinstance(content, list) else filter(None, [content]):
        yield part if isinstance(part, dict) else text_block(as_text(part))


def _block(part: Json) -> Json:
    match part:
        case {"tool_call": dict(call)}:
            return _tool_call(call)
        case {"message_content": dict(inner)}:
            return _block(inner)
        case {"type": "text", "content": str(text)}:
            return text_block(text)
        case (
            {"type": "text", "text": str()}
            | {"type": "thinking", "thinking": str()}
            | {"source": dict(), "type": _}
        ):
            return _without(part, "providerOptions", *_STREAM_FIELDS)
        case {"type": "reasoning" | "thinking"}:
            return {"type": "thinking", "thinking": _first(part, "content", "text", "reasoning") or ""}
        case {"type": "tool_call" | "tool-call"}:
            return _tool_call(part)
        case {"type": "tool_call_response"}:
            return _tool_result(part.get("id"), _first(part, "response", "result"))
        case {"type": "tool-result", "output": {"value": result}} | {"type": "tool-result", "result": result}:
            return _tool_result(part.get("toolCallId"), result)
        case {"type": kind} if kind in _MEDIA:
            return _media(part)
        case {"type": "text"}:  # The log was cut off before the text.
            return text_block("")
        case {"type": str(kind)}:
            return _without(part, *_STREAM_FIELDS) | {"type": kind.removeprefix("anthropic_")}
        case {"text": str(text)}:
            return text_block(text)
    return part | {"type": "unknown"}


def _with_tool_calls(blocks: list[Json], listed: Any) -> list[Json]:
    """Adds the calls that a message lists beside its content. The content may have them too."""
    calls = (
        [_tool_call(each) for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    )
    by_id = {str(call["id"]): call for call in calls}
    merged = [
        block | by_id.pop(str(block.get("id")), {}) if block["type"] == "tool_use" else block
        for block in blocks
    ]
    return [*merged, *by_id.values()]


def _tool_call(call: Json) -> Json:
    for wrapper in ("tool_call", "function"):
        call = call | call[wrapper] if isinstance(call.get(wrapper), dict) else call
    arguments = _first(call, "arguments", "args", "input")
    if isinstance(arguments, str) and (parsed := decoded(arguments.encode(), Json)) is not None:
        arguments = parsed
    call_id, name = _first(call, "id", "toolCallId"), _first(call, "name", "toolName")
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments or {}} | _marker_in(call)


def _tool_result(call_id: Any, result: Any) -> Json:
    if isinstance(result, list) and all(isinstance(each, dict) and "type" in each for each in result):
        result = blocks_of(result)
    elif result is not None:
        result = as_text(result)
    return {"type": "tool_result", "tool_use_id": call_id} | present(content=result)


def _media(part: Json) -> Json:
    data = _first(part, "content", "data", "base64", "uri", "url", "image_url", "image", "file", "file_id")
    while isinstance(data, dict):
        data = _first(data, "url", "image", "file_data")
    data = str(data or _NOT_LOGGED)
    described = (
        f"{part['type']} {_first(part, 'mime_type', 'mediaType', 'media_type', 'modality')} {data[:20]}"
    )
    data = data.partition(",")[2] if data.startswith("data:") else data
    is_base64 = re.fullmatch(r"[\w+/=]+", data[:100]) is not None
    source = {"type": "base64", "data": data} if is_base64 else {"type": "url", "url": data}
    return {"type": "image" if "image" in described else "document", "source": source}


def tool_of(logged: Any) -> Json:
    match logged:
        case str():
            return tool_of(decoded(logged.encode(), Json) or {"name": logged})
        case {"tool": {"json_schema": schema}}:
            return tool_of(schema)
        case {"function": dict(function)}:
            return tool_of(_without(logged, "function") | function)
        case dict() if logged.get("type") in (None, "function", "custom"):
            names = ("input_schema", "parameters", "inputSchema")
            schema = _first(logged, *names)
            schema = decoded(schema.encode(), Json) if isinstance(schema, str) else schema
            rest = _without(logged, "type", "providerOptions", *names)
            return rest | {"input_schema": schema or {}} | _marker_in(logged)
        case dict():
            return logged
    raise Malformed("a tool is not an object")


def _marker_in(logged: Json) -> Json:
    match logged:
        case {"cache_control": dict(marker)} | {
            "providerOptions": {"anthropic": {"cacheControl": dict(marker)}}
        }:
            return {"cache_control": marker}
    return {}


def _first(fields: Json, *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
