"""What logs of HTTP traffic share: headers in their many layouts, and picking out the Messages calls."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ctxview.formats.bodies import decompressed
from ctxview.formats.documents import Document, Source
from ctxview.formats.endpoints import endpoint_of, without_secrets
from ctxview.formats.exchange import KEPT_HEADERS, Exchange
from ctxview.formats.json_text import Fields, decoded, syntax_problem
from ctxview.formats.reader import Reader, Shared
from ctxview.formats.responses import answered
from ctxview.formats.strangers import OtherProvider
from ctxview.model.errors import Malformed
from ctxview.model.usage import Response

_ENCODING = "content-encoding"
_READ_HEADERS = frozenset({*KEPT_HEADERS, _ENCODING, "date"})
_MOST_NAMED = 3


def headers_of(written: Any) -> dict[str, str]:
    """The allowed ones, from a mapping or a list of pairs. A value may be a list."""
    pairs: list[tuple[Any, Any]] = list(written.items()) if isinstance(written, dict) else []
    for each in written if isinstance(written, list) else ():
        match each:
            case {"name": name, "value": value} | [name, value]:
                pairs.append((name, value))
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        if str(name).lower() in _READ_HEADERS:
            values.setdefault(name.lower(), []).extend(
                map(str, value if isinstance(value, list) else [value])
            )
    return {name: ",".join(listed) for name, listed in values.items()}


@dataclass
class Side:
    """A request or a response."""

    headers: dict[str, str]
    body: bytes


class HttpLog(Reader):
    def __init__(self, source: Source, shared: Shared) -> None:
        super().__init__(source, shared)
        self._others: Counter[str] = Counter()

    def wants(self, method: str, url: str) -> bool:
        """Asked before any body is decoded: a browser's log holds much else."""
        if method.upper() == "POST" and endpoint_of(url):
            return True
        self._others[without_secrets(url).rpartition("//")[2][:80]] += 1
        return False

    def add(
        self,
        document: Document,
        url: str,
        sent: Side,
        came: Side,
        status: int | None,
        time: datetime | None,
        first_byte: datetime | None,
    ) -> None:
        body = _fields_of(sent)
        if "messages" not in body:
            self._others[without_secrets(url).rpartition("//")[2][:80]] += 1
            return
        response, problem = Response(), ""
        try:
            response = answered(came.body, status, came.headers.get(_ENCODING, ""))
        except Malformed as error:
            problem = f"{document.label}{error}; the call is kept without its usage"
        exchange = Exchange(body, response, sent.headers | came.headers, time, first_byte)
        exchange.endpoint = endpoint_of(url) or exchange.endpoint
        try:
            self.found.append(exchange.call(self.shared.requests, self.source.here))
        except OtherProvider as other:
            self._others[other.model[:80]] += 1
            return
        if problem:
            self.source.skip(document.line, problem)

    def why_no_calls(self) -> str:
        if not self._others:
            return super().why_no_calls()
        named = ", ".join(name for name, _ in self._others.most_common(_MOST_NAMED))
        return f"this HTTP log holds no Messages call to Claude, only calls to {named}"


def _fields_of(sent: Side) -> Fields:
    body = decompressed(sent.body, sent.headers.get(_ENCODING, ""))
    if not body.strip():
        raise Malformed("the request's body was not recorded")
    fields: Fields | None = decoded(body, Fields)
    if fields is None and decoded(body) is None:
        raise Malformed(f"the request's body: {syntax_problem(body)[1]}")
    return fields or {}
