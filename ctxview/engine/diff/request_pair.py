"""Two prompts and their comparison. The alignment of their blocks is computed only when needed."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from ctxview.domain.prompt import Prompt, Slot
from ctxview.engine.cache.divergence import Comparison, compare
from ctxview.engine.diff.alignment import BlockPair, align


class Relationship(Enum):
    """How the earlier request is related to the later one."""

    PARENT = auto()
    FORKED_FROM = auto()
    CHOSEN = auto()  # The user chose to compare these two requests.
    SIBLING = auto()  # The earlier request is in another conversation, but was meant to share its setup.
    NONE = auto()

    @cached_property
    def starts_thread(self) -> bool:
        return self in (Relationship.SIBLING, Relationship.NONE)


@dataclass(frozen=True)
class RequestPair:
    before: Prompt
    after: Prompt
    comparison: Comparison
    relationship: Relationship

    @classmethod
    def of(cls, before: Prompt, after: Prompt, relationship: Relationship) -> RequestPair:
        return cls(before, after, compare(before, after), relationship)

    @cached_property
    def pairs(self) -> list[BlockPair]:
        return align(self.before, self.after)

    def slots(self, tier: str, *states: str) -> list[Slot]:
        return [pair.slot for pair in self.pairs if pair.state in states and pair.slot.tier == tier]

    @cached_property
    def at_divergence(self) -> list[BlockPair]:
        """Returns the pairs that contain the two divergent blocks, or one pair if they were matched."""
        divergence = self.comparison.divergence
        old, new = (divergence.old, divergence.new) if divergence else (None, None)
        return [p for p in self.pairs if (p.old and p.old.slot == old) or (p.new and p.new.slot == new)]

    @cached_property
    def is_edit(self) -> bool:
        """Returns whether one divergent block is an edit of the other."""
        return [pair.state for pair in self.at_divergence] == ["edited"]

    @cached_property
    def changed_in_place(self) -> bool:
        """Returns whether one divergent block is an edit of the other, or replaces it."""
        divergence, states = self.comparison.divergence, sorted(pair.state for pair in self.at_divergence)
        has_both = bool(divergence and divergence.old and divergence.new)
        return has_both and states in (["edited"], ["added", "removed"])
