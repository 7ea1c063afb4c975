"""The cache key and the size in tokens of each prefix of a prompt.

If the total size and the sizes of the matching cache entries are known, most prefixes need no counting. For a
prefix that ends between two known sizes, only the blocks between those two are counted.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, final

import msgspec
from msgspec.structs import replace

from ctxview.claude.api.cache_key import MODEL_DEPENDENT, has_same_key_params, keyed_params
from ctxview.domain.calls import Call
from ctxview.domain.prompt import TIERS, Breakpoint, Prompt, Tier
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import fit_to_total
from ctxview.util.shared_list import SharedList

if TYPE_CHECKING:
    from ctxview.engine.cache.entries import CacheEntry

_FEW_SLOTS = 8  # Hashing this many slots is faster than comparing two prompts.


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
        elif not (call.workspace or call.provider):
            return self
        return CacheScope(call.workspace or self.workspace, call.provider or self.provider, settings)


ONE_CACHE = CacheScope()


@final
class PrefixHashes:
    __slots__ = ("_counted", "_counted_slots", "_original", "_seeds", "keys", "prompt", "scope")

    def __init__(
        self, prompt: Prompt, scope: CacheScope = ONE_CACHE, base: PrefixHashes | None = None
    ) -> None:
        """Hashes each prefix. To save time, it reuses the hashes shared with `base`, such as the parent's."""
        self.prompt, self.scope = prompt, scope
        self._seeds: dict[Tier, int]
        if base and base.scope == scope and has_same_key_params(base.prompt, prompt):
            self._seeds, reused = base._seeds, _surely_same(prompt, base.prompt)
        else:
            params = (msgspec.json.encode(keyed_params(prompt, tier), order="sorted") for tier in TIERS)
            self._seeds = dict(zip(TIERS, (hash((scope, upto)) for upto in accumulate(params)), strict=True))
            reused = self._same_slots(base) if base else 0
        # Both lists are indexed by the number of slots in the prefix.
        known = base.keys if base else SharedList.of([0])
        key, seeds, keys = known[reused], self._seeds, []
        for slot in prompt.slot_list.between(reused, prompt.length):
            key = hash((key, seeds[slot.tier], slot.role, slot.block.key))
            keys.append(key)
        self.keys: SharedList[int] = known.continued(reused + 1, keys, prompt.slot_list.shared + 1)
        self._counted: SharedList[float] | None = None
        self._counted_slots = 0
        # A copy from `marked` asks its original for token counts, so that all copies share them.
        self._original: PrefixHashes | None = None
        if base and base._counted_slots:
            self._counted, self._counted_slots = base._counted, min(base._counted_slots, reused)

    def marked(self, breakpoints: list[Breakpoint]) -> PrefixHashes:
        """Returns a copy with other breakpoints. Breakpoints do not affect the keys, so those are reused."""
        other = PrefixHashes.__new__(PrefixHashes)
        other.prompt, other.scope = replace(self.prompt, breakpoints=breakpoints), self.scope
        other._seeds, other.keys = self._seeds, self.keys
        other._counted, other._counted_slots = self._counted, self._counted_slots
        other._original = self._original or self
        return other

    def has_prefix(self, slots: int, key: int) -> bool:
        return slots <= self.prompt.length and self.keys[slots] == key

    def shared_with(self, other: PrefixHashes) -> int:
        return self.keys.common(other.keys) - 1

    def counted(self, slots: int, counter: TokenCounter) -> float:
        """Returns the offline token count of the first `slots` blocks."""
        if self._original:
            return self._original.counted(slots, counter)
        sums, done = self._counted or SharedList.of([0.0]), self._counted_slots
        if slots > done:
            counts = (each.tokens for each in counter.slots(self.prompt, done, slots))
            _, *added = accumulate(counts, initial=sums[done])
            sums = sums.continued(done + 1, added, min(self.keys.shared, slots + 1))
            self._counted, self._counted_slots = sums, slots
        return sums[slots]

    def _same_slots(self, other: PrefixHashes) -> int:
        ends = [self.prompt.start_of(tier) for tier in TIERS if self._seeds[tier] != other._seeds[tier]]
        return min([*ends, self.prompt.slot_list.common(other.prompt.slot_list)])


