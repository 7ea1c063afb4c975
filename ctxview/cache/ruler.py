"""The size of any prefix of one prompt, counting as little as it can.

With the whole size known, and the sizes of the entries on the way, only a prefix that ends between two of
those has to be counted, and then only that stretch.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate

from ctxview.cache.prefixes import Chain
from ctxview.tokens.counter import TokenCounter
from ctxview.tokens.sizes import stretched


class Ruler:
    def __init__(self, chain: Chain, counter: TokenCounter, total: int | None, known: dict[int, int]) -> None:
        """`known` gives tokens by slots. It is used only if the true `total` is there too."""
        self._chain, self._counter, self._total = chain, counter, total
        self._closing = sum(count.tokens for count in counter.closing(chain.prompt).values())
        self._sizes = known
        self.is_scaled = total is not None
        if total is not None:
            self._sizes.setdefault(len(chain.prompt.slots), max(round(total - self._closing), 0))

    @cached_property
    def total(self) -> int:
        if self._total is not None:
            return self._total
        return round(self._counted(len(self._chain.prompt.slots)) + self._closing)

    def prefix(self, slots: int) -> int:
        if not slots:
            return 0
        if self._total is None:
            return round(self._counted(slots))
        if slots not in self._sizes:
            self._measure_around(slots)
        return min(self._sizes[slots], self._total)

    def block(self, position: int) -> float:
        return max(self.prefix(position + 1) - (self.prefix(position) if position else self.opening), 0)

    @cached_property
    def opening(self) -> float:
        return sum(count.tokens for count in self._counter.opening(self._chain.prompt).values())

    def _counted(self, slots: int) -> float:
        return self.opening + self._chain.counted(slots, self._counter)

    def _measure_around(self, slots: int) -> None:
        prompt, ends = self._chain.prompt, [0, *sorted(self._sizes)]
        after = bisect_left(ends, slots)
        start, end = ends[after - 1], ends[after]
        opening = [] if start else list(self._counter.opening(prompt).values())
        reached = self.prefix(start)
        counts = [*opening, *self._counter.slots(prompt, start, end)]
        sizes = list(accumulate(stretched(counts, max(self.prefix(end) - reached, 0))))[len(opening) : -1]
        self._sizes.update((slot, round(reached + size)) for slot, size in enumerate(sizes, start + 1))
