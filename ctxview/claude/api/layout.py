"""Lays a request out as the API renders it: tools, system, messages, and the breakpoints among them.

A request usually resends its parent's messages. Their slots are reused, so only new messages take any time.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.blocks import OPTIONS, THINKING
from ctxview.domain.models import Model
from ctxview.domain.prompt import (
    Breakpoint,
    Dropped,
    Layout,
    Prompt,
    Settled,
    Setup,
    Slot,
    SlotNote,
    Tier,
    ToolUse,
)
from ctxview.domain.request import Group, History, Markers, Request, first_messages
from ctxview.util.shared_list import SharedList

# A marker on one of this many last messages will probably move, which changes the message.
_MOVING_MARKERS = 8
_DROPS_BLOCKS = {True: frozenset({"compaction"}), False: THINKING | {"compaction"}}  # By `keeps_thinking`.


def lay_out(request: Request, model: Model, base: Prompt | None = None) -> Prompt:
    """Builds the prompt. To save time, it reuses the slots that it shares with `base`, often its parent."""
    keeps_thinking = model.keeps_thinking or (
        "context_management" in request.params and _keeps_all_thinking(request)
    )
    setup = _setup_of(request, base)
    settled = base.settled if base and _can_reuse(base, setup, keeps_thinking) else None
    start, nodes = _since(settled.history if settled else None, request.history)
    cutoffs = _Cutoffs.of(nodes, keeps_thinking) if _may_drop(nodes, keeps_thinking) else None
    if start and cutoffs and cutoffs.compaction != (0, 0):
        return lay_out(request, model)
    if base and settled and start:
        layout, earlier = settled.layout, base.slot_list
    else:
        layout, earlier = Layout(len(setup.slots)), SharedList.of(setup.slots)

    placer, count = _Placer(request.tools, setup.deferred, layout), _count_settled(nodes, cutoffs)
    placer.add_messages(nodes[:count], cutoffs)
    settled = Settled(nodes[count - 1] if count else start, placer.layout(), keeps_thinking)
    placer.add_messages(nodes[count:], cutoffs)
    messages = placer.layout()
    slots = earlier.continued(layout.length, placer.slots, settled.layout.length)
    breakpoints = [*setup.layout.breakpoints, *messages.breakpoints]
    prompt = Prompt(request, model, messages.length, slots, breakpoints, setup, settled, messages)
    if "cache_control" in request.params and (automatic_ttl := ttl_of(request.params["cache_control"])):
        _add_automatic_breakpoint(prompt, automatic_ttl)
    return prompt


def _setup_of(request: Request, base: Prompt | None) -> Setup:
    other = base and base.request
    is_same = other and other.tools is request.tools and other.system is request.system
    if base and is_same and not base.setup.has_billing_block:
        return base.setup
    has_billing_block = request.has_billing_block
    drops_first = has_billing_block and request.platform == "anthropic"
    return _lay_out_setup(request.tools, request.system, has_billing_block, drops_first)


@lru_cache(maxsize=64)
def _lay_out_setup(tools: Group, system: Group, has_billing_block: bool, drops_first: bool) -> Setup:
    deferred: dict[str, Slot] = {}
    placer = _Placer(tools, deferred, Layout(0))
    for slot, ttl in _tool_slots(tools):
        placer.add(slot, ttl)
    for index, slot in enumerate(_slots(system, "system")):
        placer.add(
            slot, _ttl_at(system.markers, index), Dropped.BILLING if drops_first and index == 0 else None
        )
    system_start = sum(slot.tier == "tools" for slot in placer.slots)
    return Setup(placer.slots, system_start, placer.layout(), deferred, has_billing_block)


def _can_reuse(base: Prompt, setup: Setup, keeps_thinking: bool) -> bool:
    """Two setups can have the same slots, as they do if only a marker or the billing block differs."""
    other = base.setup
    is_same = other is setup or (other.slots == setup.slots and other.deferred == setup.deferred)
    return is_same and base.settled.keeps_thinking == keeps_thinking


def _since(start: History | None, history: History | None) -> tuple[History | None, list[History]]:
    """Returns `start` and the nodes after it, or None and all the nodes if `history` does not extend it."""
    nodes = []
    while history and history is not start:
        nodes.append(history)
        history = history.earlier
    nodes.reverse()
    return history, nodes


def _may_drop(nodes: list[History], keeps_thinking: bool) -> bool:
    kinds = _DROPS_BLOCKS[keeps_thinking]
    for node in nodes:
        message = node.last
        if message.turn_scoped:
            return True
        for block in message.blocks:
            if block.kind in kinds:
                return True
    return False


def _count_settled(nodes: list[History], cutoffs: _Cutoffs | None) -> int:
    """Returns how many of these messages the next request will probably resend, with the same slots."""
    count, last = 0, len(nodes) - 1
    for node in nodes:
        if count == last or (node.last.markers and count + _MOVING_MARKERS >= last):
            break
        count += 1
    return cutoffs.count_decided(nodes[:count]) if cutoffs else count


def _keeps_all_thinking(request: Request) -> bool:
    edit = request.context_edit("clear_thinking_")
    return edit is not None and edit.get("keep") in ("all", {"type": "all"})


def _add_automatic_breakpoint(prompt: Prompt, ttl: str) -> None:
    """Adds the breakpoint of automatic caching, which a top-level `cache_control` turns on."""
    if found := last_markable(prompt, prompt.length):
        slot, covers = found
        if all(each.covers != covers for each in prompt.breakpoints):
            prompt.breakpoints.append(Breakpoint(slot.location(), ttl, covers, automatic=True))


def last_markable(prompt: Prompt, covers: int) -> tuple[Slot, int] | None:
    """Returns the last of the first `covers` slots that can have a marker, and the length of its prefix."""
    while 0 < covers < prompt.length and prompt.slot_list[covers].block.deferred:
        covers += 1
    for position in reversed(range(covers)):
        slot = prompt.slot_list[position]
        if slot.block.deferred:  # The reference before it loaded this tool, and a marker there covers it.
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


def _slots(group: Group, tier: Tier) -> Iterator[Slot]:
    for index, block in enumerate(group.blocks):
        steps = (tier,) if group.shorthand else (tier, index)
        yield Slot(
            block, tier, group.role, steps, group.shorthand, group.places[index] if group.places else None
        )


@lru_cache(maxsize=64)
def _tool_slots(tools: Group) -> list[tuple[Slot, str | None]]:
    """Returns each tool's slot and TTL. Web tools change the system prompt, so they go in that tier."""
    marked = ((slot, _ttl_at(tools.markers, index)) for index, slot in enumerate(_slots(tools, "tools")))
    listed = sorted(marked, key=lambda each: each[0].block.web_tool)
    return [(replace(slot, tier="system") if slot.block.web_tool else slot, ttl) for slot, ttl in listed]


