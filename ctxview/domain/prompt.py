"""A prompt: the blocks of a request in the order that the cache sees them, and its breakpoints.

The blocks that the server leaves out (deferred tools, the billing block, old thinking) are kept separately,
so that counting, classifying and comparing all see the same prompt.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from typing import Literal, final

from msgspec import Struct
from msgspec.structs import replace

from ctxview.domain.blocks import Block
from ctxview.domain.location import Location
from ctxview.domain.models import Model
from ctxview.domain.request import History, Request, SentPath
from ctxview.util.json import Steps
from ctxview.util.shared_list import SharedList

Tier = Literal["tools", "system", "messages"]
TIERS: tuple[Tier, ...] = ("tools", "system", "messages")


class Dropped(Enum):
    """Why the server leaves out a block that was sent."""

    BILLING = auto()
    COMPACTED = auto()  # A compaction block replaces everything before it.
    THINKING = auto()  # Older models drop earlier thinking at each new user turn.
    TURN_SCOPED = auto()  # The next user message clears a turn-scoped system message.


@final
class Slot(Struct, frozen=True, gc=False):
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
    def address(self) -> tuple[int, int]:
        """Returns the index of the block's group in `groups_of`, and the index of the block in that group."""
        steps = self.steps
        group = 2 + int(steps[1]) if steps[0] == "messages" else int(steps[0] == "system")
        return group, steps[-1] if isinstance(steps[-1], int) else 0

    @property
    def key(self) -> tuple[str, bytes]:
        """Returns a key that is equal for slots that the cache treats as the same."""
        return self.role, self.block.key

    def renders_as(self, other: Slot) -> bool:
        return (self.role == other.role and self.block is other.block) or self.key == other.key


def bytes_in(slots: Iterable[Slot]) -> int:
    return sum([len(slot.block.json) for slot in slots])


@final
class Breakpoint(Struct, frozen=True, gc=False):
    location: Location
    ttl: str
    covers: int  # The number of slots in the prefix that ends at this breakpoint.
    automatic: bool = False


class ToolUse(Enum):
    DEFERRED = auto()  # The slot is a deferred tool.
    LOADED = auto()  # The slot is a deferred tool that a reference loaded.
    UNDEFINED = auto()  # The slot refers to a tool that is not in `tools`.


SlotNote = tuple[Slot, Dropped | ToolUse | str]  # A string is the TTL of a marker that was sent.


@final
class Layout(Struct, frozen=True, eq=False, gc=False):
    """What the tools and system prompt of a request give, or its messages up to some point."""

    length: int  # The number of slots from the start of the prompt.
    breakpoints: tuple[Breakpoint, ...] = ()
    notes: tuple[SlotNote, ...] = ()
    has_image: bool = False
    cites: bool = False


@final
class Setup(Struct, frozen=True, eq=False):
    """The tools and the system prompt. All the requests that send the same ones share this object."""

    slots: list[Slot]
    system_start: int
    layout: Layout
    deferred: dict[str, Slot]
    has_billing_block: bool


@final
class Settled(Struct, frozen=True, eq=False, gc=False):
    """The first messages of a prompt, whose slots no later message can change, except by a compaction."""

    history: History | None
    layout: Layout
    keeps_thinking: bool


@final
class Prompt(Struct, frozen=True, eq=False, dict=True):
    request: Request
    model: Model
    length: int  # The number of slots.
    slot_list: SharedList[Slot]  # Use this in place of `slots` for work that is done for every call.
    breakpoints: list[Breakpoint]
    setup: Setup
    settled: Settled
    messages: Layout

    @cached_property
    def slots(self) -> list[Slot]:
        return self.slot_list.between(0, self.length)

    @property
    def has_image(self) -> bool:
        return self.messages.has_image or self.setup.layout.has_image

    @property
    def cites(self) -> bool:
        return self.messages.cites or self.setup.layout.cites

    @property
    def markers(self) -> list[tuple[Slot, str]]:
        """Returns every marker that was sent, with its TTL."""
        return [(slot, note) for slot, note in self._notes if isinstance(note, str)]

    @cached_property
    def dropped(self) -> dict[Slot, Dropped]:
        return {slot: note for slot, note in self._notes if isinstance(note, Dropped)}

    @cached_property
    def deferred(self) -> list[Slot]:
        """Returns the deferred tools that were never loaded."""
        loaded = set(self._noted(ToolUse.LOADED))
        return [slot for slot in self._noted(ToolUse.DEFERRED) if slot not in loaded]

    @property
    def undefined(self) -> list[Slot]:
        """Returns the blocks that refer to a tool that is not in `tools`."""
        return self._noted(ToolUse.UNDEFINED)

    @property
    def _notes(self) -> tuple[SlotNote, ...]:
        return self.setup.layout.notes + self.messages.notes

    def _noted(self, use: ToolUse) -> list[Slot]:
        return [slot for slot, note in self._notes if note is use]

    def start_of(self, tier: Tier) -> int:
        if tier == "messages":
            return self.setup.layout.length
        return self.setup.system_start if tier == "system" else 0

    def end_of(self, tier: Tier) -> int:
        if tier == "messages":
            return self.length
        return self.setup.layout.length if tier == "system" else self.setup.system_start

    @property
    def cached_slots(self) -> int:
        """Returns the number of slots up to the last breakpoint, or 0 if there is no breakpoint."""
        return self.cached_within(self.length)

    def cached_within(self, slots: int) -> int:
        """Returns the length of the longest prefix of at most `slots` slots that ends at a breakpoint."""
        return max((each.covers for each in self.breakpoints if each.covers <= slots), default=0)

    def tier(self, tier: Tier) -> list[Slot]:
        return self.slot_list.between(self.start_of(tier), self.end_of(tier))

    def with_slots(self, slots: list[Slot]) -> Prompt:
        """Returns a copy with other slots in its messages. `slots` must start with the setup's slots."""
        has_image, cites = (
            any(each.block.has_image for each in slots),
            any(each.block.cites for each in slots),
        )
        messages = replace(self.messages, length=len(slots), has_image=has_image, cites=cites)
        settled = replace(self.settled, history=None)
        return replace(
            self, length=len(slots), slot_list=SharedList.of(slots), settled=settled, messages=messages
        )
