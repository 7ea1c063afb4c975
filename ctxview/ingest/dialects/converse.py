"""Translates requests and usage from Bedrock's Converse API."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ctxview.claude.api.ttl import DEFAULT_TTL, marker_for
from ctxview.domain.blocks import text_block
from ctxview.domain.request import Dialect, Group, Request
from ctxview.domain.usage import count_in
from ctxview.ingest.dialects.translation import (
    TranslatedBlock,
    Translator,
    present,
    translated,
    translated_result,
)
from ctxview.ingest.interning import params_of
from ctxview.util.errors import Malformed
from ctxview.util.json import NULL, Fields, Json, Steps, compact, items_of, parse, path_of, top_level

OWN_FIELDS = ("modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields")
_BLOCKS = {"text", "image", "document", "toolUse", "toolResult", "cachePoint", "guardContent"}
_OBJECTS: Any = list[Json] | None
_INFERENCE = {"maxTokens": "max_tokens", "topP": "top_p", "stopSequences": "stop_sequences"}
USAGE_NAMES = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_input_tokens",
    "cacheWriteInputTokens": "cache_creation_input_tokens",
}


class _Message(msgspec.Struct):
    role: str
    content: list[Json]


class _Part(NamedTuple):
    group: Group
    opening_ttl: str | None  # The TTL of a cachePoint before the first block. It applies to the part before.


def fits(body: Fields) -> bool:
    """Returns whether the body looks like Converse, where a block has one key and no `type`."""
    first = next(iter(items_of(body.get("messages"))), NULL)
    blocks = map(top_level, items_of(top_level(first).get("content")))
    return any(len(block) == 1 and block.keys() <= _BLOCKS for block in blocks)


def usage_of(usage: Json) -> Json | None:
    if "inputTokens" not in usage:
        return None
    details = usage.get("cacheDetails")
    by_ttl = {
        f"ephemeral_{each.get('ttl')}_input_tokens": count_in(each, "inputTokens")
        for each in (details if isinstance(details, list) else ())
        if isinstance(each, dict)
    }
    counts = {ours: usage.get(theirs) for theirs, ours in USAGE_NAMES.items()}
    return counts | {"cache_creation": by_ttl or None, "translated": True}


class Converse(Translator):
    def request(self, body: Fields) -> Request:
        config = top_level(body.get("toolConfig", NULL))
        messages = enumerate(parse(body["messages"], list[Raw], "messages"))
        parts: list[_Part] = [
            self._once(self._tools, config.get("tools", NULL), ("toolConfig", "tools")),
            self._once(self._system, body.get("system", NULL), ("system",)),
            *(self._once(self._message, raw, ("messages", index)) for index, raw in messages),
        ]
        groups = [part.group for part in parts]
        for index, part in enumerate(parts):
            before = (n for n in reversed(range(index)) if groups[n].blocks)
            if part.opening_ttl and (at := next(before, None)) is not None:
                markers = dict(groups[at].markers) | {len(groups[at].blocks) - 1: part.opening_ttl}
                groups[at] = self._interner.marked(groups[at], tuple(markers.items()))
        params, paths = _params(body, config)
        model = parse(body.get("modelId", b'""'), str, "modelId")
        return self._request(model, params, groups, Dialect("converse", paths))

    def _tools(self, raw: Raw, steps: Steps) -> _Part:
        return self._part("tools", parse(raw, _OBJECTS, path_of(steps)), steps, _tool)

    def _system(self, raw: Raw, steps: Steps) -> _Part:
        return self._part("system", parse(raw, _OBJECTS, "system"), steps, _block)

    def _message(self, raw: Raw, steps: Steps) -> _Part:
        message = parse(raw, _Message, path_of(steps))
        if message.role not in ("user", "assistant", "system"):
            raise Malformed(f"{path_of(steps)}.role: expected user, assistant or system")
        return self._part(message.role, message.content, (*steps, "content"), _block)

    def _part(
        self,
        role: str,
        items: list[Json] | None,
        steps: Steps,
        translate: Callable[[Json, Steps], TranslatedBlock],
    ) -> _Part:
        """Translates a list of blocks. A cachePoint becomes a marker on the block before it."""
        blocks: list[TranslatedBlock] = []
        opening_ttl = None
        for index, item in enumerate(items or ()):
            if (point := item.get("cachePoint")) is None:
                blocks.append(translate(item, (*steps, index)))
                continue
            if blocks:
                blocks[-1].block.update(marker_for(cache_point_ttl(point)))
            else:
                opening_ttl = cache_point_ttl(point)
        return _Part(self._group(role, blocks, steps), opening_ttl)


def cache_point_ttl(point: object) -> str:
    return str(point.get("ttl") or DEFAULT_TTL) if isinstance(point, dict) else DEFAULT_TTL


def _tool(item: Json, at: Steps) -> TranslatedBlock:
    match item:
        case {"toolSpec": {"inputSchema": {"json": schema}} as spec}:
            rest = {name: value for name, value in spec.items() if name != "inputSchema"}
            return translated(
                rest | {"input_schema": schema}, (*at, "toolSpec"), input_schema="inputSchema.json"
            )
        case {"systemTool": {"name": name}}:
            return translated({"type": name, "name": name}, (*at, "systemTool"))
    raise Malformed(f"{path_of(at)}: expected a toolSpec with inputSchema.json, or a cachePoint")


def _block(item: Any, at: Steps) -> TranslatedBlock:
    match item:
        case {"text": str(text)}:
            return translated(text_block(text), at)
        case {"json": value}:
            return translated(text_block(compact(value)), at, text="json")
        case {"guardContent": {"text": {"text": str(text)}}}:
            return translated(text_block(text), (*at, "guardContent", "text"))
        case {"toolUse": dict(use)}:
            block = present(id=use.get("toolUseId"), name=use.get("name"), input=use.get("input"))
            return translated({"type": "tool_use"} | block, (*at, "toolUse"), id="toolUseId")
        case {"toolResult": {"content": list(content)} as result}:
            block = {"type": "tool_result", "tool_use_id": result.get("toolUseId")}
            block |= {"is_error": True} if result.get("status") == "error" else {}
            parts = []
            for index, each in enumerate(content):
                if isinstance(each, dict) and "cachePoint" in each:  # Some gateways put it inside the result.
                    block |= marker_for(cache_point_ttl(each["cachePoint"]))
                else:
                    parts.append(_block(each, ("content", index)))
            return translated_result(
                block, (*at, "toolResult"), parts, tool_use_id="toolUseId", is_error="status"
            )
        case {"reasoningContent": {"reasoningText": dict(part)}}:
            block = {"type": "thinking"} | present(thinking=part.get("text"), signature=part.get("signature"))
            return translated(block, (*at, "reasoningContent", "reasoningText"), thinking="text")
        case {"reasoningContent": {"redactedContent": data}}:
            block = {"type": "redacted_thinking", "data": data}
            return translated(block, (*at, "reasoningContent"), data="redactedContent")
        case {"toolAddition": {"tool": dict(tool)}}:
            return _tool_change("tool_addition", tool, (*at, "toolAddition"))
        case {"toolRemoval": {"tool": dict(tool)}}:
            return _tool_change("tool_removal", tool, (*at, "toolRemoval"))
        case {"image": {"source": {"bytes": str(data)}} as image}:
            source = {"type": "base64", "media_type": f"image/{image.get('format')}", "data": data}
            return translated(
                {"type": "image", "source": source}, (*at, "image"), source__data="source.bytes"
            )
        case {"document": {"source": {"bytes": str()} | {"text": str()}} as document}:
            return _document(document, (*at, "document"))
        case dict() if len(item) == 1:
            ((kind, value),) = item.items()
            return translated({"type": kind, "payload": value}, at, payload=kind)
    raise Malformed(f"{path_of(at)}: expected one key, such as text or toolUse")


def _tool_change(kind: str, tool: Json, at: Steps) -> TranslatedBlock:
    reference = {"type": "mcp_tool_reference" if tool.get("serverName") else "tool_reference"}
    reference |= present(name=tool.get("name"), server_name=tool.get("serverName"))
    return translated({"type": kind, "tool": reference}, at, tool__server_name="tool.serverName")


def _document(document: Json, at: Steps) -> TranslatedBlock:
    ((name, data),) = [each for each in document["source"].items() if each[0] in ("bytes", "text")][:1]
    source = {"type": "text", "media_type": "text/plain", "data": data}
    if name == "bytes":
        source = {"type": "base64", "media_type": "application/pdf", "data": data}
        with suppress(ValueError):  # An Office file is treated like a damaged PDF: its size is unknown.
            if document.get("format") != "pdf":
                source = {"type": "text", "media_type": "text/plain", "data": base64.b64decode(data).decode()}
    about = present(
        title=document.get("name"), context=document.get("context"), citations=document.get("citations")
    )
    return translated(
        {"type": "document", "source": source} | about, at, source__data=f"source.{name}", title="name"
    )


def _params(body: Fields, config: Fields) -> tuple[Json, dict[str, str]]:
    """Returns the parameters under Anthropic's names, and the original path of each one that moved."""
    params = params_of({name: raw for name, raw in body.items() if name not in ("modelId", "toolConfig")})
    paths = {"model": "modelId"}
    for holder in ("inferenceConfig", "additionalModelRequestFields"):
        inside = params.pop(holder, None)
        for name, value in inside.items() if isinstance(inside, dict) else ():
            ours = _INFERENCE.get(name) or name
            params[ours], paths[ours] = value, f"{holder}.{name}"
    if isinstance(output := params.pop("outputConfig", None), dict):
        additional = params.get("output_config")
        params["output_config"] = (additional if isinstance(additional, dict) else {}) | output
        if paths.setdefault("output_config", "outputConfig") != "outputConfig":
            paths |= {f"output_config.{name}": "outputConfig" for name in output}
    match params_of({"choice": config.get("toolChoice", NULL)})["choice"]:
        case dict(choice) if len(choice) == 1:
            ((kind, named),) = choice.items()
            params["tool_choice"] = {"type": kind} | (named if isinstance(named, dict) else {})
            paths["tool_choice"] = "toolConfig.toolChoice"
    return params, paths
