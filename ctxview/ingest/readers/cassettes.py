"""Reads the YAML or JSON cassettes of VCR and similar tools for Python, Ruby, R, Go, Rust and JavaScript."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from ctxview.ingest.documents import Document
from ctxview.ingest.http.body import from_base64, stored_body
from ctxview.ingest.http.log import HttpLog, HttpMessage, headers_of
from ctxview.util.errors import Malformed
from ctxview.util.json import NULL, Fields, items_of, parse, top_level
from ctxview.util.time import parse_http_date, parse_time

_LISTS = ("interactions", "http_interactions", "entries")


class _Message(msgspec.Struct):
    """A request or a response. Each tool has its own names for the fields."""

    method: str | None = None
    uri: str | None = None
    url: str | None = None
    path: str | None = None
    status: Any = None
    status_code: Any = None
    code: Any = None
    headers: Any = None
    header: Any = None
    body: Raw = NULL
    parsed_body: Raw = NULL
    content: Raw = NULL
    body_base64: str | None = None

    @property
    def address(self) -> str:
        return self.uri or self.url or self.path or ""

    @property
    def outcome(self) -> int | None:
        status = self.status_code or self.code or self.status
        status = status.get("code") or status.get("status_code") if isinstance(status, dict) else status
        found = re.match(r"[0-9]{3}", str(status))
        return int(found[0]) if found else None

    def side(self) -> HttpMessage:
        bodies = map(stored_body, (self.parsed_body, self.body, self.content))
        body = next(filter(None, bodies), None) or from_base64(self.body_base64 or "")
        return HttpMessage(headers_of(self.headers or self.header), body)


class _Interaction(msgspec.Struct):
    request: _Message | None = None
    when: _Message | None = None
    response: _Message | None = None
    then: _Message | None = None
    recorded_at: Any = None
    recordedAt: Any = None


def _is_interaction(fields: Fields) -> bool:
    request = top_level(fields.get("request") or fields.get("when") or NULL)
    return "messages" not in request and not request.keys().isdisjoint(("uri", "url", "path"))


def _listed(fields: Fields) -> list[Raw]:
    return next(filter(None, (items_of(fields.get(name)) for name in _LISTS)), [])


class CassetteReader(HttpLog):
    @staticmethod
    def recognises(fields: Fields) -> bool:
        return _is_interaction(fields) or any(_is_interaction(top_level(item)) for item in _listed(fields))

    def take(self, document: Document) -> None:
        listed = _listed(top_level(document.json))
        for interaction in document.parts(listed, "interaction") if listed else [document]:
            self.source.attempt(self._take_interaction, interaction)

    def _take_interaction(self, document: Document) -> None:
        each = parse(document.json, _Interaction)
        request, response = each.request or each.when, each.response or each.then or _Message()
        if request is None:
            raise Malformed("the interaction has no request")
        if self.wants(request.method or "POST", request.address):
            reply, stamp = response.side(), each.recorded_at or each.recordedAt
            # A cassette does not record when the request was sent, so the start of the response is used.
            time = parse_http_date(reply.headers.get("date")) or parse_time(stamp) or parse_http_date(stamp)
            self.add(document, request.address, request.side(), reply, response.outcome, time, time)