def _surely_same(one: Prompt, other: Prompt) -> int:
    """Returns how many slots at the start are equal, or fewer if that saves comparing them."""
    ours, theirs = one.slot_list, other.slot_list
    if ours.head is theirs.head:
        return ours.shared if ours.shared < theirs.shared else theirs.shared
    is_short = one.length - one.setup.layout.length < _FEW_SLOTS
    return one.setup.layout.length if is_short and one.setup is other.setup else ours.common(theirs)


class SessionPrefixes:
    """The prefixes that each session has sent, for counting how many sessions really share a prefix."""

    def __init__(self, prompts: Iterable[tuple[str, Prompt]]) -> None:
        """Takes (session, prompt) pairs. It skips incomplete requests, whose prefixes are unknown."""
        self._by_session: dict[str, set[int]] = {}
        hashes = None
        for session, prompt in prompts:
            if prompt.request.missing is None:
                hashes = PrefixHashes(prompt, base=hashes)
                self._by_session.setdefault(session, set()).update(hashes.keys.between(0, prompt.length + 1))

    @property
    def sessions(self) -> int:
        return len(self._by_session)

    def sessions_sharing(self, prompt: Prompt, slots: int) -> int:
        key = PrefixHashes(prompt).keys[slots]
        return sum(key in keys for keys in self._by_session.values())


@final
class PrefixSizes:
    __slots__ = ("_counter", "_entries", "_hashes", "_opening", "_sizes", "_total", "is_scaled")

    def __init__(
        self,
        hashes: PrefixHashes,
        counter: TokenCounter,
        total: int | None,
        entries: Mapping[int, CacheEntry],
    ) -> None:
        """`entries` has the cache's entries by key. Their sizes are used only if `total` is given too."""
        self._hashes, self._counter, self._total, self._entries = hashes, counter, total, entries
        self._sizes: dict[int, int] = {0: 0}
        self._opening: float | None = None
        self.is_scaled = total is not None

    @property
    def total(self) -> int:
        if self._total is None:
            prompt = self._hashes.prompt
            self._total = round(self._counted(prompt.length) + self._counter.closing_tokens(prompt))
        return self._total

    def prefix(self, slots: int) -> int:
        size = self._sizes.get(slots)
        if size is not None:
            return size
        if not self.is_scaled:
            return self._sizes.setdefault(slots, round(self._counted(slots)))
        size = self._known(slots)
        return self._measure_around(slots) if size is None else size

    def block(self, position: int) -> float:
        return max(self.prefix(position + 1) - (self.prefix(position) if position else self.opening), 0)

    @property
    def opening(self) -> float:
        if self._opening is None:
            self._opening = sum(count.tokens for count in self._counter.opening(self._hashes.prompt).values())
        return self._opening

    def _counted(self, slots: int) -> float:
        return self.opening + self._hashes.counted(slots, self._counter)

    def _known(self, slots: int) -> int | None:
        """Returns the size of a prefix that needs no counting, and remembers it."""
        hashes, total = self._hashes, self._total or 0
        entry = self._entries.get(hashes.keys[slots])
        size = entry.tokens if entry else None
        if size is None and slots == hashes.prompt.length:
            closing = self._counter.closing_tokens(hashes.prompt)
            size = round(total - closing) if total > closing else 0
        if size is not None:
            size = self._sizes[slots] = size if size < total else total
        return size

    def _measure_around(self, slots: int) -> int:
        prompt, start, end = self._hashes.prompt, slots - 1, slots + 1
        while start not in self._sizes and self._known(start) is None:
            start -= 1
        while end not in self._sizes and self._known(end) is None:
            end += 1
        opening = [] if start else list(self._counter.opening(prompt).values())
        reached = self.prefix(start)
        counts = [*opening, *self._counter.slots(prompt, start, end)]
        sizes = list(accumulate(fit_to_total(counts, max(self.prefix(end) - reached, 0))))[len(opening) : -1]
        self._sizes.update((slot, round(reached + size)) for slot, size in enumerate(sizes, start + 1))
        return self._sizes[slots]
