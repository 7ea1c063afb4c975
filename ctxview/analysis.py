"""The answers about a recording, as plain data for both front ends, worked out on demand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ctxview.cache.threads import find_threads
from ctxview.model.calls import Recording
from ctxview.model.errors import CtxviewError
from ctxview.replayed import Replayed
from ctxview.settings import Settings

if TYPE_CHECKING:
    from ctxview.diff.explanation import Diff
    from ctxview.inspection import Inspection, Lens


def pair_of(
    recordings: Sequence[Recording], names: tuple[str, str], numbers: Sequence[int | None]
) -> Recording:
    """A request from each of two recordings, in the order given whatever their times."""
    calls, sides = [], []
    for recording, name, number in zip(recordings, names, numbers, strict=True):
        several = len(recording.calls) > 1
        index = (
            recording.index_of(number)
            if several and number is not None
            else find_threads(recording.calls).last_of_main()
        )
        calls.append(recording.calls[index])
        sides.append(f"{name}, request {index + 1}" if several else name)
    skipped = list(dict.fromkeys(each for recording in recordings for each in recording.skipped))
    size = max(recording.distinct_bytes for recording in recordings)
    return Recording(" and ".join(names), calls, skipped, size, (sides[0], sides[1]))


class Analysis(Replayed):
    """The replay, and a close look at any request in it."""

    def __init__(
        self,
        recording: Recording,
        settings: Settings | None = None,
        tokenizer: str = "auto",
        window: int | None = None,
        buffer: int | None = None,
    ) -> None:
        super().__init__(recording, settings, tokenizer)
        self._window, self._buffer = window, buffer

    def grown(self, recording: Recording) -> Self:
        later = super().grown(recording)
        later._lens = self._lens.on(later)
        return later

    def inspect(self, index: int) -> Inspection:
        return self._lens.inspect(index)

    def diff(self, index: int, earlier: int | None = None) -> Diff | None:
        """Against `earlier`, or else the request that the replay judged it against. The first has none."""
        return self._lens.diff(index, earlier)

    def complete_diff(self, index: int, earlier: int | None = None) -> Diff:
        """For a command, which must give an answer or fail."""
        self.ask_api_for = (index, self.threads.earlier(index) if earlier is None else earlier)
        diff, name = self.diff(index, earlier), self.recording.name
        if diff is None and len(self.calls) == 1:
            raise CtxviewError(f"{name}: it holds one request; give a second file to compare it with")
        if diff is None:
            raise CtxviewError(f"{name}: request 1 continues no other; choose one with --against")
        if diff.case.comparison.relation == "unknown":
            raise CtxviewError(f"{name}: {diff.notes[-1].text}")
        return diff

    @cached_property
    def _lens(self) -> Lens:
        from ctxview.inspection import Lens  # A report has no use for it.

        return Lens(self, self._window, self._buffer)
