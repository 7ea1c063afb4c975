"""A middleware that records the calls of an `anthropic` client. The SDK runs it once for each attempt."""

import atexit
import logging
import os
from asyncio import CancelledError
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any

import anthropic
import httpx2

from ctxview.features.record.writer import PendingCall, RecordingWriter, default_path
from ctxview.util.errors import reason_of
from ctxview.util.files import expanded
from ctxview.util.json import request_json

_log = logging.getLogger("ctxview")
_writers: dict[Path | None, RecordingWriter] = {}  # Clients that record to the same file share a writer.
_writers_lock = Lock()


def recording_copy(client: Any, path: str | os.PathLike[str] | None) -> Any:
    try:
        writer = _writer_for(path)
    except OSError as error:
        _log.warning("ctxview: not recording to %s: %s", path or "the working folder", reason_of(error))
        return client
    others = [
        each for each in client.middleware if not (isinstance(each, _Recorder) and each.recording is writer)
    ]
    return client.with_options(middleware=[*others, _Recorder(writer)])  # Last, so it sees the final request.


def _writer_for(path: str | os.PathLike[str] | None) -> RecordingWriter:
    named = None if path is None else expanded(path).absolute()
    with _writers_lock:
        if named not in _writers:
            _writers[named] = _new_writer(named or default_path().absolute())
            atexit.register(_writers[named].flush)
        return _writers[named]


def _new_writer(wanted: Path) -> RecordingWriter:
    recording = RecordingWriter(wanted, may_rename=True, report=_warn_not_recorded)
    if recording.path != wanted:
        _log.warning("ctxview: %s exists, so this run is recorded in %s", wanted.name, recording.path.name)
    return recording


def _warn_not_recorded(reason: str) -> None:
    _log.warning("ctxview: a call was not recorded: %s", reason)


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _warn_not_recorded(type(error).__name__)


class _Recorder(anthropic.Middleware):
    def __init__(self, recording: RecordingWriter) -> None:
        self.recording = recording

    def handle(
        self, request: anthropic.APIRequest, call_next: anthropic.CallNext
    ) -> anthropic.APIResponse[Any]:
        with self._attempt(request) as time:
            response = call_next(request)
        self._watch(response, time)
        return response

    async def handle_async(
        self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext
    ) -> anthropic.AsyncAPIResponse[Any]:
        with self._attempt(request) as time:
            response = await call_next(request)
        self._watch(response, time)
        return response

    @contextmanager
    def _attempt(self, request: anthropic.APIRequest) -> Iterator[datetime]:
        time = datetime.now(UTC)
        try:
            yield time
        except anthropic.APIConnectionError as error:
            with _logging_errors():
                self._begin(error.request, time).finish()
            raise
        except (CancelledError, KeyboardInterrupt):
            with _logging_errors():  # The SDK does not give the bytes that it sent, so they are made again.
                headers = {name: value for name, value in request.headers.items() if isinstance(value, str)}
                body = request_json(request.json)
                self.recording.begin(request.method.upper(), request.url, headers, body, time).cancel()
            raise

    def _begin(self, request: httpx2.Request, time: datetime) -> PendingCall:
        body = request.content if isinstance(request.stream, httpx2.ByteStream) else b""  # Skips uploads.
        return self.recording.begin(request.method, str(request.url), request.headers, body, time)

    def _watch(
        self, answer: anthropic.APIResponse[Any] | anthropic.AsyncAPIResponse[Any], time: datetime
    ) -> None:
        with _logging_errors():
            response = answer.http_response
            pending = self._begin(response.request, time)
            pending.respond(response.status_code, response.headers)
            if response.is_closed:
                pending.feed_whole(response.content)
            elif pending.http_call:
                response.stream = _Tee(response.stream, pending)


class _Tee(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A response stream that the program reads at its own speed. The recording gets a copy of each chunk."""

    def __init__(self, stream: Any, pending: PendingCall) -> None:
        self._stream, self._pending = stream, pending

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        with self._reading():
            for chunk in self._stream:
                self._pending.feed(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._reading():
            async for chunk in self._stream:
                self._pending.feed(chunk)
                yield chunk

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Writes the call if the server ends the stream. If the program leaves first, `close` writes it."""
        try:
            yield
        except Exception:
            self._pending.finish()
            raise
        self._pending.finish()

    def close(self) -> None:
        self._pending.cancel()
        self._stream.close()

    async def aclose(self) -> None:
        self._pending.cancel()
        await self._stream.aclose()
