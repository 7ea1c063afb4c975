"""Follows a recording as it grows, and finds what is new after each change."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ctxview.domain.calls import Call, Recording, Skipped
from ctxview.engine.analysis import Analysis
from ctxview.features.growth import GrowingAnalysis
from ctxview.ingest.merging import moved_calls
from ctxview.ingest.tail import TailLoader
from ctxview.util.errors import CtxviewError

_MIN_PAUSE = 0.2  # The shortest pause between two polls, in seconds.
_PAUSE_FACTOR = 3  # The pause is this multiple of the last poll's CPU time, to limit the load.


class FollowUpdate(NamedTuple):
    """What is new since the last update. The numbers are indexes into the calls."""

    analysis: Analysis
    calls: list[int]
    misses: list[int]
    moved: dict[int, int]  # Old index to new. A log lists calls as they end, so a new one may sort earlier.
    skipped: list[Skipped]


class RecordingFollower:
    def __init__(self, paths: Sequence[Path], analyse: Callable[[Recording], Analysis]) -> None:
        self._loader, self._analyse = TailLoader(paths), analyse
        self._growing: GrowingAnalysis | None = None
        self._calls: list[Call] = []
        self._reported_misses: set[int] = set()
        self._reported_skips: set[Skipped] = set()
        self._stopped = Event()
        self.skipped: list[Skipped] = []

    def poll(self) -> Analysis | None:
        """Returns a new analysis, or None if nothing has changed or there is no call yet."""
        recording = self._loader.poll()
        self.skipped = recording.skipped if recording else self.skipped
        if recording is None or not recording.calls:
            return None
        if self._growing:
            return self._growing.advance(recording)
        self._growing = GrowingAnalysis(self._analyse(recording), recording.calls)
        return self._growing.analysis

    def first(self, before_waiting: Callable[[], None]) -> Analysis:
        """Waits for the first call and returns its analysis. Raises if the input ends without a call."""
        if analysis := self.poll():
            return analysis
        before_waiting()
        if analysis := next(iter(self), None):
            return analysis
        raise CtxviewError(str(self.skipped[0]) if self.skipped else "the input ended with no call in it")

    def __iter__(self) -> Iterator[Analysis]:
        """Yields an analysis after each change, until `stop` is called or the pipe ends."""
        pause = _MIN_PAUSE
        while not (self._loader.has_ended or self._stopped.wait(pause)):
            began = time.thread_time()
            analysis = self.poll()
            pause = max(_MIN_PAUSE, _PAUSE_FACTOR * (time.thread_time() - began))
            if analysis:
                yield analysis

    def stop(self) -> None:
        self._stopped.set()

    def update(self, analysis: Analysis) -> FollowUpdate:
        """Returns what is new since the last update."""
        moved, self._calls = moved_calls(self._calls, analysis.calls), analysis.calls
        reported = {moved[index] for index in self._reported_misses if index in moved}
        misses = [index for index, _ in analysis.summary.wasteful if index not in reported]
        skipped = [each for each in analysis.recording.skipped if each not in self._reported_skips]
        self._reported_misses = reported.union(misses)
        self._reported_skips.update(skipped)
        new = sorted(set(range(len(analysis.calls))).difference(moved.values()))
        return FollowUpdate(analysis, new, misses, moved, skipped)
