"""Anchors: positions for a breakpoint that code can find in every request, such as "the last block"."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Literal, NamedTuple

from ctxview.claude.api.layout import last_markable
from ctxview.claude.api.lookback import previous_end
from ctxview.domain.prompt import Breakpoint, Prompt, Slot

AnchorBase = Literal["tools", "system", "setup", "opening", "previous", "last"]
_NAMES: dict[AnchorBase, tuple[str, str]] = {  # For an anchor at the base, and for one further away.
    "tools": ("the last tool", ""),
    "system": ("the first system block", "system block {}"),
    "setup": ("the last system block", ""),
    "opening": ("the first block of the messages", "block {} of the messages"),
    "previous": ("the last block before the latest reply", "block {} back from the latest reply"),
    "last": ("the last block", "block {} from the end"),
}
_ORDER = list(_NAMES)


class Anchor(NamedTuple):
    base: AnchorBase
    blocks: int = 0  # The distance from the base: backwards for "previous" and "last", otherwise forwards.

    @property
    def words(self) -> str:
        return _NAMES[self.base][bool(self.blocks)].format(self.blocks + 1)

    @property
    def order(self) -> tuple[int, int]:
        return _ORDER.index(self.base), -self.blocks if self.base in ("previous", "last") else self.blocks

    def slots_in(self, prompt: Prompt) -> int:
        """Returns how many slots a breakpoint here covers, or 0 if the prompt has no such position."""
        system, messages, end = prompt.start_of("system"), prompt.start_of("messages"), prompt.length
        match self.base:
            case "tools":
                return system
            case "setup":
                return messages
            case "system":
                return _within(system + self.blocks + 1, system, messages)
            case "opening":
                return _within(messages + self.blocks + 1, messages, end)
            case "previous":
                return _within(previous_end(prompt) - self.blocks, messages, end)
            case "last":
                return _within(end - self.blocks, messages, end)


def _within(slots: int, start: int, end: int) -> int:
    return slots if start < slots <= end else 0


SETUP, LAST, PREVIOUS = Anchor("setup"), Anchor("last"), Anchor("previous")


class Ttls(NamedTuple):
    setup: str = "5m"  # For the breakpoints in the tools and the system prompt.
    history: str = "5m"

    def at(self, slot: Slot) -> str:
        return self.history if slot.tier == "messages" else self.setup


def slots_for(prompt: Prompt, anchors: Iterable[Anchor]) -> dict[int, Slot]:
    """Returns the slots that get a marker, in order, each under the length of its prefix."""
    found = filter(None, [last_markable(prompt, anchor.slots_in(prompt)) for anchor in anchors])
    return {covers: slot for slot, covers in sorted(found, key=itemgetter(1))}


def breakpoints_for(prompt: Prompt, anchors: Iterable[Anchor], ttls: Ttls) -> list[tuple[Slot, Breakpoint]]:
    return [
        (slot, Breakpoint(slot.location(), ttls.at(slot), covers))
        for covers, slot in slots_for(prompt, anchors).items()
    ]
