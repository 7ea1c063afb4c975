"""The text of a piece: where it stands in its block, and how to change it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ctxview.learn.draft import Piece
from ctxview.model.values import Steps

_NOT_PROSE = frozenset({"type", "id", "tool_use_id", "name", "signature", "media_type", "encrypted_content"})


class Writing(NamedTuple):
    steps: Steps
    text: str


def writing_in(piece: Piece) -> Writing | None:
    """Of its first block: the text, a tool's description, or else the longest string that is prose."""
    block = piece.parts[0].block
    for name in ("text", "description"):
        if isinstance(block.get(name), str):
            return Writing((name,), block[name])
    return max(_strings(block, ()), key=lambda found: len(found.text), default=None)


def text_in(piece: Piece) -> str:
    writing = writing_in(piece)
    return writing.text if writing else ""


def rewritten(piece: Piece, writing: Writing) -> Piece:
    first, *others = piece.parts
    return replace(piece, parts=(first._replace(block=_with(first.block, *writing)), *others))


def _strings(value: Any, steps: Steps) -> Iterator[Writing]:
    if isinstance(value, str):
        yield Writing(steps, value)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, (*steps, index))
    elif isinstance(value, dict) and value.get("type") not in ("base64", "redacted_thinking"):
        for name, item in value.items():
            if name not in _NOT_PROSE:
                yield from _strings(item, (*steps, name))


def _with(value: Any, steps: Steps, text: str) -> Any:
    if not steps:
        return text
    copy = value.copy()
    copy[steps[0]] = _with(value[steps[0]], steps[1:], text)
    return copy
