"""What the model reads in a block: its texts, images and documents, each with its place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ctxview.model.blocks import OPTIONS, TOOL, Block
from ctxview.model.values import Json, Steps, compact

Medium = Literal["text", "image", "pdf", "hidden"]


class Field(NamedTuple):
    """`text` is base64 for an image or a PDF. For a hidden field it says why the size is unknown."""

    steps: Steps
    text: str
    medium: Medium = "text"


def fields_of(block: Block) -> list[Field]:
    if block.kind == OPTIONS:
        return []
    return list(_tool(block.data) if block.kind == TOOL else _content(block.data, ()))


def text_of(block: Block) -> str:
    return "\n".join(field.text for field in fields_of(block) if field.medium == "text")


def _text(data: Json, name: str, at: Steps = ()) -> Iterator[Field]:
    value = data.get(name)
    if value is not None and value != "":
        yield Field((*at, name), value if isinstance(value, str) else compact(value))


def _tool(tool: Json) -> Iterator[Field]:
    if "input_schema" not in tool and tool.get("type") not in (None, "custom"):
        yield Field((), f"the server supplies the definition of {tool['type']}", "hidden")
        return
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
        yield Field(
            at, f"the request only links to it: {source.get('url') or source.get('file_id')}", "hidden"
        )
    else:
        yield from _text(source, "data", at)
        yield from _content(source.get("content"), (*at, "content"))