class _Placer:
    """Puts blocks into slots, after those of an earlier layout."""

    __slots__ = ("_breakpoints", "_cites", "_deferred", "_earlier", "_has_image", "_notes", "_tools", "slots")

    def __init__(self, tools: Group, deferred: dict[str, Slot], earlier: Layout) -> None:
        self._tools, self._deferred, self._earlier = tools, deferred, earlier
        self._breakpoints, self._has_image, self._cites = (
            earlier.breakpoints,
            earlier.has_image,
            earlier.cites,
        )
        self._notes: list[SlotNote] = []
        self.slots: list[Slot] = []

    def layout(self) -> Layout:
        earlier = self._earlier
        notes = earlier.notes + tuple(self._notes) if self._notes else earlier.notes
        return Layout(
            earlier.length + len(self.slots), self._breakpoints, notes, self._has_image, self._cites
        )

    def add_messages(self, nodes: list[History], cutoffs: _Cutoffs | None) -> None:
        for node in nodes:
            message, index, position = node.last, node.length - 1, -1
            role, shorthand, places, markers = (
                message.role,
                message.shorthand,
                message.places,
                message.markers,
            )
            if message.options:
                slot = Slot(message.options, "messages", role, ("messages", index))
                self.add(slot, None, cutoffs.reason(index, message, slot) if cutoffs else None)
            for block in message.blocks:
                position += 1
                steps = (
                    ("messages", index, "content") if shorthand else ("messages", index, "content", position)
                )
                slot = Slot(block, "messages", role, steps, shorthand, places[position] if places else None)
                dropped = cutoffs.reason(index, message, slot) if cutoffs else None
                self.add(slot, _ttl_at(markers, position) if markers else None, dropped)

    def add(self, slot: Slot, ttl: str | None, dropped: Dropped | None = None) -> None:
        block = slot.block
        if ttl:
            self._notes.append((slot, ttl))
        if dropped:
            self._notes.append((slot, dropped))
        elif block.deferred:
            self._notes.append((slot, ToolUse.DEFERRED))
            self._deferred[block.name] = slot
        else:
            self.slots.append(slot)
            if block.has_image or block.cites:
                self._has_image, self._cites = self._has_image or block.has_image, self._cites or block.cites
            if block.loads:
                self._load_tools(slot)
            if ttl:
                covers = self._earlier.length + len(self.slots)
                self._breakpoints += (Breakpoint(slot.location(), ttl, covers),)

    def _load_tools(self, reference: Slot) -> None:
        """A tool reference expands to the tool's whole definition, at that point in the history."""
        for name in reference.block.loads:
            if tool := self._deferred.get(name):
                self.slots.append(replace(tool, tier="messages"))
                self._notes.append((tool, ToolUse.LOADED))
            elif all(each.name != name for each in self._tools.blocks):
                self._notes.append((reference, ToolUse.UNDEFINED))


