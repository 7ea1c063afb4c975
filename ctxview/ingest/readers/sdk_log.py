"""Reads what the Python SDK logs with ANTHROPIC_LOG=debug: each request, and the status of its response."""

import re
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxview.domain.calls import Call
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.endpoints import endpoint_of
from ctxview.ingest.http.log import HttpLog, HttpMessage, headers_of
from ctxview.ingest.http.response import response_of, with_outcome
from ctxview.ingest.merging import shared_start
from ctxview.ingest.program_output import SdkLine
from ctxview.ingest.readers.base import LoadState
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, decoded, is_json, parse, without_lone_surrogates
from ctxview.util.literals import literal_as_json
from ctxview.util.time import parse_http_date, parse_time, shifted

_REQUEST = re.compile(r"(.{0,300}?)Request options: (?=\{)")
_RESPONSE = re.compile(r'(.{0,300}?)HTTP Response: [A-Z]+ (\S+) "(\d{3})')
_NO_CONNECTION = re.compile(r".{0,300}?Encountered \S*Exception")
_TIMEOUT = timedelta(minutes=10)  # The SDK waits this long for a response by default.
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_DATE_HEADER = re.compile(r"'date'[:,] '([^']+)'", re.IGNORECASE)
_ZONE_STEP = timedelta(minutes=15)  # Every time zone is a multiple of this from UTC.


class _Options(msgspec.Struct):
    method: str = "post"
    url: str = ""
    headers: Any = None
    idempotency_key: str | None = None
    json_data: Json | None = None
    extra_json: Json | None = None


class _Sent(msgspec.Struct):
    time: datetime | None
    index: int | None = None  # Its place in `found`, if it is a call to Claude.


class SdkLogReader(HttpLog):
    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self._waiting: list[_Sent] = []  # The requests that have no response yet.
        self._attempts: dict[str | None, int] = {}  # The latest call with each idempotency key.
        self._overlapped = False  # Several calls were waiting, so the responses cannot be told apart.
        self._to_utc: timedelta | None = None
        self._in_utc: list[Call] = []
        self._converted: list[Call] = []  # The calls that `_in_utc` was made from.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return b"Request options: " in bytes(fields.get("sdk_line", b""))

    def take(self, document: Document) -> None:
        logged = decoded(document.json, SdkLine) or SdkLine("")  # The program may log JSON of its own.
        line = logged.sdk_line
        if request := _REQUEST.match(line):
            self._take_request(document, line[request.end() :], _time_of(request[1], logged))
        elif response := _RESPONSE.match(line):
            time, date = _time_of(response[1], logged), _DATE_HEADER.search(line)
            if self._to_utc is None and time and date and (utc := parse_http_date(date[1])):
                self._to_utc = round((utc - time) / _ZONE_STEP) * _ZONE_STEP
            if self._waiting:
                self._take_response(int(response[3]), time)
            elif endpoint_of(response[2]):
                raise Malformed("the log has this response, but not its request")
        elif self._waiting and _NO_CONNECTION.match(line):
            self._take_response(0, None)

    def _take_request(self, document: Document, printed: str, time: datetime | None) -> None:
        self._waiting = [
            each for each in self._waiting if not (time and each.time and time - each.time > _TIMEOUT)
        ]
        self._overlapped = bool(self._waiting)
        self._waiting.append(sent := _Sent(time))
        json = without_lone_surrogates(literal_as_json(printed))
        if not is_json(json):
            raise Malformed("the request in this line is cut off or damaged")
        options, index = parse(json, _Options), len(self.found)
        if self.wants(options.method, options.url):
            body = msgspec.json.encode((options.json_data or {}) | (options.extra_json or {}))
            request = HttpMessage(headers_of(options.headers), body)
            self.add(document, options.url, request, HttpMessage({}, b""), None, time, None)
        if index == len(self.found):
            return
        sent.index = index
        if (retried := self._attempts.get(options.idempotency_key)) is not None:
            self.found[retried] = replace(self.found[retried], failure=self.found[retried].failure or "error")
        if options.idempotency_key:
            self._attempts[options.idempotency_key] = index

    def _take_response(self, status: int, time: datetime | None) -> None:
        index = self._waiting.pop(0).index
        if index is not None and not self._overlapped:
            failure = response_of(with_outcome({}, status)).failure
            self.found[index] = replace(self.found[index], first_byte=time, failure=failure)

    def calls(self) -> list[Call]:
        """Returns the calls in UTC. The log has local times, and the API's `date` header shows the zone."""
        if not self._to_utc:
            return list(self.found)
        milliseconds = self._to_utc.total_seconds() * 1000
        same = shared_start(self._converted, self.found)
        self._converted[same:] = self.found[same:]
        self._in_utc[same:] = [
            replace(
                call, time=shifted(call.time, milliseconds), first_byte=shifted(call.first_byte, milliseconds)
            )
            for call in self.found[same:]
        ]
        return list(self._in_utc)


def _time_of(prefix: str, logged: SdkLine) -> datetime | None:
    written = _TIME.search(prefix)
    return parse_time(written[0] if written else logged.time)
