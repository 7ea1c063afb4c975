"""Reads HTTP Archives (HAR files), which browsers, mitmproxy, Charles and Polly.js write."""

from typing import Any

import msgspec

from ctxview.ingest.documents import Document
from ctxview.ingest.http.body import from_base64
from ctxview.ingest.http.log import HttpLog, HttpMessage, headers_of
from ctxview.util.json import Fields, Json, decoded, items_of, parse, top_level
from ctxview.util.time import parse_time, shifted

_BEFORE_FIRST_BYTE = ("blocked", "dns", "connect", "send", "wait")


class _Content(msgspec.Struct):
    text: str | None = None
    encoding: str | None = None

    def body(self) -> bytes:
        text = self.text or ""
        if self.encoding != "base64":
            return text.encode()
        chunks = decoded(text.encode(), list[str]) or [text]  # Polly.js stores a list of chunks.
        return b"".join(map(from_base64, chunks))


class _Request(msgspec.Struct, rename="camel"):
    url: str
    method: str = "POST"
    headers: Any = None
    post_data: _Content | None = None


class _Response(msgspec.Struct):
    status: int | None = None
    headers: Any = None
    content: _Content | None = None


class _Entry(msgspec.Struct, rename="camel"):
    request: _Request
    response: _Response | None = None
    started_date_time: Any = None
    timings: Json | None = None


class HarReader(HttpLog):
    HAS_FINAL_CALLS = True

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "log" in fields and "entries" in top_level(fields["log"])

    def take(self, document: Document) -> None:
        log = top_level(top_level(document.json).get("log", b"{}"))
        for entry in document.parts(items_of(log.get("entries")), "entry"):
            self.source.attempt(self._take_entry, entry)

    def _take_entry(self, document: Document) -> None:
        entry = parse(document.json, _Entry)
        request, response, timings = entry.request, entry.response or _Response(0), entry.timings or {}
        if self.wants(request.method, request.url):
            sent = HttpMessage(headers_of(request.headers), (request.post_data or _Content()).body())
            received = HttpMessage(headers_of(response.headers), (response.content or _Content()).body())
            time = parse_time(entry.started_date_time)
            phases = (timings.get(phase) for phase in _BEFORE_FIRST_BYTE)
            waited = sum(each for each in phases if isinstance(each, int | float) and each > 0)
            first_byte = shifted(time, waited) if waited else None
            self.add(document, request.url, sent, received, response.status, time, first_byte)
