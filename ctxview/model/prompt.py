"""A request laid out as the API renders it: tools, system, messages, and the breakpoints among them.

What the server leaves out (deferred tools, the billing block, old thinking) is set aside here, once, so
that counting, classifying and comparing all see the same prompt.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Literal, NamedTuple

from ctxview.model.blocks import OPTIONS, THINKING, Block
from ctxview.model.interning import ttl_of
from ctxview.model.models import Model
from ctxview.model.request import Group, History, Place, Request, first_messages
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
    place: Place | None = None

    def path(self, inner: Steps = ()) -> str:
        inner = () if self.shorthand else inner
        return path_of(self.place.of(inner) if self.place else self.steps + inner)

    def renders_as(self, other: Slot) -> bool:
        return self.role == other.role and (self.block is other.block or self.block.key == other.block.key)


class Breakpoint(NamedTuple):
    path: str
    ttl: str
    covers: int  # How many slots its prefix holds.
    automatic: bool = False


class _Settled(NamedTuple):
    """The first messages, as far as their slots are the same whatever follows, short of a compaction."""

    history: History | None = None
    slots: Sequence[Slot] = ()
    keeps_thinking: bool = False


_NOTHING_SETTLED = _Settled()


@dataclass
class Prompt:
    request: Request
    model: Model
    slots: list[Slot] = field(default_factory=list)
    breakpoints: list[Breakpoint] = field(default_factory=list)
    deferred: list[Slot] = field(default_factory=list)  # Sent, but never loaded.
    dropped: dict[Slot, Dropped] = field(default_factory=dict)
    markers: list[tuple[Slot, str]] = field(default_factory=list)  # All that were sent, each with its TTL.
    undefined: list[Slot] = field(default_factory=list)  # References to a tool that is not in the list.
    settled: _Settled = _NOTHING_SETTLED

    def start_of(self, tier: Tier) -> int:
        return bisect_left(self.slots, TIERS.index(tier), key=lambda slot: TIERS.index(slot.tier))

    def marked_within(self, slots: int) -> int:
        """How many of the first slots a breakpoint among them covers."""
        return max((mark.covers for mark in self.breakpoints if mark.covers <= slots), default=0)

    @property
    def has_reply(self) -> bool:
        """Other than a prefill."""
        return any(slot.role == "assistant" for slot in self.slots[:-1])

    def tier(self, tier: Tier) -> list[Slot]:
        end = None if tier == TIERS[-1] else self.start_of(TIERS[TIERS.index(tier) + 1])
        return self.slots[self.start_of(tier) : end]


def lay_out(request: Request, model: Model, like: Prompt | None = None) -> Prompt:
    """What it resends of `like`, such as its parent, is taken over instead of worked out."""
    prompt = Prompt(request, model)
    waiting: dict[str, Slot] = {}
    loaded: set[Slot] = set()

    def place(slot: Slot, ttl: str | None, dropped: Dropped | None = None) -> None:
        if ttl:
            prompt.markers.append((slot, ttl))
        if dropped:
            prompt.dropped[slot] = dropped
        elif slot.block.deferred:
            prompt.deferred.append(slot)
            waiting[slot.block.name] = slot
        else:
            prompt.slots.append(slot)
            # A reference expands to the whole definition, where it stands in the history.
            for name in slot.block.loads:
                if name in waiting:
                    prompt.slots.append(waiting[name]._replace(tier="messages"))
                    loaded.add(waiting[name])
                elif all(tool.name != name for tool in request.tools.blocks):
                    prompt.undefined.append(slot)
            if ttl:
                prompt.breakpoints.append(Breakpoint(slot.path(), ttl, len(prompt.slots)))

    for slot, ttl in _tool_slots(request.tools):
        if ttl or slot.block.deferred or slot.block.loads:
            place(slot, ttl)
        else:
            prompt.slots.append(slot)
    has_billing = request.has_billing_block and request.platform == "anthropic"
    for slot, ttl in _slots(request.system, "system", ("system",)):
        place(slot, ttl, Dropped.BILLING if has_billing and slot.steps == ("system", 0) else None)

    keeps_thinking, start = model.keeps_thinking or _keeps_all_thinking(request), len(prompt.slots)
    settled = like.settled if like and like.settled.keeps_thinking == keeps_thinking else _NOTHING_SETTLED
    last, steps = _since(settled.history, request.history)
    laid = [_lay_message(step.last, step.length - 1) for step in steps]
    cuts = _Cuts.of(laid, keeps_thinking)
    if last:
        if cuts.compaction != (0, 0):
            return lay_out(request, model)
        prompt.slots += settled.slots
    end = len(prompt.slots)
    for step, each in zip(steps, laid, strict=True):
        index = each.number
        if each.is_plain and index >= cuts.compaction[0] and (index >= cuts.thinking or not each.thinks):
            prompt.slots += each.slots
            if step.earlier is last and (keeps_thinking or not each.thinks):
                last, end = step, len(prompt.slots)
        else:
            for slot, ttl in zip(each.slots, each.ttls, strict=True):
                place(slot, ttl, cuts.reason(index, each.message, slot))
    prompt.settled = _Settled(last, prompt.slots[start:end], keeps_thinking)

    if automatic_ttl := ttl_of(request.params.get("cache_control")):
        _mark_last(prompt, automatic_ttl)
    if loaded:
        prompt.deferred = [slot for slot in prompt.deferred if slot not in loaded]
    return prompt


def _since(start: History | None, history: History | None) -> tuple[History | None, list[History]]:
    """The start if the history goes through it, and each step from there on."""
    steps = []
    while history and history is not start:
        steps.append(history)
        history = history.earlier
    return history, steps[::-1]


def _keeps_all_thinking(request: Request) -> bool:
    edit = request.context_edit("clear_thinking_")
    return edit is not None and edit.get("keep") in ("all", {"type": "all"})


def _mark_last(prompt: Prompt, ttl: str) -> None:
    """Automatic caching."""
    if found := last_markable(prompt, len(prompt.slots)):
        slot, covers = found
        if all(mark.covers != covers for mark in prompt.breakpoints):
            prompt.breakpoints.append(Breakpoint(slot.path(), ttl, covers, automatic=True))


def last_markable(prompt: Prompt, covers: int) -> tuple[Slot, int] | None:
    """Among the first slots, the last that can carry a marker, and how many slots that would cover."""
    while 0 < covers < len(prompt.slots) and prompt.slots[covers].block.deferred:
        covers += 1
    for position in reversed(range(covers)):
        slot = prompt.slots[position]
        if slot.block.deferred:  # Loaded by the reference before it, whose breakpoint covers it.
            continue
        is_turn_scoped = slot.tier == "messages" and _message_of(prompt, slot).turn_scoped
        if not (is_turn_scoped or slot.block.empty or slot.block.kind in (*THINKING, OPTIONS)):
            return slot, covers
        covers = position
    return None


def _message_of(prompt: Prompt, slot: Slot) -> Group:
    history = first_messages(prompt.request.history, int(slot.steps[1]) + 1)
    assert history
    return history.last


def _slots(group: Group, tier: Tier, steps: Steps) -> Iterator[tuple[Slot, str | None]]:
    if group.options:
        yield Slot(group.options, tier, group.role, steps[:-1]), None
    ttls = dict(group.markers)
    for index, block in enumerate(group.blocks):
        place = steps if group.shorthand else (*steps, index)
        sent_at = group.places[index] if group.places else None
        yield Slot(block, tier, group.role, place, group.shorthand, sent_at), ttls.get(index)


@lru_cache(maxsize=64)
def _tool_slots(tools: Group) -> list[tuple[Slot, str | None]]:
    """Web search and web fetch are listed among the tools, but what they change is the system prompt."""
    listed = sorted(_slots(tools, "tools", ("tools",)), key=lambda marked: marked[0].block.web_tool)
    return [(slot._replace(tier="system") if slot.block.web_tool else slot, ttl) for slot, ttl in listed]


class _Laid(NamedTuple):
    """A message at its index. The next request resends it there, so this is worked out once."""

    message: Group
    number: int
    slots: list[Slot]
    ttls: list[str | None]
    is_plain: bool  # It has no marker, loads no tool, does not expire, and compacts nothing.
    thinks: bool
    is_question: bool
    compacts_at: int | None


@lru_cache(maxsize=16_384)
def _lay_message(message: Group, index: int) -> _Laid:
    marked, blocks = list(_slots(message, "messages", ("messages", index, "content"))), message.blocks
    compactions = [n for n, block in enumerate(blocks) if block.kind == "compaction" and not block.empty]
    return _Laid(
        message,
        index,
        [slot for slot, _ in marked],
        [ttl for _, ttl in marked],
        not (message.markers or message.turn_scoped or compactions or any(block.loads for block in blocks)),
        any(block.kind in THINKING for block in blocks),
        message.role == "user" and any(block.kind != "tool_result" for block in blocks),
        max(compactions, default=None),
    )


class _Cuts(NamedTuple):
    """The places before which the server ignores something, as message indexes."""

    compaction: tuple[int, int]
    thinking: int
    turn_scoped: int

    @classmethod
    def of(cls, laid: list[_Laid], keeps_thinking: bool) -> _Cuts:
        backwards = laid[::-1]
        compactions = ((each.number, each.compacts_at) for each in backwards if each.compacts_at is not None)
        questions = (each.number for each in backwards if each.is_question)
        users = (each.number for each in backwards if each.message.role == "user")
        return cls(next(compactions, (0, 0)), 0 if keeps_thinking else next(questions, 0), next(users, 0))

    def reason(self, index: int, message: Group, slot: Slot) -> Dropped | None:
        position = slot.steps[-1]
        if (index, position if isinstance(position, int) else 0) < self.compaction:
            return Dropped.COMPACTED
        if index < self.thinking and slot.block.kind in THINKING:
            return Dropped.THINKING
        if index < self.turn_scoped and message.turn_scoped:
            return Dropped.TURN_SCOPED
        return None
