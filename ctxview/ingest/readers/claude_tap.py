"""Reads claude-tap's traces: JSON Lines, the compact bundle, and the plain JSON export."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from ctxview.ingest.documents import Document
from ctxview.ingest.http.body import stored_body
from ctxview.ingest.http.endpoints import Endpoint, endpoint_of
from ctxview.ingest.http.log import HttpLog, HttpMessage, headers_of
from ctxview.util.errors import Malformed
from ctxview.util.json import NULL, Fields, Json, items_of, parse, top_level
from ctxview.util.time import parse_time, shifted

_BUNDLE, _BLOB = "__claude_tap_compact_trace__", "__claude_tap_blob_ref__"
_EXPORTED = ("model", "tools", "system", "messages")


class _Message(msgspec.Struct):
    method: str = "POST"
    path: str = ""
    status: int | None = None
    headers: Any = None
    body: Raw = NULL
    sse_events: list[Json] | None = None
    usage: Json | None = None  # Only the plain export has this. Its response is the message itself.


class _Record(msgspec.Struct):
    timestamp: Any = None  # When the call ended.
    duration_ms: float | None = None
    request: _Message | None = None
    response: _Message | None = None


class _Blob(msgspec.Struct):
    payload: Raw


class _Bundle(msgspec.Struct):
    records: list[Raw]
    blobs: dict[str, _Blob] = {}


class TapReader(HttpLog):
    @staticmethod
    def recognises(fields: Fields) -> bool:
        if "turn" not in fields:
            return _BUNDLE in fields
        is_export = fields.keys() >= {"timestamp", "duration_ms", "messages", "response"}
        return is_export or ("request" in fields and "path" in top_level(fields["request"]))

    def take(self, document: Document) -> None:
        if _BUNDLE not in top_level(document.json):
            self._take_record({}, document)
            return
        bundle = parse(document.json, _Bundle)
        records = (top_level(each).get("record", each) for each in bundle.records)
        for record in document.parts(records, "record"):
            self.source.attempt(partial(self._take_record, bundle.blobs), record)

    def _take_record(self, blobs: Mapping[str, _Blob], document: Document) -> None:
        record = parse(document.json, _Record)
        request, response = record.request, record.response or _Message(status=0)
        if request is None:
            fields = top_level(document.json)
            body = msgspec.json.encode({name: fields[name] for name in _EXPORTED if name in fields})
            request = _Message(path="/v1/messages", body=Raw(body))
            response = _Message(status=200, body=fields["response"]) if response.usage else _Message(status=0)
        if self.wants(request.method, request.path):
            sent = _resolved(request.body, blobs) if blobs else stored_body(request.body)
            received = stored_body(response.body)
            # Prefer the events: the body that claude-tap builds from them lacks signatures and context edits.
            if response.sse_events and (not received or endpoint_of(request.path) == Endpoint("messages")):
                received = msgspec.json.encode([event.get("data") for event in response.sse_events])
            sides = (
                HttpMessage(headers_of(request.headers), sent),
                HttpMessage(headers_of(response.headers), received),
            )
            time = shifted(parse_time(record.timestamp), -(record.duration_ms or 0))
            self.add(document, request.path, *sides, response.status, time, None)


def _resolved(body: Raw, blobs: Mapping[str, _Blob]) -> bytes:
    """Fills in the blobs. A bundle stores the tools and each long message once, under their hashes."""

    def resolve(value: Raw) -> Raw:
        match parse(top_level(value).get(_BLOB, b"null"), object):
            case {"hash": str(name)} if name in blobs:
                return blobs[name].payload
            case None:
                return value
        raise Malformed("the request refers to a blob that is not in the bundle")

    fields: dict[str, object] = {name: resolve(value) for name, value in top_level(body).items()}
    if messages := items_of(top_level(body).get("messages")):
        fields["messages"] = list(map(resolve, messages))
    return msgspec.json.encode(fields)
