"""One request, as the rules that need no other request see it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from ctxview.analysis import Analysis
from ctxview.cache.prefixes import Chain
from ctxview.cache.ruler import Ruler
from ctxview.lint.findings import over_a_hit, written
from ctxview.rulebook import CheckSettings


class Subject:
    def __init__(self, analysis: Analysis, settings: CheckSettings, index: int, thread: list[int]) -> None:
        self.analysis, self.settings, self.index = analysis, settings, index
        self.call, self.prompt = analysis.calls[index], analysis.prompt(index)
        self.turn = analysis.replay.turn(index)
        self.is_first, self.is_last = index == thread[0], index == thread[-1]
        self.next = next((later for later in thread if later > index), None)

    @cached_property
    def ruler(self) -> Ruler:
        first = self.call.usage and self.call.usage.first_pass
        return Ruler(Chain(self.prompt), self.analysis.counter, first.prompt_tokens if first else None, {})

    @cached_property
    def has_reply(self) -> bool:
        return self.prompt.has_reply

    @cached_property
    def last_question(self) -> str | int | None:
        """Its index among the messages."""
        return next((slot.steps[1] for slot in reversed(self.prompt.slots) if slot.role == "user"), None)

    @cached_property
    def _bytes_before(self) -> list[int]:
        return list(accumulate((len(slot.block.json) for slot in self.prompt.slots), initial=0))

    def bytes_in(self, start: int, end: int) -> int:
        return max(self._bytes_before[end] - self._bytes_before[start], 0)

    def at_risk(self, position: int) -> tuple[int, float | None]:
        """What a change of one slot would have written again, and its price."""
        marks = self.prompt.breakpoints
        kept = self.ruler.prefix(self.prompt.marked_within(position))
        kept = kept if kept >= self.prompt.model.shortest_cached else 0
        tokens = self.ruler.prefix(marks[-1].covers) - kept
        return tokens, over_a_hit(self.analysis, self.index, written(tokens, marks[-1].ttl))


def subjects_of(analysis: Analysis, settings: CheckSettings) -> Iterator[Subject]:
    """Each thread's first, largest and last request. What changes between them, the replay finds."""
    threads: dict[int, list[int]] = {}
    for index, number in enumerate(analysis.threads.ids):
        if analysis.calls[index].request.gap is None:
            threads.setdefault(number, []).append(index)
    for thread in threads.values():
        largest = max(thread, key=lambda index: analysis.replay.turn(index).tokens or 0)
        for index in dict.fromkeys((thread[0], largest, thread[-1])):
            yield Subject(analysis, settings, index, thread)
