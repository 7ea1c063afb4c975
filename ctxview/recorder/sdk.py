"""Records the calls of an `anthropic` client, as a middleware. The SDK runs it once for each attempt."""

from __future__ import annotations

import atexit
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any

import anthropic
import httpx2

from ctxview.model.errors import reason_of
from ctxview.model.paths import expanded
from ctxview.recorder.tape import Take, Tape, default_path

_log = logging.getLogger("ctxview")
_tapes: dict[Path | None, Tape] = {}  # Clients that name one file share it.
_tapes_lock = Lock()


def recording_copy(client: Any, path: str | os.PathLike[str] | None) -> Any:
    try:
        tape = _tape_for(path)
    except OSError as error:
        _log.warning("ctxview: not recording to %s: %s", path or "the working folder", reason_of(error))
        return client
    others = [each for each in client.middleware if not (isinstance(each, _Recorder) and each.tape is tape)]
    return client.with_options(middleware=[*others, _Recorder(tape)])  # Innermost, to see what is sent.


def _tape_for(path: str | os.PathLike[str] | None) -> Tape:
    named = None if path is None else expanded(path).absolute()
    with _tapes_lock:
        if named not in _tapes:
            _tapes[named] = _new_tape(named or default_path().absolute())
            atexit.register(_tapes[named].flush)
        return _tapes[named]


def _new_tape(wanted: Path) -> Tape:
    """An earlier run's file is kept, and the program must not fail for it."""
    path, numbers = wanted, count(2)
    while True:
        try:
            tape = Tape(path, lambda reason: _log.warning("ctxview: a call was not recorded: %s", reason))
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
            continue
        if path != wanted:
            _log.warning("ctxview: %s exists, so this run is recorded in %s", wanted.name, path.name)
        return tape


@contextmanager
def _harmlessly() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("ctxview: a call was not recorded: %s", type(error).__name__)


class _Recorder(anthropic.Middleware):
    def __init__(self, tape: Tape) -> None:
        self.tape = tape

    def handle(
        self, request: anthropic.APIRequest, call_next: anthropic.CallNext
    ) -> anthropic.APIResponse[Any]:
        with self._attempt() as time:
            response = call_next(request)
        self._watch(response, time)
        return response

    async def handle_async(
        self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext
    ) -> anthropic.AsyncAPIResponse[Any]:
        with self._attempt() as time:
            response = await call_next(request)
        self._watch(response, time)
        return response

    @contextmanager
    def _attempt(self) -> Iterator[datetime]:
        time = datetime.now(UTC)
        try:
            yield time
        except anthropic.APIConnectionError as error:
            with _harmlessly():
                self._begin(error.request, time).finish()
            raise

    def _begin(self, request: httpx2.Request, time: datetime) -> Take:
        body = request.content if isinstance(request.stream, httpx2.ByteStream) else b""  # Else an upload.
        return self.tape.begin(request.method, str(request.url), request.headers, body, time)

    def _watch(
        self, answer: anthropic.APIResponse[Any] | anthropic.AsyncAPIResponse[Any], time: datetime
    ) -> None:
        with _harmlessly():
            response = answer.http_response
            take = self._begin(response.request, time)
            take.respond(response.status_code, response.headers)
            if response.is_closed:
                take.feed_whole(response.content)
            elif take.traffic:
                response.stream = _Tee(response.stream, take)


class _Tee(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The program reads at its own pace, and the recording gets what it reads."""

    def __init__(self, stream: Any, take: Take) -> None:
        self._stream, self._take = stream, take

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._take.feed(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._take.feed(chunk)
            yield chunk

    def close(self) -> None:
        self._take.finish()
        self._stream.close()

    async def aclose(self) -> None:
        self._take.finish()
        await self._stream.aclose()
