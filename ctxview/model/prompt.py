"""A request laid out as the API renders it: tools, system, messages, and the breakpoints among them.

What the server leaves out (deferred tools, the billing block, old thinking) is set aside here, once, so
that counting, classifying and comparing all see the same prompt.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from ctxview.model.blocks import OPTIONS, THINKING, Block
from ctxview.model.interning import ttl_of
from ctxview.model.models import Model
from ctxview.model.request import Group, Request, messages_of
from ctxview.model.values import Steps, path_of

Tier = Literal["tools", "system", "messages"]
TIERS: tuple[Tier, ...] = ("tools", "system", "messages")


class Dropped(Enum):
    """Why the server leaves out a block that was sent."""

    BILLING = auto()
    COMPACTED = auto()  # A compaction block replaces everything before it.
    THINKING = auto()  # Older models drop earlier thinking at each new user turn.
    TURN_SCOPED = auto()  # The next user message clears a turn-scoped system message.


class Slot(NamedTuple):
    """A block at its place in one request."""

    block: Block
    tier: Tier
    role: str
    steps: Steps
    shorthand: bool = False

    def path(self, inner: Steps = ()) -> str:
        return path_of(self.steps if self.shorthand else self.steps + inner)

    def renders_as(self, other: Slot) -> bool:
        return self.role == other.role and (self.block is other.block or self.block.key == other.block.key)


class Breakpoint(NamedTuple):
    path: str
    ttl: str
    covers: int  # How many slots its prefix holds.
    automatic: bool = False


@dataclass
class Prompt:
    request: Request
    model: Model
    slots: list[Slot] = field(default_factory=list)
    breakpoints: list[Breakpoint] = field(default_factory=list)
    deferred: list[Slot] = field(default_factory=list)  # Sent, but never loaded.
    dropped: dict[Slot, Dropped] = field(default_factory=dict)

    def tier(self, tier: Tier) -> list[Slot]:
        return [slot for slot in self.slots if slot.tier == tier]


def lay_out(request: Request, model: Model) -> Prompt:
    prompt = Prompt(request, model)
    waiting: dict[str, Slot] = {}
    loaded: set[Slot] = set()
    last_markable: Breakpoint | None = None

    def place(slot: Slot, ttl: str | None, markable: bool = True) -> None:
        nonlocal last_markable
        prompt.slots.append(slot)
        # A reference expands to the whole definition, where it stands in the history.
        for tool in filter(None, map(waiting.get, slot.block.loads)):
            prompt.slots.append(tool._replace(tier="messages"))
            loaded.add(tool)
        if ttl:
            prompt.breakpoints.append(Breakpoint(slot.path(), ttl, len(prompt.slots)))
        if (
            automatic_ttl
            and markable
            and not slot.block.empty
            and slot.block.kind not in (*THINKING, OPTIONS)
        ):
            last_markable = Breakpoint(slot.path(), automatic_ttl, len(prompt.slots), automatic=True)

    automatic_ttl = ttl_of(request.params.get("cache_control"))
    tools = _slots(request.tools, "tools", ("tools",))
    # Web search and web fetch are listed among the tools, but what they change is the system prompt.
    for slot, ttl in sorted(tools, key=lambda marked: marked[0].block.web_tool):
        if slot.block.deferred:
            prompt.deferred.append(slot)
            waiting[slot.block.name] = slot
        else:
            place(slot._replace(tier="system") if slot.block.web_tool else slot, ttl)
    for slot, ttl in _slots(request.system, "system", ("system",)):
        if slot.steps == ("system", 0) and request.has_billing_block and request.platform == "anthropic":
            prompt.dropped[slot] = Dropped.BILLING
        else:
            place(slot, ttl)

    messages = messages_of(request.history)
    cuts = _Cuts.of(messages, model)
    for index, message in enumerate(messages):
        for slot, ttl in _slots(message, "messages", ("messages", index, "content")):
            if reason := cuts.reason(index, message, slot):
                prompt.dropped[slot] = reason
            else:
                place(slot, ttl, markable=not message.turn_scoped)

    if last_markable and all(mark.covers != last_markable.covers for mark in prompt.breakpoints):
        prompt.breakpoints.append(last_markable)
    prompt.deferred = [slot for slot in prompt.deferred if slot not in loaded]
    return prompt


def _slots(group: Group, tier: Tier, steps: Steps) -> Iterator[tuple[Slot, str | None]]:
    if group.options:
        yield Slot(group.options, tier, group.role, steps[:-1]), None
    ttls = dict(group.markers)
    for index, block in enumerate(group.blocks):
        place = steps if group.shorthand else (*steps, index)
        yield Slot(block, tier, group.role, place, group.shorthand), ttls.get(index)


class _Cuts(NamedTuple):
    """The places before which the server ignores something, as message indexes."""

    compaction: tuple[int, int]
    thinking: int
    turn_scoped: int

    @classmethod
    def of(cls, messages: list[Group], model: Model) -> _Cuts:
        compaction, last_user, last_question = (0, 0), 0, 0
        for index, message in enumerate(messages):
            if message.role == "user":
                last_user = index
            for position, block in enumerate(message.blocks):
                if block.kind == "compaction" and not block.empty:
                    compaction = (index, position)
                elif message.role == "user" and block.kind != "tool_result":
                    last_question = index
        return cls(compaction, 0 if model.keeps_thinking else last_question, last_user)

    def reason(self, index: int, message: Group, slot: Slot) -> Dropped | None:
        position = slot.steps[-1]
        if (index, position if isinstance(position, int) else 0) < self.compaction:
            return Dropped.COMPACTED
        if index < self.thinking and slot.block.kind in THINKING:
            return Dropped.THINKING
        if index < self.turn_scoped and message.turn_scoped:
            return Dropped.TURN_SCOPED
        return None
