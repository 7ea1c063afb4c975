"""Blocks, the units that the cache hashes, and the texts, images and documents inside them."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

from ctxview.util.json import Json, Steps, as_text, compact, encode

TOOL = "tool"
OPTIONS = "options"  # The kind of block for what a system message sets besides content, such as the effort.
THINKING = frozenset({"thinking", "redacted_thinking"})
# The model reads these values as text, so the order of their keys is part of the prompt.
VERBATIM = frozenset({"input", "input_schema", "input_examples"})
_BILLING_OPENING = b'"text":"x-anthropic-billing-header:'
# A placeholder for the tools that a trace leaves out. It gets the reported tokens that no other block has.
UNLISTED_TOOLS = {"type": "unlisted", "name": "Not in this file"}
_WEB_TOOLS = ("web_search_", "web_fetch_")
_OFF_BY_DEFAULT = frozenset({"is_error", "defer_loading", "strict"})
_COMMON_KINDS = frozenset({"text", "thinking", "tool_use", "tool_result"})
_NESTING_FIELDS = frozenset({"source", "citations", "tool_references", "tool"})  # `content` may nest too.
_TEXT_OPENING = b'{"type":"text","text":"'
# The order of the fields in a normal form. The blocks below are usually sent in that order, so their JSON
# is their normal form already.
_FIELD_ORDER = ("tool_use_id", "type", "id", "name", "input", "text", "thinking", "signature", "content")
_RANKS = {name: rank for rank, name in enumerate(_FIELD_ORDER)}
_PLAIN_BLOCKS = {  # The names of the fields, and then the types of their values.
    "thinking": ("type", "thinking", "signature", str, str, str),
    "tool_use": ("type", "id", "name", "input", str, str, str, dict),
    "tool_result": ("tool_use_id", "type", "content", str, str, str),
}
_as_key = struct.Struct("q").pack  # Turns a hash into 8 bytes.
_TAG_LENGTH = 200  # The tag of a text is computed from its length and this many of its last characters.
# A cheap fingerprint. Blocks with the same id or key have the same tag, and few other blocks do.
Tag = str | int
Medium = Literal["text", "image", "pdf", "hidden"]


class Block(msgspec.Struct, frozen=True, eq=False, gc=False, array_like=True):
    """One block as it was sent, without its `cache_control`. Blocks with identical JSON share one object."""

    kind: str
    json: bytes
    key: bytes  # A hash that is equal for blocks that the cache treats as the same. It differs between runs.
    tag: Tag
    empty: bool
    name: str = ""  # The name of the tool that the block defines or calls.
    call_id: str = ""  # The id that links a tool call to its result.
    deferred: bool = False
    loads: tuple[str, ...] = ()  # The names of the tools that the block's `tool_reference`s load.
    web_tool: bool = False
    has_image: bool = False
    cites: bool = False  # Whether the block turns citations on.

    @classmethod
    def of(cls, kind: str, data: Json, json: bytes) -> Block:
        if kind == "text" and len(data) == 2 and json.startswith(_TEXT_OPENING):  # It is in its normal form.
            text = data["text"]
            return cls(kind, json, _as_key(hash(json)), text_tag(kind, text), not text)
        call_id = _call_id(data)
        tag = call_id or tag_of(kind, data)
        if (*data, *map(type, data.values())) == _PLAIN_BLOCKS.get(kind):
            return cls(kind, json, _as_key(hash(json)), tag, False, data.get("name", ""), call_id)
        key = _as_key(hash(encode(_normal_object(data))))
        name = str(data.get("name") or data.get("mcp_server_name") or "")
        empty = kind in ("text", "compaction") and not (data.get("text") or data.get("content"))
        if (
            kind in _COMMON_KINDS
            and _NESTING_FIELDS.isdisjoint(data)
            and isinstance(data.get("content", ""), str)
        ):
            return cls(kind, json, key, tag, empty, name, call_id)
        parts = list(_parts(data))
        return cls(
            kind,
            json,
            key,
            tag,
            empty,
            name,
            call_id,
            deferred=kind == TOOL and _is_deferred(data),
            loads=tuple(_references(data)) if kind != "tool_removal" else (),
            web_tool=kind == TOOL and str(data.get("type")).startswith(_WEB_TOOLS),
            has_image=any(part.get("type") == "image" for part in parts),
            cites=kind != TOOL and any(map(_cites, parts)),
        )

    @property
    def is_billing(self) -> bool:
        """Returns whether this is the billing header that starts Claude Code's system prompt."""
        return self.kind == "text" and self.json.find(_BILLING_OPENING, 0, 80) >= 0

    @property
    def data(self) -> Json:
        """Decodes the block on each use, so that a recording's text stays in memory only once, as bytes."""
        data: Json = msgspec.json.decode(self.json)
        return data


def _call_id(data: Json) -> str:
    return str(data.get("tool_use_id") or data.get("id") or "")


def tag_of(kind: str, data: Json) -> Tag:
    return _call_id(data) or text_tag(kind, data.get("text"))


