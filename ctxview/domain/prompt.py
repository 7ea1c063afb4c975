"""A prompt: the blocks of a request in the order that the cache sees them, and its breakpoints.

The blocks that the server leaves out (deferred tools, the billing block, old thinking) are kept separately,
so that counting, classifying and comparing all see the same prompt.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from ctxview.domain.blocks import Block
from ctxview.domain.location import Location
from ctxview.domain.models import Model
from ctxview.domain.request import History, Request, SentPath
from ctxview.util.json import Steps

Tier = Literal["tools", "system", "messages"]
TIERS: tuple[Tier, ...] = ("tools", "system", "messages")


class Dropped(Enum):
    """Why the server leaves out a block that was sent."""

    BILLING = auto()
    COMPACTED = auto()  # A compaction block replaces everything before it.
    THINKING = auto()  # Older models drop earlier thinking at each new user turn.
    TURN_SCOPED = auto()  # The next user message clears a turn-scoped system message.


class Slot(NamedTuple):
    """A block at its position in one prompt."""

    block: Block
    tier: Tier
    role: str
    steps: Steps
    shorthand: bool = False
    place: SentPath | None = None

    def location(self, inner: Steps = (), offset: int | None = None) -> Location:
        inner = () if self.shorthand else inner
        return Location(self.place.of(inner) if self.place else self.steps + inner, offset)

    @property
    def key(self) -> tuple[str, bytes]:
        """Returns a key that is equal for slots that the cache treats as the same."""
        return self.role, self.block.key

    def renders_as(self, other: Slot) -> bool:
        return (self.role == other.role and self.block is other.block) or self.key == other.key


def bytes_in(slots: Iterable[Slot]) -> int:
    return sum(len(slot.block.json) for slot in slots)


class Breakpoint(NamedTuple):
    location: Location
    ttl: str
    covers: int  # The number of slots in the prefix that ends at this breakpoint.
    automatic: bool = False


class SettledSlots(NamedTuple):
    """The first messages of a prompt, whose slots no later message can change, except by a compaction."""

    history: History | None = None
    slots: Sequence[Slot] = ()
    keeps_thinking: bool = False


NOTHING_SETTLED = SettledSlots()


@dataclass
class Prompt:
    request: Request
    model: Model
    slots: list[Slot] = field(default_factory=list)
    breakpoints: list[Breakpoint] = field(default_factory=list)
    deferred: list[Slot] = field(default_factory=list)  # The deferred tools that were never loaded.
    dropped: dict[Slot, Dropped] = field(default_factory=dict)
    markers: list[tuple[Slot, str]] = field(default_factory=list)  # Every marker that was sent, with its TTL.
    undefined: list[Slot] = field(default_factory=list)  # Blocks that refer to a tool that is not in `tools`.
    settled: SettledSlots = NOTHING_SETTLED

    def start_of(self, tier: Tier) -> int:
        return bisect_left(self.slots, TIERS.index(tier), key=lambda slot: TIERS.index(slot.tier))

    @property
    def cached_slots(self) -> int:
        """Returns the number of slots up to the last breakpoint, or 0 if there is no breakpoint."""
        return self.cached_within(len(self.slots))

    def cached_within(self, slots: int) -> int:
        """Returns the length of the longest prefix of at most `slots` slots that ends at a breakpoint."""
        return max((each.covers for each in self.breakpoints if each.covers <= slots), default=0)

    def tier(self, tier: Tier) -> list[Slot]:
        end = None if tier == TIERS[-1] else self.start_of(TIERS[TIERS.index(tier) + 1])
        return self.slots[self.start_of(tier) : end]
