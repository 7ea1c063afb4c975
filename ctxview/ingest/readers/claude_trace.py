"""Reads the JSON Lines that claude-trace writes."""

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.ingest.documents import Document
from ctxview.ingest.http.body import stored_body
from ctxview.ingest.http.log import HttpLog, HttpMessage, headers_of
from ctxview.util.json import NULL, Fields, parse, top_level
from ctxview.util.time import parse_time


class _Message(msgspec.Struct):
    timestamp: Any = None
    method: str = "POST"
    url: str = ""
    status_code: int | None = None
    headers: Any = None
    body: Raw = NULL
    body_raw: str | None = None

    def side(self) -> HttpMessage:
        return HttpMessage(headers_of(self.headers), stored_body(self.body) or (self.body_raw or "").encode())


class _Pair(msgspec.Struct):
    request: _Message
    response: _Message | None = None  # None for a call that was still open when the program ended.


class ClaudeTraceReader(HttpLog):
    HAS_FINAL_CALLS = True

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "logged_at" in fields and "request" in fields and "url" in top_level(fields["request"])

    def take(self, document: Document) -> None:
        pair = parse(document.json, _Pair)
        request, response = pair.request, pair.response or _Message(status_code=0)
        if self.wants(request.method, request.url):
            times = parse_time(request.timestamp), parse_time(response.timestamp)
            self.add(document, request.url, request.side(), response.side(), response.status_code, *times)
