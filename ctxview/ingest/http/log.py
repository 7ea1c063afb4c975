"""The code that readers of HTTP logs share: it reads headers in any layout, and picks the Messages calls."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ctxview.domain.calls import Skipped
from ctxview.domain.usage import Response
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.body import decompressed
from ctxview.ingest.http.endpoints import endpoint_of
from ctxview.ingest.http.exchange import KEPT_HEADERS, Exchange
from ctxview.ingest.http.response import parse_response
from ctxview.ingest.readers.base import LoadState, Reader
from ctxview.ingest.unsupported import refuse_other_model
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, decoded, syntax_problem
from ctxview.util.secrets import without_secrets

_ENCODING = "content-encoding"
_READ_HEADERS = frozenset({*KEPT_HEADERS, _ENCODING, "date"})
_MAX_NAMED = 3


def headers_of(written: Any) -> dict[str, str]:
    """Returns the headers that ctxview reads, from a mapping or a list of pairs. A value may be a list."""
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
class HttpMessage:
    """A request or a response."""

    headers: dict[str, str]
    body: bytes


class HttpLog(Reader):
    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self._others: Counter[str] = Counter()

    def wants(self, method: str, url: str) -> bool:
        """Returns whether this is a call to a model. Ask before decoding a body: a log may have much else."""
        if method.upper() == "POST" and (endpoint_of(url) or without_secrets(url).endswith("/responses")):
            return True
        self._others[without_secrets(url).rpartition("//")[2][:80]] += 1
        return False

    def add(
        self,
        document: Document,
        url: str,
        sent: HttpMessage,
        received: HttpMessage,
        status: int | None,
        time: datetime | None,
        first_byte: datetime | None,
    ) -> None:
        body = _fields_of(sent)
        if "messages" not in body:
            refuse_other_model(body)
            self._others[without_secrets(url).rpartition("//")[2][:80]] += 1
            return
        response, problem = Response(), ""
        try:
            response = parse_response(received.body, status, received.headers.get(_ENCODING, ""))
        except Malformed as error:
            problem = f"{document.label}{error}; the call is kept without its usage"
        exchange = Exchange(body, response, sent.headers | received.headers, time, first_byte)
        exchange.endpoint = endpoint_of(url) or exchange.endpoint
        self.found.append(exchange.call(self.state.requests, self.source.here))
        if problem:
            self.source.skip(document.line, problem, is_unreadable=False)

    def left_out(self) -> list[Skipped]:
        skipped = super().left_out()
        return skipped if self.found else [replace(each, reason=self.why_no_calls()) for each in skipped]

    def why_no_calls(self) -> str:
        others = self.source.other_models + self._others
        if not others:
            return super().why_no_calls()
        named = ", ".join(name[:80] for name, _ in others.most_common(_MAX_NAMED))
        return f"this HTTP log has no Messages call to Claude, only calls to {named}"


def _fields_of(sent: HttpMessage) -> Fields:
    body = decompressed(sent.body, sent.headers.get(_ENCODING, ""))
    if not body.strip():
        raise Malformed("the request body was not recorded")
    fields: Fields | None = decoded(body, Fields)
    if fields is None and decoded(body) is None:
        raise Malformed(f"the request body cannot be read: {syntax_problem(body)[1]}")
    return fields or {}
