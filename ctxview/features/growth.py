"""Analyses a growing recording, with work that depends on the new calls and not on the length.

The last calls are analysed again together with the few earlier calls that they depend on, as a part of a
long log is. If that shows a change to the threads further back, the whole recording is analysed again.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable

from msgspec.structs import replace

from ctxview.domain.calls import Call, Recording
from ctxview.engine.analysis import Analysis
from ctxview.engine.report.summary import Summary
from ctxview.engine.threads.link_names import NEAREST, origin_names, turns_of
from ctxview.engine.threads.similarity import setup_keys
from ctxview.engine.threads.thread_names import KnownNames, ThreadStart, name_threads
from ctxview.engine.threads.threads import Threads
from ctxview.ingest.merging import shared_start

MIN_CALLS = 300  # A shorter recording is simply analysed again.
_REVISITED = 16  # A new call often shows that one of this many calls before it was a side request.
_MAX_ANCESTORS = 128
_SUMMARY_STEP = 128


class GrowingAnalysis:
    def __init__(self, first: Analysis, calls: list[Call]) -> None:
        """`calls` are the first analysis's calls as they were read."""
        self.analysis, self._calls = first, calls
        self._named: dict[Hashable, list[int]] = defaultdict(list)
        self._indexed: list[Call] = []
        self._settled, self._settled_calls = Summary(), 0

    def advance(self, recording: Recording) -> Analysis:
        start = shared_start(self._calls, recording.calls) - _REVISITED
        self._calls, grown = recording.calls, None
        if start >= max(MIN_CALLS, len(self._calls) // 2):
            grown = self._grown(recording, start)
        if grown is None or start < self._settled_calls:
            self._settled, self._settled_calls = Summary(), 0
        if grown:
            grown.summary = self._summary_of(grown, start)
        self.analysis = grown or Analysis(recording, self.analysis.config)
        return self.analysis

    def _grown(self, recording: Recording, start: int) -> Analysis | None:
        before, context = self.analysis, self._context_for(start)
        indexes = [*context, *range(start, len(self._calls))]
        part = Analysis(replace(recording, calls=[self._calls[index] for index in indexes]), before.config)
        if _changes_earlier_threads(before.threads, part.threads, indexes, len(context)):
            return None
        calls = before.calls[:start] + part.calls[len(context) :]
        threads = _joined(before.threads, part.threads, indexes, len(context), calls)
        if threads.names[:start] != before.threads.names[:start]:
            return None
        grown = Analysis(replace(recording, calls=calls), before.config, threads=threads)
        grown.replay.continue_from(before.replay, start, context)
        return grown

    def _context_for(self, start: int) -> list[int]:
        self._index()
        tail, threads = self._calls[start:], self.analysis.threads
        chosen = set(range(start - _REVISITED, start))
        names = {name for call in tail for name in (*origin_names(call), *turns_of(call), _chat_name(call))}
        for name in filter(None, names):
            having = self._named.get(name, [])
            if end := bisect_left(having, start):
                chosen.update((having[0], *having[max(end - NEAREST, 0) : end]))
        # Conversations are taken from their start. Otherwise a shared history could be mistaken for a shared
        # system prompt.
        new = set(chosen)
        for _ in range(_MAX_ANCESTORS):
            parents = (threads.parents[index] for index in new if index in threads.continuing)
            new = {parent for parent in parents if parent is not None} - chosen
            chosen |= new
        return sorted(chosen)

    def _index(self) -> None:
        same = shared_start(self._indexed, self._calls)
        for call in self._indexed[same:]:
            for name in _names_of(call):
                self._named[name].pop()
        for index, call in enumerate(self._calls[same:], same):
            for name in _names_of(call):
                self._named[name].append(index)
        self._indexed = self._calls

    def _summary_of(self, analysis: Analysis, start: int) -> Summary:
        replay, end = analysis.replay, start - _SUMMARY_STEP
        if end - self._settled_calls >= _SUMMARY_STEP:
            added = Summary.of(replay, range(self._settled_calls, end))
            self._settled, self._settled_calls = Summary.merged(self._settled, added), end
        return Summary.merged(
            self._settled, Summary.of(replay, range(self._settled_calls, len(replay.calls)))
        )


def _names_of(call: Call) -> set[Hashable]:
    chat = _chat_name(call) if call.request.has_reply else None
    return {*origin_names(call), turns_of(call)[0], call.reply_tag, chat}


def _chat_name(call: Call) -> Hashable:
    """A call with a reply shows that its setup is for conversations, and not for single questions."""
    return "chat", setup_keys(call)[0]


def _changes_earlier_threads(before: Threads, part: Threads, indexes: list[int], first_new: int) -> bool:
    """Returns whether the new calls make another branch of one of their conversations the main one."""
    ancestors: set[int | None] = set(range(first_new, len(indexes)))
    for at in reversed(range(len(indexes))):
        if at in ancestors and part.parents[at] is not None:
            ancestors.add(part.parents[at])
    position_of = {index: at for at, index in enumerate(indexes)}
    for at, index in enumerate(indexes[:first_new]):
        parent = before.parents[index]
        if parent is None or parent in position_of:
            old = None if parent is None else position_of[parent]
            is_same = (old, index in before.forks) == (part.parents[at], at in part.forks)
            if not is_same and not ancestors.isdisjoint((old, part.parents[at])):
                return True
    return False


def _joined(before: Threads, part: Threads, indexes: list[int], first_new: int, calls: list[Call]) -> Threads:
    start = len(calls) - len(indexes) + first_new

    def links(old: list[int | None], new: list[int | None]) -> list[int | None]:
        return old[:start] + [None if link is None else indexes[link] for link in new[first_new:]]

    def members(old: set[int], new: set[int]) -> set[int]:
        return old.difference(range(start, len(before.parents))) | {
            indexes[at] for at in new if at >= first_new
        }

    parents, forks = links(before.parents, part.parents), members(before.forks, part.forks)
    named = name_threads(
        parents, forks, lambda at: ThreadStart.of(calls[at]), KnownNames(before.named, start)
    )
    continuing = members(before.continuing, part.continuing)
    return Threads(parents, forks, links(before.nearest, part.nearest), continuing, named)
