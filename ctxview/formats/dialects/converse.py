"""Bedrock's Converse API."""

from __future__ import annotations

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ctxview.formats.dialects.translation import NULL, Placed, Translator, holding, placed, present
from ctxview.formats.json_text import Fields, items_of, top_level
from ctxview.model.blocks import text_block
from ctxview.model.errors import Malformed
from ctxview.model.interning import params_of
from ctxview.model.request import Dialect, Group, Request
from ctxview.model.usage import count_in
from ctxview.model.values import Json, Steps, compact, parse, path_of

OWN_FIELDS = ("modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields")
_BLOCKS = {"text", "image", "document", "toolUse", "toolResult", "cachePoint", "guardContent"}
_OBJECTS: Any = list[Json] | None
_INFERENCE = {"maxTokens": "max_tokens", "topP": "top_p", "stopSequences": "stop_sequences"}
_USAGE = {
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
    opening_ttl: str | None  # Of a cachePoint before its first block, which marks the part before it.


def fits(body: Fields) -> bool:
    """A block has no type: its only key says what it is."""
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
    counts = {ours: usage.get(theirs) for theirs, ours in _USAGE.items()}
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
        self, role: str, items: list[Json] | None, steps: Steps, translate: Callable[[Json, Steps], Placed]
    ) -> _Part:
        """A cachePoint becomes a marker on the block before it."""
        blocks: list[Placed] = []
        opening_ttl = None
        for index, item in enumerate(items or ()):
            if (point := item.get("cachePoint")) is None:
                blocks.append(translate(item, (*steps, index)))
                continue
            ttl = str(point.get("ttl") or "5m") if isinstance(point, dict) else "5m"
            if blocks:
                blocks[-1].block["cache_control"] = {"type": "ephemeral", "ttl": ttl}
            else:
                opening_ttl = ttl
        return _Part(self._group(role, blocks, steps), opening_ttl)


def _tool(item: Json, at: Steps) -> Placed:
    match item:
        case {"toolSpec": {"inputSchema": {"json": schema}} as spec}:
            rest = {name: value for name, value in spec.items() if name != "inputSchema"}
            return placed(rest | {"input_schema": schema}, (*at, "toolSpec"), input_schema="inputSchema.json")
        case {"systemTool": {"name": name}}:
            return placed({"type": name, "name": name}, (*at, "systemTool"))
    raise Malformed(f"{path_of(at)}: expected a toolSpec with inputSchema.json, or a cachePoint")


def _block(item: Any, at: Steps) -> Placed:
    match item:
        case {"text": str(text)}:
            return placed(text_block(text), at)
        case {"json": value}:
            return placed(text_block(compact(value)), at, text="json")
        case {"guardContent": {"text": {"text": str(text)}}}:
            return placed(text_block(text), (*at, "guardContent", "text"))
        case {"toolUse": dict(use)}:
            block = present(id=use.get("toolUseId"), name=use.get("name"), input=use.get("input"))
            return placed({"type": "tool_use"} | block, (*at, "toolUse"), id="toolUseId")
        case {"toolResult": {"content": list(content)} as result}:
            block = {"type": "tool_result", "tool_use_id": result.get("toolUseId")}
            block |= {"is_error": True} if result.get("status") == "error" else {}
            parts = [_block(each, ("content", index)) for index, each in enumerate(content)]
            return holding(block, (*at, "toolResult"), parts, tool_use_id="toolUseId", is_error="status")
        case {"reasoningContent": {"reasoningText": dict(said)}}:
            block = {"type": "thinking"} | present(thinking=said.get("text"), signature=said.get("signature"))
            return placed(block, (*at, "reasoningContent", "reasoningText"), thinking="text")
        case {"reasoningContent": {"redactedContent": data}}:
            block = {"type": "redacted_thinking", "data": data}
            return placed(block, (*at, "reasoningContent"), data="redactedContent")
        case {"image": {"source": {"bytes": str(data)}} as image}:
            source = {"type": "base64", "media_type": f"image/{image.get('format')}", "data": data}
            return placed({"type": "image", "source": source}, (*at, "image"), source__data="source.bytes")
        case {"document": {"source": {"bytes": str()} | {"text": str()}} as document}:
            return _document(document, (*at, "document"))
        case dict() if len(item) == 1:
            ((kind, value),) = item.items()
            return placed({"type": kind, "payload": value}, at, payload=kind)
    raise Malformed(f"{path_of(at)}: expected one key, such as text or toolUse")


def _document(document: Json, at: Steps) -> Placed:
    ((name, data),) = [each for each in document["source"].items() if each[0] in ("bytes", "text")][:1]
    source = {"type": "text", "media_type": "text/plain", "data": data}
    if name == "bytes":
        source = {"type": "base64", "media_type": "application/pdf", "data": data}
        with suppress(ValueError):  # Office formats, like a damaged PDF, have a size that is not known.
            if document.get("format") != "pdf":
                source = {"type": "text", "media_type": "text/plain", "data": base64.b64decode(data).decode()}
    about = present(
        title=document.get("name"), context=document.get("context"), citations=document.get("citations")
    )
    return placed(
        {"type": "document", "source": source} | about, at, source__data=f"source.{name}", title="name"
    )


def _params(body: Fields, config: Fields) -> tuple[Json, dict[str, str]]:
    """Under Anthropic's names, and the path of each that stands elsewhere."""
    params = params_of({name: raw for name, raw in body.items() if name not in ("modelId", "toolConfig")})
    paths = {"model": "modelId"}
    for holder in ("inferenceConfig", "additionalModelRequestFields"):
        inside = params.pop(holder, None)
        for name, value in inside.items() if isinstance(inside, dict) else ():
            ours = _INFERENCE.get(name) or name
            params[ours], paths[ours] = value, f"{holder}.{name}"
    if "outputConfig" in params:
        params["output_config"], paths["output_config"] = params.pop("outputConfig"), "outputConfig"
    match params_of({"choice": config.get("toolChoice", NULL)})["choice"]:
        case dict(choice) if len(choice) == 1:
            ((kind, named),) = choice.items()
            params["tool_choice"] = {"type": kind} | (named if isinstance(named, dict) else {})
            paths["tool_choice"] = "toolConfig.toolChoice"
    return params, paths
