"""Threads side by side, as in a graph of commits. A lane is used again once its thread has ended."""

from __future__ import annotations

from rich.text import Text

from ctxview.render.palette import OWN_COLOURS

_MOST_LANES = 5  # The last takes every thread that finds no other.


class Lanes:
    def __init__(self, thread_ids: list[int]) -> None:
        self._ids = thread_ids
        ends = {thread: index for index, thread in enumerate(thread_ids)}
        self._lane_of: dict[int, int] = {}
        self._open: list[tuple[int | None, ...]] = []  # For each row, the thread in each lane.
        lanes: list[int | None] = [None] * _MOST_LANES
        for index, thread in enumerate(thread_ids):
            lane = self._lane_of.setdefault(thread, lanes.index(None) if None in lanes else _MOST_LANES - 1)
            lanes[lane] = thread
            self._open.append(tuple(lanes))
            if ends[thread] == index:
                lanes[lane] = None
        self.count = max(self._lane_of.values(), default=0) + 1
        self.several_threads = len(ends) > 1

    def colour(self, index: int) -> str:
        return _colour(self._ids[index])

    def at(self, index: int) -> Text:
        own = self._ids[index]
        return Text.assemble(
            *(
                " " if thread is None else ("●" if thread == own else "│", _colour(thread))
                for thread in self._open[index][: self.count]
            )
        )


def _colour(thread: int) -> str:
    """The first of the colours is a red, which is kept for misses."""
    return OWN_COLOURS[1 + thread % (len(OWN_COLOURS) - 1)]
