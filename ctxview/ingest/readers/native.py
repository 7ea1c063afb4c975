"""Reads ctxview's own recordings, and bare request bodies: one per line, in an array, or under one key."""

import os
import re
from datetime import datetime
from typing import Any, get_args

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ctxview.domain.calls import Call, JsonStyle
from ctxview.domain.request import Platform
from ctxview.ingest.documents import Document
from ctxview.ingest.http.endpoints import UNKNOWN_ENDPOINT, Endpoint
from ctxview.ingest.http.exchange import Exchange, tags_of
from ctxview.ingest.http.response import response_of
from ctxview.ingest.readers.base import Reader
from ctxview.util.errors import Malformed
from ctxview.util.format import first_few
from ctxview.util.json import Fields, Json, as_text, items_of, parse, plain_name, top_level
from ctxview.util.time import parse_time

_PLATFORMS: dict[str, Platform] = {name: name for name in get_args(Platform)}
_LAYOUT = re.compile(rb'\s*[{\[](\s*)(?:"[^"]*"(\s*:\s*))?')
_ESCAPE_OUTSIDE_ASCII = re.compile(rb"\\u(?<!\\\\u)(?!00[0-7])")
_SENTINEL = b'["%s",' % os.urandom(16).hex().encode()  # It is random, so no file contains it by chance.
# No request has these fields. They are written as `plain_name` gives them.
_LOG_FIELDS = {
    *("time", "timestamp", "ts", "starttime", "endtime", "createdat"),
    *("latency", "latencyms", "duration", "durationms", "responsetime"),
    *("level", "status", "statuscode", "traceid", "spanid", "requestid", "runid"),
    *("response", "output", "completion", "choices", "usage", "cost", "responsecost"),
    *("prompttokens", "inputtokens", "outputtokens", "totaltokens"),
    *("modelparameters", "parameters", "params", "kwargs"),
}
_OWN_FIELDS = {"time", "response", "usage"}  # ctxview reads these beside a bare body too.


class _Line(msgspec.Struct, gc=False):
    request: Fields | None = None
    time: Any = None
    timestamp: Any = None
    first_byte: Any = None
    model: Any = None
    usage: Json | None = None
    headers: Json | None = None
    response: Json | None = None
    tags: Any = None
    conversation: Any = None
    user: Any = None
    platform: Any = None


def _is_call(fields: Fields) -> bool:
    return "messages" in (top_level(fields["request"]) if "request" in fields else fields)


def _listed_calls(fields: Fields) -> list[Raw]:
    lists = map(items_of, fields.values())
    return next((items for items in lists if any(_is_call(top_level(item)) for item in items)), [])


def _json_style(json: bytes) -> JsonStyle:
    layout = _LAYOUT.match(json)
    escaped = True if _ESCAPE_OUTSIDE_ASCII.search(json) else None if json.isascii() else False
    return JsonStyle(b"".join(layout.groups(b"")) if layout else b"", escaped)


def _body_of(fields: Fields) -> Fields:
    """Returns the body in a line that has no `request`. A log record may keep parts of it in other fields."""
    logged = [name for name in fields if plain_name(name) in _LOG_FIELDS]
    if len(logged) < 2 or set(logged) <= _OWN_FIELDS:
        return fields
    if "max_tokens" not in fields:  # The API requires it, so a record with the whole request has it.
        raise Malformed(
            f"this is a log record in an unknown format, not a request: it has {first_few(logged, 3)} beside "
            '"messages"; put the whole request body under "request"'
        )
    return {name: value for name, value in fields.items() if name not in logged}


class NativeReader(Reader):
    HAS_FINAL_CALLS = True
    notes_json_style = True  # Only the first call of a file gets it.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return _is_call(fields) or bool(_listed_calls(fields))

    def take(self, document: Document) -> None:
        try:
            self._take_call(document)
        except Malformed:
            items = _listed_calls(top_level(document.json))
            if not items:
                raise
            for item in document.parts(items):
                self.source.attempt(self._take_call, item)

    def _take_call(self, document: Document) -> None:
        call = self.call_in(document)
        if self.notes_json_style:
            call, self.notes_json_style = replace(call, json_style=_json_style(document.json)), False
        self.found.append(call)

    def call_in(self, document: Document) -> Call:
        return self.exchange_in(document).call(self.state.requests, self.source.here)

    def _parse_new_part(self, json: bytes) -> _Line | None:
        """Parses a line with a sentinel in place of its resent messages, which are known to be valid."""
        start = json.find(b"[", json.find(b'"messages"') + 1)
        if not (known := self.state.interner.resent_at(json, start)):
            return None
        line = parse(b"".join((json[:start], _SENTINEL, json[start + known :])), _Line)
        rest = bytes(line.request.get("messages", b"")) if line.request else b""
        if not (line.request and rest.startswith(_SENTINEL)):
            return None
        line.request["messages"] = Raw(memoryview(json)[start : start + known + len(rest) - len(_SENTINEL)])
        return line

    def exchange_in(self, document: Document) -> Exchange:
        line = self._parse_new_part(document.json) if self.state.interner.has_long_histories else None
        line = line or parse(document.json, _Line)
        time = line.timestamp if line.time is None else line.time
        model = line.model if isinstance(line.model, str) else ""
        return Exchange(
            _body_of(top_level(document.json)) if line.request is None else line.request,
            response_of(line.response or {}, line.usage, "" if line.usage else "response"),
            {name.lower(): str(value) for name, value in line.headers.items()} if line.headers else {},
            None if time is None else self._moment(time, document),
            None if line.first_byte is None else self._moment(line.first_byte, document),
            Endpoint(None, model, _PLATFORMS.get(str(line.platform)))
            if model or line.platform
            else UNKNOWN_ENDPOINT,
            tags_of(line.tags) if line.tags else (),
            "" if line.conversation is None else as_text(line.conversation),
            "" if line.user is None else as_text(line.user),
        )

    def _moment(self, written: object, document: Document) -> datetime | None:
        time = parse_time(written)
        if time is None:
            problem = f"the time {written!r:.60} is not ISO 8601; the call is kept without it"
            self.source.skip(document.line, problem, is_unreadable=False)
        return time
