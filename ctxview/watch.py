"""A recording that is followed as it grows, and what is new in it each time."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ctxview.analysis import Analysis
from ctxview.formats.following import Follower
from ctxview.model.calls import Call, Recording, Skipped
from ctxview.model.errors import CtxviewError

_PAUSE = 0.2  # Seconds between two looks, at least.
_REST = 3  # It pauses so many times as long as the last look took, so a large folder does not fill a core.


class News(NamedTuple):
    """By index into the calls."""

    analysis: Analysis
    calls: list[int]
    misses: list[int]
    moved: dict[int, int]  # Where each earlier call is now: a log is written as calls end, not as they start.
    skipped: list[Skipped]


class Watch:
    def __init__(self, paths: Sequence[Path], analyse: Callable[[Recording], Analysis]) -> None:
        self._follower, self._analyse = Follower(paths), analyse
        self._analysis: Analysis | None = None
        self._places: dict[Hashable, int] = {}
        self._flagged: set[Hashable] = set()
        self._told: set[Skipped] = set()
        self._stopped = Event()
        self.skipped: list[Skipped] = []

    def look(self) -> Analysis | None:
        """None unless something has changed and there is a call."""
        recording = self._follower.poll()
        self.skipped = recording.skipped if recording else self.skipped
        if recording is None or not recording.calls:
            return None
        self._analysis = self._analysis.grown(recording) if self._analysis else self._analyse(recording)
        return self._analysis

    def first(self, before_waiting: Callable[[], None]) -> Analysis:
        if analysis := self.look():
            return analysis
        before_waiting()
        if analysis := next(iter(self), None):
            return analysis
        raise CtxviewError(str(self.skipped[0]) if self.skipped else "the input ended before any call")

    def __iter__(self) -> Iterator[Analysis]:
        """Until it is stopped, or its pipe ends."""
        pause = _PAUSE
        while not (self._follower.has_ended or self._stopped.wait(pause)):
            began = time.thread_time()
            analysis = self.look()
            pause = max(_PAUSE, _REST * (time.thread_time() - began))
            if analysis:
                yield analysis

    def stop(self) -> None:
        self._stopped.set()

    def news(self, analysis: Analysis) -> News:
        """Since this was last asked. It replays every call."""
        keys, before = list(_keys(analysis.calls)), self._places
        self._places = {key: index for index, key in enumerate(keys)}
        misses = sorted(index for index, _ in analysis.summary.misses if keys[index] not in self._flagged)
        skipped = [each for each in analysis.recording.skipped if each not in self._told]
        self._flagged.update(keys[index] for index in misses)
        self._told.update(skipped)
        moved = {was: self._places[key] for key, was in before.items() if key in self._places}
        return News(analysis, [n for n, key in enumerate(keys) if key not in before], misses, moved, skipped)


def _keys(calls: Sequence[Call]) -> Iterator[Hashable]:
    """The same for a call each time that it is read, though its usage may have grown."""
    alike: Counter[Hashable] = Counter()
    for call in calls:
        key = call.reply_id or (call.session, call.time, call.request.message_count)
        alike[key] += 1
        yield key, alike[key]
