"""A key for each prefix of a prompt, as the cache makes them: a running hash of parameters and blocks."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from itertools import accumulate, compress, count
from operator import ne

import msgspec

from ctxview.cache.parameters import keyed_params
from ctxview.model.prompt import TIERS, Breakpoint, Prompt
from ctxview.tokens.counter import TokenCounter


class Chain:
    def __init__(self, prompt: Prompt, workspace: str = "", like: Chain | None = None) -> None:
        """What it has in common with `like`, such as its parent, is taken over instead of worked out."""
        self.prompt, self.workspace = prompt, workspace
        params = (msgspec.json.encode(keyed_params(prompt, tier), order="sorted") for tier in TIERS)
        self._seeds = dict(zip(TIERS, (hash((workspace, upto)) for upto in accumulate(params)), strict=True))
        reused = self._same_slots(like) if like else 0
        # Both by the number of slots in the prefix.
        self.keys: list[int] = like.keys[: reused + 1] if like else [0]
        self._counted: list[float] = like._counted[: reused + 1] if like else [0.0]
        for slot in prompt.slots[reused:]:
            self.keys.append(hash((self.keys[-1], self._seeds[slot.tier], slot.role, slot.block.key)))

    def marked(self, breakpoints: list[Breakpoint]) -> Chain:
        """Markers are not in the keys, so nothing is worked out again."""
        other = copy(self)
        other.prompt = replace(self.prompt, breakpoints=breakpoints)
        return other

    def holds(self, slots: int, key: int) -> bool:
        return slots < len(self.keys) and self.keys[slots] == key

    def shared_with(self, other: Chain) -> int:
        lengths = range(1, len(self.keys))
        return bisect_left(lengths, True, key=lambda slots: not other.holds(slots, self.keys[slots]))

    def counted(self, slots: int, counter: TokenCounter) -> float:
        """The offline count of the first blocks."""
        for each in counter.slots(self.prompt, len(self._counted) - 1, slots):
            self._counted.append(self._counted[-1] + each.tokens)
        return self._counted[slots]

    def _same_slots(self, other: Chain) -> int:
        ours, theirs = self.prompt.slots, other.prompt.slots
        ends = [self.prompt.start_of(tier) for tier in TIERS if self._seeds[tier] != other._seeds[tier]]
        return min(*ends, len(ours), next(compress(count(), map(ne, ours, theirs)), len(theirs)))


class Prefixes:
    """The prefixes that sessions have sent, to tell how many really share one."""

    def __init__(self, prompts: Iterable[tuple[str, Prompt]]) -> None:
        """Each prompt comes with its session. One that is incomplete tells nothing about prefixes."""
        self._by_session: dict[str, set[int]] = {}
        chain = None
        for session, prompt in prompts:
            if prompt.request.gap is None:
                chain = Chain(prompt, like=chain)
                self._by_session.setdefault(session, set()).update(chain.keys)

    @property
    def sessions(self) -> int:
        return len(self._by_session)

    def sessions_sharing(self, prompt: Prompt, slots: int) -> int:
        key = Chain(prompt).keys[slots]
        return sum(key in keys for keys in self._by_session.values())
