"""Writes each call as one line of a recording, without API keys. An error here never fails the call."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

import msgspec

from ctxview.domain.usage import CANCELLED, CUT_OFF, NO_RESPONSE
from ctxview.ingest.http.body import decompressed
from ctxview.ingest.http.endpoints import Endpoint, endpoint_of
from ctxview.ingest.http.exchange import KEPT_HEADERS
from ctxview.ingest.http.response import message_in, with_outcome
from ctxview.util.errors import Malformed, reason_of
from ctxview.util.files import create, create_numbered
from ctxview.util.json import Fields, Json, decoded
from ctxview.util.secrets import secrets_in_headers, without_keys

_LAST_EVENTS = (b"\nevent: message_stop", b"\ndata: [DONE]")
_OVERLAP = 24  # The bytes kept from the last chunk, because an event's name may be split between two chunks.


@dataclass
class HttpCall:
    """What is known about a call so far. Header names are in lower case."""

    endpoint: Endpoint
    headers: Mapping[str, str]
    body: bytes
    time: datetime
    first_byte: datetime | None = None
    status: int = 0
    response_headers: Mapping[str, str] = field(default_factory=dict)
    chunks: list[bytes] = field(default_factory=list)
    is_cancelled: bool = False


def line_for(http_call: HttpCall) -> bytes | None:
    """Returns the call as a line of JSON, or None if it was not a Messages call."""
    encoding = http_call.headers.get("content-encoding", "")
    body: Fields | None = decoded(decompressed(http_call.body, encoding), Fields)
    if not body or "messages" not in body:
        return None
    response, headers = _response(http_call), {**http_call.headers, **http_call.response_headers}
    line = {
        "time": http_call.time,
        "first_byte": http_call.first_byte,
        "model": http_call.endpoint.model,
        "platform": http_call.endpoint.platform,
        "headers": {name: headers[name] for name in KEPT_HEADERS if name in headers},
        "request": without_keys(body),
        "usage": response.pop("usage", None),
        "response": response,
    }
    written = msgspec.json.encode({name: value for name, value in line.items() if value})
    for secret in secrets_in_headers(http_call.headers):  # A tool result or an error may contain the key.
        written = written.replace(secret, b"*" * len(secret))
    # In JSON, a raw line break can only be white space between values, so it is safe to replace.
    return written.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def _response(http_call: HttpCall) -> Json:
    encoding = http_call.response_headers.get("content-encoding", "")
    try:
        message = message_in(b"".join(http_call.chunks), encoding)
    except Malformed:
        return with_outcome({}, http_call.status)
    has_begun = http_call.status != 0
    message = with_outcome(message, http_call.status) if has_begun else {}
    # A stream begins with a stop reason of null, and gives the real one in its last events.
    is_stream = "stream" in http_call.response_headers.get("content-type", "")
    if message and not (is_stream and message.get("stop_reason", "") is None):
        return message
    failure = CUT_OFF if has_begun else NO_RESPONSE
    return {"error": {"type": CANCELLED if http_call.is_cancelled else failure}} | message


def default_path() -> Path:
    return Path(f"ctxview-{datetime.now():%Y%m%d-%H%M%S}.jsonl")


class RecordingWriter:
    def __init__(
        self, path: Path, may_rename: bool = False, report: Callable[[str], None] | None = None
    ) -> None:
        """If the file exists, this fails, or with `may_rename` takes the next free name."""
        self.calls, self._report = 0, report
        self.errors: Counter[str] = Counter()  # The number of calls that were not recorded, for each reason.
        # An SDK client never closes the descriptor, as calls may still come at exit.
        self.path, self._descriptor = create_numbered(path) if may_rename else (path, create(path))
        self._file = os.fdopen(self._descriptor, "ab", buffering=0, closefd=False)
        self._lock = Lock()
        self._open: set[PendingCall] = set()
        self._has_partial_line = False

    def begin(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, time: datetime
    ) -> PendingCall:
        endpoint = endpoint_of(url) if method == "POST" else None
        pending = PendingCall(self, endpoint and HttpCall(endpoint, _lowered(headers), body, time))
        if endpoint:
            self._open.add(pending)
        return pending

    def flush(self) -> None:
        """Writes the unfinished calls, with the part of each response that has arrived."""
        for pending in list(self._open):
            pending.cancel()

    def close(self) -> None:
        self.flush()
        with self._lock:
            if not self._file.closed:
                self._file.close()
                os.close(self._descriptor)

    def finish(self, pending: PendingCall) -> None:
        with self._lock:
            if pending.http_call is None or pending not in self._open:
                return
            self._open.remove(pending)
            try:
                if line := line_for(pending.http_call):
                    self._write(line)
            except Exception as error:  # No error may stop the user's call.
                reason = reason_of(error) if isinstance(error, OSError) else type(error).__name__
                self.errors[reason] += 1
                if self._report:
                    self._report(reason)

    def _write(self, line: bytes) -> None:
        """Writes unbuffered, so a kill loses nothing. If a full disk cut the last line, starts a new one."""
        rest = memoryview(b"\n" + line if self._has_partial_line else line)
        self._has_partial_line = True
        while rest:
            rest = rest[self._file.write(rest) :]
        self._has_partial_line = False
        self.calls += 1


class PendingCall:
    """A call in progress. Each part of the response must be fed here before it is passed to the caller."""

    def __init__(self, recording: RecordingWriter, http_call: HttpCall | None) -> None:
        self._writer, self.http_call = recording, http_call
        self._bytes_left, self._tail = -1, b""

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        if http_call := self.http_call:
            http_call.status, http_call.response_headers = status, _lowered(headers)
            http_call.first_byte = datetime.now(UTC)
            length = http_call.response_headers.get("content-length", "")
            self._bytes_left = int(length) if length.isdecimal() else -1

    def feed(self, chunk: bytes) -> None:
        """Adds a chunk. The last one writes the line, so the line exists before the caller sees the end."""
        if self.http_call:
            self.http_call.chunks.append(chunk)
            self._bytes_left -= len(chunk)
            recent, self._tail = self._tail + chunk, (self._tail + chunk)[-_OVERLAP:]
            if self._bytes_left == 0 or any(event in recent for event in _LAST_EVENTS):
                self.finish()

    def feed_whole(self, body: bytes) -> None:
        """Adds a response body that is already read and decompressed, and writes the line."""
        if self.http_call:
            self.http_call.chunks.append(body)
        self.finish()

    def finish(self) -> None:
        self._writer.finish(self)

    def cancel(self) -> None:
        """Writes the line of a call that the caller gave up. A call that has ended stays as it is."""
        if self.http_call:
            self.http_call.is_cancelled = True
        self.finish()


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
