"""Follows the links between calls, to give each call the id and the name of its thread."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctxview.domain.calls import Call

MAIN = "main"


class ThreadStart(Struct, frozen=True, gc=False):
    """What the name of a thread needs to know about its first call."""

    session: str
    agent: str
    has_tools: bool

    @classmethod
    def of(cls, call: Call) -> ThreadStart:
        return cls(call.session, call.agent, bool(call.request.tools.blocks))


class _Thread(Struct, eq=False, gc=False):
    first: ThreadStart
    is_fork: bool
    start: int  # The index of its first call.
    second: int | None = None  # The index of its second call.
    name: str = ""
    sides: int = 0  # The number of side threads up to this one.
    forks: int = 0

    def rank(self) -> tuple[bool, bool, bool, int]:
        """The main thread starts before its subagents, has tools, and has more than one call."""
        return self.is_fork, not self.first.has_tools, self.second is None, self.start


class NamedThreads(Struct, frozen=True):
    ids: list[int]  # For each call.
    names: list[str]  # For each call.
    threads: list[_Thread]  # By id.
    mains: dict[str, _Thread]  # By session.


class KnownNames(NamedTuple):
    """The names of a recording whose calls before `start` have the same links as now."""

    named: NamedThreads
    start: int


_NONE_KNOWN = KnownNames(NamedThreads([], [], [], {}), 0)


def name_threads(
    parents: list[int | None],
    forks: set[int],
    start_at: Callable[[int], ThreadStart],
    known: KnownNames = _NONE_KNOWN,
) -> NamedThreads:
    before, start = known
    kept = bisect_left(before.threads, start, key=attrgetter("start"))
    threads, ids, extended = before.threads[:kept], before.ids[:start], []
    for index, parent in enumerate(parents[start:], start):
        if parent is None or index in forks:
            ids.append(len(threads))
            threads.append(_Thread(start_at(index), index in forks, index))
        else:
            ids.append(number := ids[parent])
            if number < kept:
                extended.append(replace(threads[number], second=index))
            elif threads[number].second is None:
                threads[number].second = index
    mains = _mains(before.mains, [*extended, *threads[kept:]])
    if start and not _are_still_main(before.mains, mains, start):
        return name_threads(parents, forks, start_at)
    _name(threads, kept, mains)
    return NamedThreads(
        ids, before.names[:start] + [threads[each].name for each in ids[start:]], threads, mains
    )


def _mains(known: dict[str, _Thread], candidates: Iterable[_Thread]) -> dict[str, _Thread]:
    mains = dict(known)
    for thread in candidates:
        main = mains.get(thread.first.session)
        if not thread.first.agent and (main is None or thread.rank() < main.rank()):
            mains[thread.first.session] = thread
    return mains


def _are_still_main(before: dict[str, _Thread], now: dict[str, _Thread], start: int) -> bool:
    """Returns whether the same threads are the main ones, because of calls before `start`."""
    return before == now and all((each.second or each.start) < start for each in before.values())


def _name(threads: list[_Thread], kept: int, mains: dict[str, _Thread]) -> None:
    sides, forks = (threads[kept - 1].sides, threads[kept - 1].forks) if kept else (0, 0)
    for thread in threads[kept:]:
        if mains.get(thread.first.session) is thread:
            thread.name = MAIN
        elif thread.is_fork:
            forks += 1
            thread.name = f"fork {forks}"
        elif thread.first.agent:
            thread.name = f"agent {thread.first.agent}"
        else:
            sides += 1
            thread.name = f"side {sides}"
        thread.sides, thread.forks = sides, forks