def text_tag(kind: str, text: object) -> Tag:
    """Returns the tag of a block that has no id."""
    return zlib.crc32(text[-_TAG_LENGTH:].encode(), len(text)) + 1 if isinstance(text, str) else kind


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def content_blocks(content: Any) -> list[Any]:
    """Returns the blocks of a `content` value. A string is shorthand for one text block."""
    if isinstance(content, str):
        return [text_block(content)]
    return content if isinstance(content, list) else [content] if content else []


def significant(fields: Json) -> Json:
    """Returns the fields that matter. A null or an explicit default is the same as a missing field."""
    return {name: value for name, value in fields.items() if _is_significant(name, value)}


def _is_significant(name: str, value: object) -> bool:
    if value:
        return name != "type" or value != "custom"
    return value is not None and name not in _OFF_BY_DEFAULT


def _normal(value: Any) -> Any:
    """Returns a normal form that is equal for all values that render to the same prompt."""
    if isinstance(value, list):
        return [_normal(item) for item in value]
    return _normal_object(value) if isinstance(value, dict) else value


def _normal_object(fields: Json) -> Json:
    normal = {}
    for name in sorted(fields, key=lambda name: (_RANKS.get(name, len(_RANKS)), name)):
        value = fields[name]
        if not _is_significant(name, value):
            continue
        if isinstance(value, str) or name in VERBATIM:
            normal[name] = value
        else:
            normal[name] = _normal_content(value) if name == "content" else _normal(value)
    return normal


def _normal_content(content: object) -> Any:
    """A single text block becomes its shorthand, which is a string."""
    match blocks := _normal(content_blocks(content)):
        case [{"type": "text", "text": str(text), **rest}] if not rest:
            return text
    return blocks


def _is_deferred(tool: Json) -> bool:
    if tool.get("type") != "mcp_toolset":
        return bool(tool.get("defer_loading"))
    default, configs = tool.get("default_config"), tool.get("configs")
    overrides = configs.values() if isinstance(configs, dict) else ()
    some_loaded = any(isinstance(each, dict) and each.get("defer_loading") is False for each in overrides)
    return isinstance(default, dict) and bool(default.get("defer_loading")) and not some_loaded


def _parts(value: Any) -> Iterator[Json]:
    """Yields a block and all the blocks inside it."""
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


class Field(NamedTuple):
    """One piece of a block's content: a text, an image, a PDF, or something that the request hides."""

    steps: Steps
    text: str  # Base64 for an image or a PDF. For a hidden field, the reason why its size is unknown.
    medium: Medium = "text"


@lru_cache(maxsize=32)  # A block is often counted, split and named in quick succession.
def fields_of(block: Block) -> tuple[Field, ...]:
    if block.kind == OPTIONS:
        return ()
    return tuple(_tool(block.data) if block.kind == TOOL else _content(block.data, ()))


@lru_cache(maxsize=32)
def arguments_of(call: Block) -> Mapping[str, Any]:
    arguments = call.data.get("input")
    return arguments if isinstance(arguments, dict) else {}


def text_of(block: Block) -> str:
    return "\n".join([field.text for field in fields_of(block) if field.medium == "text"])


def _text(data: Json, name: str, at: Steps = ()) -> Iterator[Field]:
    value = data.get(name)
    if value is not None and value != "":
        yield Field((*at, name), as_text(value))


def _tool(tool: Json) -> Iterator[Field]:
    if tool == UNLISTED_TOOLS:
        yield Field((), "the log does not list the tools", "hidden")
    elif "input_schema" not in tool and tool.get("type") not in (None, "custom"):
        yield Field((), f"the server supplies the definition of {tool['type']}", "hidden")
    else:
        for name in ("name", "description", "input_schema", "input_examples"):
            yield from _text(tool, name)


def _content(data: Any, at: Steps) -> Iterator[Field]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _content(item, (*at, index))
    elif isinstance(data, dict):
        yield from _block(data, at)
    elif data:
        yield Field(at, str(data))


def _block(data: Json, at: Steps) -> Iterator[Field]:
    kind = str(data.get("type"))
    if kind == "text":
        yield from _text(data, "text", at)
    elif kind == "thinking" and data.get("thinking"):
        yield from _text(data, "thinking", at)
    elif kind in ("thinking", "redacted_thinking") or "encrypted_content" in data:
        yield Field(at, "the API returned this block encrypted", "hidden")
    elif kind.endswith("tool_use"):
        yield from _text(data, "name", at)
        yield from _text(data, "input", at)
    elif kind in ("image", "document", "search_result") or "content" in data:
        for name in ("title", "context", "stdout", "stderr"):
            yield from _text(data, name, at)
        yield from _source(kind, data.get("source"), (*at, "source"))
        yield from _content(data.get("content"), (*at, "content"))
    elif kind not in ("tool_reference", "tool_result"):
        yield Field(at, compact({name: value for name, value in data.items() if name != "type"}))


def _source(kind: str, source: Any, at: Steps) -> Iterator[Field]:
    if not isinstance(source, dict):
        yield from _content(source, at)
    elif source.get("type") == "base64":
        yield Field((*at, "data"), str(source.get("data")), "image" if kind == "image" else "pdf")
    elif source.get("type") in ("url", "file"):
        link = source.get("url") or source.get("file_id")
        yield Field(at, f"the request contains only a link: {link}", "hidden")
    else:
        yield from _text(source, "data", at)
        yield from _content(source.get("content"), (*at, "content"))
