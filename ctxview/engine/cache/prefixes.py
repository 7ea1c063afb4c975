"""The cache key and the size in tokens of each prefix of a prompt.

If the total size and the sizes of the matching cache entries are known, most prefixes need no counting. For a
prefix that ends between two known sizes, only the blocks between those two are counted.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress, count
from operator import ne
from typing import NamedTuple

import msgspec

from ctxview.claude.api.cache_key import MODEL_DEPENDENT, keyed_params
from ctxview.domain.calls import Call
from ctxview.domain.prompt import TIERS, Breakpoint, Prompt
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import fit_to_total


class CacheScope(NamedTuple):
    """What a cache entry belongs to, besides its prompt."""

    workspace: str = ""
    provider: str = ""
    settings: bytes = b""  # The effort and thinking, if the model keys its whole prompt by them.

    def for_call(self, call: Call, prompt: Prompt) -> CacheScope:
        """Returns the scope of a call. This scope supplies the values that the call does not record."""
        settings = b""
        if call.planned and call.planned.keys_setup:
            keyed = keyed_params(prompt, "messages")
            settings = msgspec.json.encode([keyed[name] for name in MODEL_DEPENDENT], order="sorted")
        return CacheScope(call.workspace or self.workspace, call.provider or self.provider, settings)


ONE_CACHE = CacheScope()


class PrefixHashes:
    def __init__(
        self, prompt: Prompt, scope: CacheScope = ONE_CACHE, base: PrefixHashes | None = None
    ) -> None:
        """Hashes each prefix. To save time, it reuses the hashes shared with `base`, such as the parent's."""
        self.prompt, self.scope = prompt, scope
        params = (msgspec.json.encode(keyed_params(prompt, tier), order="sorted") for tier in TIERS)
        self._seeds = dict(zip(TIERS, (hash((scope, upto)) for upto in accumulate(params)), strict=True))
        reused = self._same_slots(base) if base else 0
        # Both lists are indexed by the number of slots in the prefix.
        self.keys: list[int] = base.keys[: reused + 1] if base else [0]
        self._counted: list[float] = base._counted[: reused + 1] if base else [0.0]
        for slot in prompt.slots[reused:]:
            self.keys.append(hash((self.keys[-1], self._seeds[slot.tier], slot.key)))

    def marked(self, breakpoints: list[Breakpoint]) -> PrefixHashes:
        """Returns a copy with other breakpoints. Breakpoints do not affect the keys, so those are reused."""
        other = copy(self)
        other.prompt = replace(self.prompt, breakpoints=breakpoints)
        return other

    def has_prefix(self, slots: int, key: int) -> bool:
        return slots < len(self.keys) and self.keys[slots] == key

    def shared_with(self, other: PrefixHashes) -> int:
        lengths = range(1, len(self.keys))
        return bisect_left(lengths, True, key=lambda slots: not other.has_prefix(slots, self.keys[slots]))

    def counted(self, slots: int, counter: TokenCounter) -> float:
        """Returns the offline token count of the first `slots` blocks."""
        for each in counter.slots(self.prompt, len(self._counted) - 1, slots):
            self._counted.append(self._counted[-1] + each.tokens)
        return self._counted[slots]

    def _same_slots(self, other: PrefixHashes) -> int:
        ours, theirs = self.prompt.slots, other.prompt.slots
        ends = [self.prompt.start_of(tier) for tier in TIERS if self._seeds[tier] != other._seeds[tier]]
        return min(*ends, len(ours), next(compress(count(), map(ne, ours, theirs)), len(theirs)))


class SessionPrefixes:
    """The prefixes that each session has sent, for counting how many sessions really share a prefix."""

    def __init__(self, prompts: Iterable[tuple[str, Prompt]]) -> None:
        """Takes (session, prompt) pairs. It skips incomplete requests, whose prefixes are unknown."""
        self._by_session: dict[str, set[int]] = {}
        hashes = None
        for session, prompt in prompts:
            if prompt.request.missing is None:
                hashes = PrefixHashes(prompt, base=hashes)
                self._by_session.setdefault(session, set()).update(hashes.keys)

    @property
    def sessions(self) -> int:
        return len(self._by_session)

    def sessions_sharing(self, prompt: Prompt, slots: int) -> int:
        key = PrefixHashes(prompt).keys[slots]
        return sum(key in keys for keys in self._by_session.values())


class PrefixSizes:
    def __init__(
        self, hashes: PrefixHashes, counter: TokenCounter, total: int | None, known: dict[int, int]
    ) -> None:
        """`known` maps a prefix's length in slots to its tokens. It is used only if `total` is given too."""
        self._hashes, self._counter, self._total = hashes, counter, total
        self._closing = sum(count.tokens for count in counter.closing(hashes.prompt).values())
        self._sizes = known
        self.is_scaled = total is not None
        if total is not None:
            self._sizes.setdefault(len(hashes.prompt.slots), max(round(total - self._closing), 0))

    @cached_property
    def total(self) -> int:
        if self._total is not None:
            return self._total
        return round(self._counted(len(self._hashes.prompt.slots)) + self._closing)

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
        return sum(count.tokens for count in self._counter.opening(self._hashes.prompt).values())

    def _counted(self, slots: int) -> float:
        return self.opening + self._hashes.counted(slots, self._counter)

    def _measure_around(self, slots: int) -> None:
        prompt, ends = self._hashes.prompt, [0, *sorted(self._sizes)]
        after = bisect_left(ends, slots)
        start, end = ends[after - 1], ends[after]
        opening = [] if start else list(self._counter.opening(prompt).values())
        reached = self.prefix(start)
        counts = [*opening, *self._counter.slots(prompt, start, end)]
        sizes = list(accumulate(fit_to_total(counts, max(self.prefix(end) - reached, 0))))[len(opening) : -1]
        self._sizes.update((slot, round(reached + size)) for slot, size in enumerate(sizes, start + 1))
