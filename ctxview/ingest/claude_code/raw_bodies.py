"""Reads the folder that `OTEL_LOG_RAW_API_BODIES=file:DIR` fills, with a file for each request and response.

Newer versions of Claude Code pair the files in index.jsonl. Without it, the times come from the files, and a
response is found again in a later request's history, which shows the request that it answered. If that fails,
the response goes to the latest unanswered request.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call, FilePosition, Skipped
from ctxview.domain.request import Group, History, up_to_last
from ctxview.domain.usage import NO_RESPONSE, Response
from ctxview.ingest.discovery import RAW_INDEX, is_raw_part, is_raw_request
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.exchange import Exchange
from ctxview.ingest.http.response import response_of
from ctxview.ingest.readers.base import LoadState
from ctxview.util.json import UUID, Json, parse, top_level
from ctxview.util.time import parse_time

_SESSION = re.compile(rf'session(?:_id": ?"|_)({UUID})')


class _Entry(msgspec.Struct):
    request_file: str | None = None
    response_file: str | None = None
    timestamp: Any = None  # When the response ended.


class _TimedResponse(NamedTuple):
    response: Response
    time: datetime | None


class RawBodies:
    is_indirect = False
    holds_results = False

    def __init__(self, folder: Path, state: LoadState) -> None:
        self._folder, self._state = folder, state
        self._requests: dict[str, Call] = {}
        self._responses: dict[str, _TimedResponse] = {}
        self._index: list[_Entry] = []
        self._sources: dict[Path, tuple[int, SourceFile]] = {}  # Each file's size when it was last read.

    @property
    def skipped(self) -> list[Skipped]:
        return [problem for _, source in self._sources.values() for problem in source.skipped]

    def companions(self) -> Iterable[Path]:
        return ()

    def read(self) -> bool:
        """Reads the files that are new or have grown, and returns whether there were any."""
        changed = False
        for path in sorted(filter(is_raw_part, self._folder.iterdir())):
            source = SourceFile(path)
            with source.reading():
                stat = path.stat()
                if path in self._sources and self._sources[path][0] == stat.st_size:
                    continue
                self._sources[path], changed = (stat.st_size, source), True
                take = self._handler_for(path, parse_time(stat.st_mtime))
                for document in source.documents():
                    source.attempt(take, document)
        return changed

    def _handler_for(self, path: Path, written: datetime | None) -> Callable[[Document], None]:
        def request(document: Document) -> None:
            exchange = Exchange(top_level(document.json), time=written)
            call = exchange.call(self._state.requests, FilePosition(str(path), document.line))
            named = _SESSION.search(str(call.request.setting("metadata").get("user_id")))
            session = named[1] if named else str(self._folder)
            self._requests[path.name] = replace(call, session=session, client=CLAUDE_CODE)

        def response(document: Document) -> None:
            self._responses[path.name] = _TimedResponse(response_of(parse(document.json, Json)), written)

        if path.name != RAW_INDEX:
            return request if is_raw_request(path) else response
        self._index = []
        return lambda document: self._index.append(parse(document.json, _Entry))

    def calls(self) -> list[Call]:
        is_timed = bool(self._index) or _times_are_original(list(self._requests.values()))
        answers = dict(self._indexed() if self._index else self._matched(is_timed))
        retries = {_history_key(self._requests[name].request.history): name for name in answers}
        sent = [(call, answers.get(name)) for name, call in self._requests.items()]
        calls = []
        sent.sort(key=lambda each: (each[0].request.message_count, each[1] is not None))
        for call, received in sent:
            retry = answers.get(retries.get(_history_key(call.request.history), ""))
            if self._index:
                ended = received or retry
                call = replace(call, time=ended and ended.time, first_byte=ended and ended.time)
            if received:
                reply = self._reply(received) if "thread" in call.request.params else None
                calls.append(replace(call, reply=reply, **received.response.outcome()))
            else:
                calls.append(replace(call, failure=NO_RESPONSE) if retry else replace(call, pending=True))
        return calls if is_timed else [replace(call, time=None) for call in calls]

    def _indexed(self) -> Iterator[tuple[str, _TimedResponse]]:
        for entry in self._index:
            received = self._responses.get(entry.response_file or "")
            if entry.request_file in self._requests:
                response = received.response if received else Response()
                yield entry.request_file, _TimedResponse(response, parse_time(entry.timestamp))

    def _matched(self, is_timed: bool) -> Iterator[tuple[str, _TimedResponse]]:
        key_by_reply = dict(filter(None, map(_last_exchange, self._requests.values())))
        waiting = dict(sorted(self._requests.items(), key=lambda each: _seconds(each[1].time)))
        keyed = [(key_by_reply.get(_reply_key(self._reply(each))), each) for each in self._responses.values()]
        keys = {name: _history_key(call.request.history) for name, call in waiting.items()}
        answered: set[Hashable] = set()
        for key, received in sorted(keyed, key=lambda each: (each[0] is None, _seconds(each[1].time))):
            fits = {
                name: (
                    keys[name] == key,
                    is_timed and _seconds(call.time) <= _seconds(received.time),
                    call.request.model == received.response.model,
                    keys[name] not in answered,
                )
                for name, call in waiting.items()
            }
            if fits:
                name = max(reversed(fits), key=fits.__getitem__)  # In a tie, the latest request wins.
                del waiting[name]
                answered.add(keys[name])
                yield name, received

    def _reply(self, received: _TimedResponse) -> Group | None:
        return self._state.requests.reply(received.response.content)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _history_key(history: History | None) -> Hashable:
    """Returns a key that a request shares with its retry and with its part of a later request's history.

    The key does not depend on where the breakpoints are.
    """
    return (history.first.blocks, history.length, history.last.blocks) if history else ()


def _reply_key(reply: Group | None) -> Hashable:
    return reply.blocks[-1].call_id or reply.blocks[-1].key if reply and reply.blocks else None


def _last_exchange(call: Call) -> tuple[Hashable, Hashable] | None:
    history = up_to_last("assistant", call.request.history)
    return (_reply_key(history.last), _history_key(history.earlier)) if history else None


def _times_are_original(calls: list[Call]) -> bool:
    """Returns False if a request seems no newer than its parent, as happens when the files are copied."""
    first_sent = {_history_key(call.request.history): _seconds(call.time) for call in reversed(calls)}
    steps = ((last[1], call) for call in calls if (last := _last_exchange(call)))
    return all(first_sent.get(key, 0) < _seconds(call.time) for key, call in steps)
