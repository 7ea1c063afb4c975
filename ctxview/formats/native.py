"""ctxview's own recording, and bare request bodies: one a line, in an array, or under one key."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from ctxview.formats.documents import Document, Source
from ctxview.formats.times import parse_time
from ctxview.model.calls import Call, Spelling
from ctxview.model.errors import Malformed
from ctxview.model.interning import Interner
from ctxview.model.request import Request
from ctxview.model.usage import Response, Usage
from ctxview.model.values import Json, parse

_CLAUDE_CODE_OPENINGS = (b"You are Claude Code, ", b"You are a Claude agent, built on ")

_LAYOUT = re.compile(rb'\s*[{\[](\s*)(?:"[^"]*"(\s*:\s*))?')
_ESCAPE_OUTSIDE_ASCII = re.compile(rb"\\u(?<!\\\\u)(?!00[0-7])")


class _Line(msgspec.Struct):
    request: dict[str, Raw] | None = None
    time: Any = None
    first_byte: Any = None
    usage: Usage | None = None
    headers: Json | None = None
    response: Response | None = None


def top_level(document: bytes | Raw) -> dict[str, Raw]:
    """An object's fields, unparsed. Empty for any other value."""
    try:
        return msgspec.json.decode(document, type=dict[str, Raw])
    except msgspec.ValidationError:
        return {}


def _is_call(fields: Mapping[str, Raw]) -> bool:
    return "messages" in (top_level(fields["request"]) if "request" in fields else fields)


def _listed_calls(document: bytes) -> list[Raw]:
    """The items of an array of calls, whether it is the document itself or one of its fields."""
    for value in top_level(document).values() or [Raw(document)]:
        try:
            items = msgspec.json.decode(value, type=list[Raw])
        except msgspec.ValidationError:
            continue
        if any(_is_call(top_level(item)) for item in items):
            return items
    return []


def _from_claude_code(request: Request, headers: Mapping[str, str]) -> bool:
    first = request.system.blocks[0].json[:80] if request.system.blocks else b""
    return (
        request.has_billing_block
        or "x-claude-code-session-id" in headers
        or any(opening in first for opening in _CLAUDE_CODE_OPENINGS)
    )


def _spelling(json: bytes) -> Spelling:
    layout = _LAYOUT.match(json)
    escaped = True if _ESCAPE_OUTSIDE_ASCII.search(json) else None if json.isascii() else False
    return Spelling(b"".join(layout.groups(b"")) if layout else b"", escaped)


class NativeReader:
    def __init__(self, interner: Interner) -> None:
        self._interner = interner

    def recognises(self, document: Document) -> bool:
        return _is_call(top_level(document.json)) or bool(_listed_calls(document.json))

    def companions(self, path: Path, calls: list[Call]) -> Iterable[Path]:
        return ()

    def read(self, source: Source, documents: Iterable[Document]) -> Iterator[Call]:
        for number, document in enumerate(documents):
            calls = source.attempt(partial(self._calls, source), document) or []
            if len(calls) == 1 and not number:
                calls = [replace(calls[0], spelling=_spelling(document.json))]
            yield from calls

    def _calls(self, source: Source, document: Document) -> list[Call]:
        try:
            return [self._call(source, document)]
        except Malformed:
            items = _listed_calls(document.json)
            if not items:
                raise
        calls = (
            source.attempt(
                partial(self._call, source), Document(document.line, bytes(item)), f"item {number}: "
            )
            for number, item in enumerate(items, 1)
        )
        return [call for call in calls if call]

    def _call(self, source: Source, document: Document) -> Call:
        line = parse(document.json, _Line)
        request = self._interner.request(top_level(document.json) if line.request is None else line.request)
        headers = {name.lower(): str(value) for name, value in (line.headers or {}).items()}
        response = line.response or Response()
        usage = line.usage or response.usage

        def moment(written: Any) -> datetime | None:
            time = parse_time(written)
            if time is None and written is not None:
                source.skip(
                    document.line, f"the time {written!r} is not ISO 8601; the call is kept without it"
                )
            return time

        return Call(
            request,
            session=headers.get("x-claude-code-session-id", source.name),
            time=moment(line.time),
            usage=usage if usage and usage.input_tokens is not None else None,
            reply_id=response.id or "",
            agent=headers.get("x-claude-code-agent-id", ""),
            betas=headers.get("anthropic-beta", ""),
            claude_code=_from_claude_code(request, headers),
            first_byte=moment(line.first_byte),
            workspace=headers.get("anthropic-workspace-id", ""),
            served_by=response.model if isinstance(response.model, str) else "",
            after_compaction="x-claude-code-context-compacted" in headers,
            applied_edits=response.applied_edits,
            miss_reason=response.miss_reason,
            failure=response.failure,
        )
