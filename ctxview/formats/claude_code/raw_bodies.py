"""The folder that `OTEL_LOG_RAW_API_BODIES=file:DIR` fills: a file for each request and each response.

Newer versions pair them in index.jsonl. Without it, a response answers the request that the next one in its
conversation goes on from, or else the latest that is open, and the times are those of the files.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxview.formats.documents import Document, Source
from ctxview.formats.exchange import Exchange
from ctxview.formats.json_text import top_level
from ctxview.formats.reader import Shared
from ctxview.formats.responses import response_of
from ctxview.formats.times import parse_time
from ctxview.model.calls import Call, Skipped, Where
from ctxview.model.request import Group, History, up_to_last
from ctxview.model.usage import NO_RESPONSE, Response
from ctxview.model.values import UUID, Json, parse

INDEX = "index.jsonl"
_SESSION = re.compile(rf'session(?:_id": ?"|_)({UUID})')


class _Entry(msgspec.Struct):
    request_file: str | None = None
    response_file: str | None = None
    timestamp: Any = None  # When the response ended.


class _Came(NamedTuple):
    response: Response
    time: datetime | None


def is_request_file(path: Path) -> bool:
    return path.name.endswith(".request.json") and bool(re.match(UUID, path.name))


def is_part(path: Path) -> bool:
    return path.name == INDEX or path.name.endswith(".response.json") or is_request_file(path)


class RawBodies:
    is_second_hand = False
    holds_results = False

    def __init__(self, folder: Path, shared: Shared) -> None:
        self._folder, self._shared = folder, shared
        self._requests: dict[str, Call] = {}
        self._responses: dict[str, _Came] = {}
        self._index: list[_Entry] = []
        self._sources: dict[Path, tuple[int, Source]] = {}  # With the size that was read.

    @property
    def skipped(self) -> list[Skipped]:
        return [problem for _, source in self._sources.values() for problem in source.skipped]

    def companions(self) -> Iterable[Path]:
        return ()

    def read(self) -> bool:
        """The files that are new or have grown."""
        changed = False
        for path in sorted(filter(is_part, self._folder.iterdir())):
            source = Source(path)
            with source.reading():
                stat = path.stat()
                if path in self._sources and self._sources[path][0] == stat.st_size:
                    continue
                self._sources[path], changed = (stat.st_size, source), True
                take = self._taker(path, parse_time(stat.st_mtime))
                for document in source.documents():
                    source.attempt(take, document)
        return changed

    def _taker(self, path: Path, written: datetime | None) -> Callable[[Document], None]:
        def request(document: Document) -> None:
            exchange = Exchange(top_level(document.json), time=written)
            call = exchange.call(self._shared.requests, Where(str(path), document.line))
            named = _SESSION.search(str(call.request.setting("metadata").get("user_id")))
            session = named[1] if named else str(self._folder)
            self._requests[path.name] = replace(call, session=session, claude_code=True)

        def response(document: Document) -> None:
            self._responses[path.name] = _Came(response_of(parse(document.json, Json)), written)

        if path.name != INDEX:
            return request if is_request_file(path) else response
        self._index = []
        return lambda document: self._index.append(parse(document.json, _Entry))

    def calls(self) -> list[Call]:
        is_timed = bool(self._index) or _times_are_original(list(self._requests.values()))
        answers = dict(self._indexed() if self._index else self._matched(is_timed))
        retries = {_asked(self._requests[name].request.history): name for name in answers}
        sent = [(call, answers.get(name)) for name, call in self._requests.items()]
        calls = []
        for call, came in sorted(sent, key=lambda each: (each[0].request.message_count, each[1] is not None)):
            retry = answers.get(retries.get(_asked(call.request.history), ""))
            if self._index:
                ended = came or retry
                call = replace(call, time=ended and ended.time, first_byte=ended and ended.time)
            if came:
                said = self._said(came) if "thread" in call.request.params else None
                calls.append(replace(call, said=said, **came.response.outcome()))
            else:
                calls.append(replace(call, failure=NO_RESPONSE) if retry else replace(call, pending=True))
        return calls if is_timed else [replace(call, time=None) for call in calls]

    def _indexed(self) -> Iterator[tuple[str, _Came]]:
        for entry in self._index:
            came = self._responses.get(entry.response_file or "")
            if entry.request_file in self._requests:
                yield (
                    entry.request_file,
                    _Came(came.response if came else Response(), parse_time(entry.timestamp)),
                )

    def _matched(self, is_timed: bool) -> Iterator[tuple[str, _Came]]:
        goes_on_from = dict(filter(None, map(_last_exchange, self._requests.values())))
        waiting = dict(sorted(self._requests.items(), key=lambda each: _age(each[1].time)))
        follow_ups = [(goes_on_from.get(_mark(self._said(came))), came) for came in self._responses.values()]
        asks = {name: _asked(call.request.history) for name, call in waiting.items()}
        answered: set[Hashable] = set()
        for asked, came in sorted(follow_ups, key=lambda each: (each[0] is None, _age(each[1].time))):
            fits = {
                name: (
                    asks[name] == asked,
                    is_timed and _age(call.time) <= _age(came.time),
                    call.request.model == came.response.model,
                    asks[name] not in answered,
                )
                for name, call in waiting.items()
            }
            if fits:
                name = max(reversed(fits), key=fits.__getitem__)  # Of equals, the latest.
                del waiting[name]
                answered.add(asks[name])
                yield name, came

    def _said(self, came: _Came) -> Group | None:
        return self._shared.requests.reply(came.response.content)


def _age(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _asked(history: History | None) -> Hashable:
    """The same for a request, its retry, and that part of a later request, wherever the markers are."""
    return (history.first.blocks, history.length, history.last.blocks) if history else ()


def _mark(reply: Group | None) -> Hashable:
    return reply.blocks[-1].call_id or reply.blocks[-1].key if reply and reply.blocks else None


def _last_exchange(call: Call) -> tuple[Hashable, Hashable] | None:
    history = up_to_last("assistant", call.request.history)
    return (_mark(history.last), _asked(history.earlier)) if history else None


def _times_are_original(calls: list[Call]) -> bool:
    """A copy gives the files new times, and then a request can seem older than the one it goes on from."""
    first_sent = {_asked(call.request.history): _age(call.time) for call in reversed(calls)}
    steps = ((last[1], call) for call in calls if (last := _last_exchange(call)))
    return all(first_sent.get(asked, 0) < _age(call.time) for asked, call in steps)
