"""The file that calls are written to. Nothing that goes wrong here reaches the caller."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from ctxview.formats.endpoints import endpoint_of
from ctxview.model.errors import reason_of
from ctxview.recorder.lines import Traffic, line_for

_LAST_EVENTS = (b"\nevent: message_stop", b"\ndata: [DONE]")
_OVERLAP = 24  # Bytes: an event's name may be split between two chunks.


def create_private(path: Path) -> int:
    """Readable by its owner alone. It fails if anything is there already, even a link."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, 0o600)


def default_path() -> Path:
    return Path(f"ctxview-{datetime.now():%Y%m%d-%H%M%S}.jsonl")


class Tape:
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path, self.calls = path, 0
        self._report = report
        self._descriptor = create_private(path)  # A client's tape is never closed: calls may come at exit.
        self._file = os.fdopen(self._descriptor, "ab", buffering=0, closefd=False)
        self._lock = Lock()
        self._open: set[Take] = set()
        self._is_torn = False

    def begin(self, method: str, url: str, headers: Mapping[str, str], body: bytes, time: datetime) -> Take:
        endpoint = endpoint_of(url) if method == "POST" else None
        take = Take(self, endpoint and Traffic(endpoint, _lowered(headers), body, time))
        if endpoint:
            self._open.add(take)
        return take

    def flush(self) -> None:
        """Writes the calls that are still under way, as far as they have come."""
        for take in list(self._open):
            self.finish(take)

    def close(self) -> None:
        self.flush()
        with self._lock:
            if not self._file.closed:
                self._file.close()
                os.close(self._descriptor)

    def finish(self, take: Take) -> None:
        with self._lock:
            if take.traffic is None or take not in self._open:
                return
            self._open.remove(take)
            try:
                if line := line_for(take.traffic):
                    self._write(line)
            except Exception as error:  # The user's call goes on, whatever it was.
                self._report(reason_of(error) if isinstance(error, OSError) else type(error).__name__)

    def _write(self, line: bytes) -> None:
        """Unbuffered, so that a kill loses nothing. A line cut by a full disk must not spoil the next."""
        rest, self._is_torn = memoryview(b"\n" + line if self._is_torn else line), True
        while rest:
            rest = rest[self._file.write(rest) :]
        self._is_torn = False
        self.calls += 1


class Take:
    """One call on its way. Whoever passes its response on feeds it here first."""

    def __init__(self, tape: Tape, traffic: Traffic | None) -> None:
        self._tape, self.traffic = tape, traffic
        self._expected, self._tail = -1, b""

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        if traffic := self.traffic:
            traffic.status, traffic.response_headers = status, _lowered(headers)
            traffic.first_byte = datetime.now(UTC)
            length = traffic.response_headers.get("content-length", "")
            self._expected = int(length) if length.isdecimal() else -1

    def feed(self, chunk: bytes) -> None:
        """The line is written before the caller has the last of its answer, and so takes it as finished."""
        if self.traffic:
            self.traffic.chunks.append(chunk)
            self._expected -= len(chunk)
            recent, self._tail = self._tail + chunk, (self._tail + chunk)[-_OVERLAP:]
            if self._expected == 0 or any(event in recent for event in _LAST_EVENTS):
                self.finish()

    def feed_whole(self, body: bytes) -> None:
        """Of a response that has been read and unpacked already."""
        if self.traffic:
            self.traffic.chunks.append(body)
        self.finish()

    def finish(self) -> None:
        self._tape.finish(self)


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
