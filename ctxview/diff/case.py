"""Two prompts to be explained, and what is worked out about them only when it is needed."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from ctxview.cache.divergence import Comparison
from ctxview.diff.alignment import Pair, align
from ctxview.model.prompt import Prompt, Slot


class Tie(Enum):
    """What the earlier request is to the later one."""

    PARENT = auto()
    FORKED_FROM = auto()
    CHOSEN = auto()  # The user set the two side by side.
    SIBLING = auto()  # In another conversation, with a setup so like it that it was meant to be shared.
    NONE = auto()

    @cached_property
    def starts_thread(self) -> bool:
        return self in (Tie.SIBLING, Tie.NONE)


@dataclass(frozen=True)
class Case:
    before: Prompt
    after: Prompt
    comparison: Comparison
    tie: Tie

    @cached_property
    def pairs(self) -> list[Pair]:
        return align(self.before, self.after)

    def slots(self, tier: str, *states: str) -> list[Slot]:
        return [pair.slot for pair in self.pairs if pair.state in states and pair.slot.tier == tier]

    @cached_property
    def at_divergence(self) -> list[Pair]:
        """The pairs that the two divergent blocks belong to: one, if they are counterparts."""
        divergence = self.comparison.divergence
        old, new = (divergence.old, divergence.new) if divergence else (None, None)
        return [p for p in self.pairs if (p.old and p.old.slot == old) or (p.new and p.new.slot == new)]

    @property
    def is_edit(self) -> bool:
        """One divergent block is an edit of the other."""
        return [pair.state for pair in self.at_divergence] == ["edited"]

    @property
    def changed_in_place(self) -> bool:
        """One divergent block is an edit of the other, or else stands in for it."""
        divergence, states = self.comparison.divergence, sorted(pair.state for pair in self.at_divergence)
        return bool(divergence and divergence.old and divergence.new) and states in (
            ["edited"],
            ["added", "removed"],
        )