def _ttl_at(markers: Markers, position: int) -> str | None:
    found = None
    for marked, ttl in markers:
        if marked == position:
            found = ttl
    return found


def _is_question(message: Group) -> bool:
    return message.role == "user" and any(block.kind != "tool_result" for block in message.blocks)


class _Cutoffs(NamedTuple):
    """The message indexes before which the server drops all blocks, thinking, or turn-scoped messages."""

    compaction: tuple[int, int]
    thinking: int | None  # None if the model keeps its thinking.
    turn_scoped: int

    @classmethod
    def of(cls, nodes: list[History], keeps_thinking: bool) -> _Cutoffs:
        backwards = nodes[::-1]
        compactions = (
            (node.length - 1, position)
            for node in backwards
            for position, block in reversed(list(enumerate(node.last.blocks)))
            if block.kind == "compaction" and not block.empty
        )
        questions = (node.length - 1 for node in backwards if _is_question(node.last))
        users = (node.length - 1 for node in backwards if node.last.role == "user")
        return cls(next(compactions, (0, 0)), None if keeps_thinking else next(questions, 0), next(users, 0))

    def reason(self, index: int, message: Group, slot: Slot) -> Dropped | None:
        position = slot.steps[-1]
        if (index, position if isinstance(position, int) else 0) < self.compaction:
            return Dropped.COMPACTED
        if index < (self.thinking or 0) and slot.block.kind in THINKING:
            return Dropped.THINKING
        if index < self.turn_scoped and message.turn_scoped:
            return Dropped.TURN_SCOPED
        return None

    def count_decided(self, nodes: list[History]) -> int:
        """Returns how many of the first messages have slots that depend on no message after them."""
        count, has_thinking, is_scoped = 0, False, False
        for number, node in enumerate(nodes, 1):
            message = node.last
            thinks = self.thinking is not None and any(block.kind in THINKING for block in message.blocks)
            has_thinking = thinks or (has_thinking and not _is_question(message))
            is_scoped = message.turn_scoped or (is_scoped and message.role != "user")
            if not (has_thinking or is_scoped) and node.length > self.compaction[0]:
                count = number
        return count
