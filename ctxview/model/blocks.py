"""Blocks: the units that the cache hashes, one for each tool, system block and content block."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec

from ctxview.model.values import Json

TOOL = "tool"
OPTIONS = "options"  # What a system message sets besides its content, such as the effort.
THINKING = frozenset({"thinking", "redacted_thinking"})
# The model reads these values as text, so the order of their keys is part of the prompt.
VERBATIM = frozenset({"input", "input_schema", "input_examples"})
_BILLING_OPENING = b'"text":"x-anthropic-billing-header:'
_WEB_TOOLS = ("web_search_", "web_fetch_")
_OFF_BY_DEFAULT = frozenset({"is_error", "defer_loading", "strict"})
_TAGGED = 200  # Characters at the end of a text.
# Cheap to take: blocks with the same id or key have the same tag, and few others do.
Tag = str | int


class Block(msgspec.Struct, frozen=True, eq=False, dict=True):
    """One block as it was sent, less its `cache_control`. Interned: equal spellings are one object."""

    kind: str
    json: bytes
    name: str = ""  # Of the tool that it defines or calls.
    call_id: str = ""  # Links a tool call to its result.
    deferred: bool = False
    loads: tuple[str, ...] = ()  # The tools that its `tool_reference`s bring in.
    empty: bool = False
    web_tool: bool = False
    has_image: bool = False
    cites: bool = False  # It turns citations on.
    tag: Tag = ""

    @classmethod
    def of(cls, kind: str, data: Json, json: bytes) -> Block:
        call_id = str(data.get("tool_use_id") or data.get("id") or "")
        return cls(
            kind,
            json,
            name=str(data.get("name") or data.get("mcp_server_name") or ""),
            call_id=call_id,
            deferred=kind == TOOL and _is_deferred(data),
            loads=tuple(_references(data)) if b'"tool_reference"' in json and kind != "tool_removal" else (),
            empty=kind in ("text", "compaction") and not (data.get("text") or data.get("content")),
            web_tool=kind == TOOL and str(data.get("type")).startswith(_WEB_TOOLS),
            has_image=b'"image"' in json and any(part.get("type") == "image" for part in _parts(data)),
            cites=kind != TOOL and b'"citations"' in json and any(map(_cites, _parts(data))),
            tag=call_id or text_tag(kind, data.get("text")),
        )

    @property
    def is_billing(self) -> bool:
        """The block that Claude Code opens its system prompt with."""
        return self.kind == "text" and _BILLING_OPENING in self.json[:80]

    @property
    def data(self) -> Json:
        """Decoded on each use, so that a recording's text is held once, as bytes."""
        data: Json = msgspec.json.decode(self.json)
        return data

    @cached_property
    def key(self) -> bytes:
        """Equal for blocks that the cache cannot tell apart."""
        return sha256(msgspec.json.encode(canonical(self.data))).digest()


def text_tag(kind: str, text: object) -> Tag:
    """For a block with no id."""
    return zlib.crc32(text[-_TAGGED:].encode(), len(text)) + 1 if isinstance(text, str) else kind


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def content_blocks(content: Any) -> list[Any]:
    """The blocks that a `content` value stands for: a string is short for one text block."""
    if isinstance(content, str):
        return [text_block(content)]
    return content if isinstance(content, list) else [content] if content else []


def significant(envelope: Json) -> Json:
    """The fields that say something: a null or a spelled-out default is the same as no field."""
    return {
        name: value
        for name, value in envelope.items()
        if value is not None
        and (name, value) != ("type", "custom")
        and (value or name not in _OFF_BY_DEFAULT)
    }


def canonical(value: Any) -> Any:
    """One spelling for all those that render to the same prompt."""
    if isinstance(value, list):
        return [canonical(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: item if name in VERBATIM else canonical(content_blocks(item) if name == "content" else item)
        for name, item in sorted(significant(value).items())
    }


def _is_deferred(tool: Json) -> bool:
    if tool.get("type") != "mcp_toolset":
        return bool(tool.get("defer_loading"))
    default, configs = tool.get("default_config"), tool.get("configs")
    overrides = configs.values() if isinstance(configs, dict) else ()
    some_loaded = any(
        isinstance(config, dict) and config.get("defer_loading") is False for config in overrides
    )
    return isinstance(default, dict) and bool(default.get("defer_loading")) and not some_loaded


def _parts(value: Any) -> Iterator[Json]:
    """A block, and the blocks inside it."""
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict):
        yield value
        yield from _parts(value.get("content") or value.get("source"))


def _cites(part: Json) -> bool:
    citations = part.get("citations")
    return isinstance(citations, dict) and bool(citations.get("enabled"))


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, dict):
        if value.get("type") == "tool_reference":
            yield str(value.get("tool_name") or value.get("name"))
        yield from _references([value.get(name) for name in ("content", "tool_references", "tool")])
