"""Keeps the merged calls of growing files. After a change, it merges again only the calls from that time on.

The rules are those of `merging.py`. This module only finds a moment before which they change nothing.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from itertools import accumulate
from math import inf
from pathlib import Path

from msgspec.structs import astuple

from ctxview.domain.calls import Call
from ctxview.ingest.interning import Interner
from ctxview.ingest.merging import (
    are_single_requests,
    continued_reply,
    in_time_order,
    shared_start,
    with_threads_rebuilt,
    without_duplicates,
)


class _Clock(Enum):
    """What the moment of a call is."""

    TIME = auto()  # Every call has a time.
    POSITION = auto()  # There is one file, and no call has a time.
    STOPPED = auto()  # All calls are at moment 0, so each change merges them all.


class _File:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.sessions: Counter[str] = Counter()
        self.untimed = 0
        self._moments: list[float] = []
        self._latest: list[float] = []  # The latest moment up to each call. It can be bisected.

    def take(self, calls: list[Call]) -> tuple[int, list[Call]]:
        """Returns how many calls are the same as before, and the calls that came after those."""
        same = shared_start(self.calls, calls)
        dropped, self.calls = self.calls[same:], calls
        for step, listed in ((-1, dropped), (1, calls[same:])):
            for call in listed:
                self.sessions[call.session] += step
                self.untimed += step * (call.time is None)
                if not self.sessions[call.session]:
                    del self.sessions[call.session]
        return same, dropped

    def retime(self, same: int, dropped: list[Call], clock: _Clock) -> set[tuple[Call, float]]:
        """Gives a moment to each call after the first `same`. Returns the calls that came or went."""
        added = self.calls[same:]
        moments = [_moment(call, index, clock) for index, call in enumerate(added, same)]
        changes = set(zip(dropped, self._moments[same:], strict=False)) ^ set(
            zip(added, moments, strict=True)
        )
        self._moments[same:] = moments
        self._latest[same:] = list(
            accumulate(moments, max, initial=self._latest[same - 1] if same else -inf)
        )[1:]
        return changes

    def since(self, cut: float) -> list[Call]:
        start = bisect_left(self._latest, cut)
        return [call for at, call in enumerate(self.calls[start:], start) if self._moments[at] >= cut]


def _moment(call: Call, position: int, clock: _Clock) -> float:
    if clock is _Clock.TIME and call.time:
        return call.time.timestamp()
    return position if clock is _Clock.POSITION else 0


class Timeline:
    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._files: dict[Path, _File] = {}
        self._rules = _Clock.STOPPED, False, False  # If one of these changes, all calls are merged again.
        self._calls: list[Call] = []
        # For a reply id, the earliest moment of a copy of that call, or of a call that continues its thread.
        self._first_use: dict[str, float] = {}
        self._replies: dict[str, Call] = {}  # The calls that a message thread can continue, by reply id.
        self._by_sender: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._in_progress: set[int] = set()  # Each is a pending call that is its sender's latest.

    def update(self, by_file: Mapping[Path, list[Call]]) -> list[Call]:
        """Returns the merged calls that are not in progress. A call that is as before is the same object."""
        is_reordered = [path for path in by_file if path in self._files] != list(self._files)
        self._files = {path: self._files.get(path) or _File() for path in by_file}
        taken = {
            file: file.take(by_file[path])
            for path, file in self._files.items()
            if file.calls is not by_file[path]
        }
        clock, are_single = self._clock(), are_single_requests(by_file.values())
        rules = clock, are_single, len(by_file) > 1
        if is_reordered or rules != self._rules:
            self._rules, self._first_use = rules, {}
            self._retime({file: (0, []) for file in self._files.values()}, clock)
            cut = -inf
        else:
            cut = self._retime(taken, clock)
        if cut < inf:
            self._merge_from(cut, clock, are_single)
        calls = list(self._calls)
        for index in sorted(self._in_progress, reverse=True):
            del calls[index]
        return calls

    def sessions_in(self, path: Path) -> Iterable[str]:
        return self._files[path].sessions.keys()

    def _clock(self) -> _Clock:
        files = list(self._files.values())
        if not any(file.untimed for file in files):
            return _Clock.TIME
        is_all_untimed = len(files) == 1 and files[0].untimed == len(files[0].calls)
        return _Clock.POSITION if is_all_untimed else _Clock.STOPPED

    def _retime(self, taken: Mapping[_File, tuple[int, list[Call]]], clock: _Clock) -> float:
        """Returns the earliest moment that the changes affect directly."""
        cut, first_use = inf, self._first_use
        for file, (same, dropped) in taken.items():
            for call, moment in file.retime(same, dropped, clock):
                copied = call.reply_id if len(self._files) > 1 else ""
                for name in filter(None, (copied, continued_reply(call))):
                    first_use[name] = min(moment, first_use.get(name, inf))
                cut = min(cut, moment, first_use.get(call.reply_id, inf))
        return cut

    def _merge_from(self, cut: float, clock: _Clock, are_single: bool) -> None:
        while True:
            files = [file.since(cut) for file in self._files.values()]
            uses = (self._first_use.get(call.reply_id, inf) for calls in files for call in calls)
            if (earliest := min(uses, default=inf)) >= cut:
                break
            cut = earliest
        indexes = range(len(self._calls))
        start = bisect_left(indexes, cut, key=lambda at: _moment(self._calls[at], at, clock))
        before = self._drop_from(start)
        merged = in_time_order(without_duplicates(files, are_single))
        parents = [self._replies[name] for name in map(continued_reply, merged) if name in self._replies]
        for call in _reused(with_threads_rebuilt(parents + merged, self._interner)[len(parents) :], before):
            self._append(call)

    def _drop_from(self, start: int) -> list[Call]:
        dropped = self._calls[start:]
        del self._calls[start:]
        for call in dropped:
            if self._replies.get(call.reply_id) is call:
                del self._replies[call.reply_id]
            sent = self._by_sender[call.session, call.agent]
            self._in_progress.discard(sent.pop())
            if sent and sent[-1] < start and self._calls[sent[-1]].pending:
                self._in_progress.add(sent[-1])
        return dropped

    def _append(self, call: Call) -> None:
        sent, index = self._by_sender[call.session, call.agent], len(self._calls)
        self._in_progress.difference_update(sent[-1:])
        if call.pending:
            self._in_progress.add(index)
        if call.reply and not call.request.missing:
            self._replies[call.reply_id] = call
        sent.append(index)
        self._calls.append(call)


def _reused(calls: list[Call], before: list[Call]) -> list[Call]:
    """Replaces each call that was built again, but came out the same, with its earlier object."""
    kept = set(calls).intersection(before)
    free: dict[Hashable, list[Call]] = defaultdict(list)
    for call in before:
        if call not in kept:
            free[_rough_key(call)].append(call)
    return [call if call in kept else _take_equal(call, free.get(_rough_key(call), [])) for call in calls]


def _rough_key(call: Call) -> Hashable:
    return call.reply_id, call.time, call.where, call.request.history


def _take_equal(call: Call, candidates: list[Call]) -> Call:
    for index, other in enumerate(candidates):
        if astuple(other)[1:] == astuple(call)[1:] and astuple(other.request) == astuple(call.request):
            return candidates.pop(index)
    return call
