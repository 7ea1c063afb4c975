"""Lays a request out as the API renders it: tools, system, messages, and the breakpoints among them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.blocks import OPTIONS, THINKING
from ctxview.domain.models import Model
from ctxview.domain.prompt import NOTHING_SETTLED, Breakpoint, Dropped, Prompt, SettledSlots, Slot, Tier
from ctxview.domain.request import Group, History, MissingPart, Request, first_messages
from ctxview.util.json import Steps


def lay_out(request: Request, model: Model, base: Prompt | None = None) -> Prompt:
    """Builds the prompt. To save time, it reuses the slots that it shares with `base`, often its parent."""
    prompt = Prompt(request, model)
    deferred: dict[str, Slot] = {}
    loaded: set[Slot] = set()

    def place(slot: Slot, ttl: str | None, dropped: Dropped | None = None) -> None:
        if ttl:
            prompt.markers.append((slot, ttl))
        if dropped:
            prompt.dropped[slot] = dropped
        elif slot.block.deferred:
            prompt.deferred.append(slot)
            deferred[slot.block.name] = slot
        else:
            prompt.slots.append(slot)
            # A tool reference expands to the tool's whole definition, at that point in the history.
            for name in slot.block.loads:
                if name in deferred:
                    prompt.slots.append(deferred[name]._replace(tier="messages"))
                    loaded.add(deferred[name])
                elif all(tool.name != name for tool in request.tools.blocks):
                    prompt.undefined.append(slot)
            if ttl:
                prompt.breakpoints.append(Breakpoint(slot.location(), ttl, len(prompt.slots)))

    for slot, ttl in _tool_slots(request.tools):
        if ttl or slot.block.deferred or slot.block.loads:
            place(slot, ttl)
        else:
            prompt.slots.append(slot)
    has_billing = request.has_billing_block and request.platform == "anthropic"
    for slot, ttl in _slots(request.system, "system", ("system",)):
        place(slot, ttl, Dropped.BILLING if has_billing and slot.steps == ("system", 0) else None)

    keeps_thinking, start = model.keeps_thinking or _keeps_all_thinking(request), len(prompt.slots)
    settled = base.settled if base and base.settled.keeps_thinking == keeps_thinking else NOTHING_SETTLED
    last, steps = _since(settled.history, request.history)
    layouts = [_message_layout(step.last, step.length - 1) for step in steps]
    cutoffs = _Cutoffs.of(layouts, keeps_thinking)
    if last:
        if cutoffs.compaction != (0, 0):
            return lay_out(request, model)
        prompt.slots += settled.slots
    end = len(prompt.slots)
    for step, each in zip(steps, layouts, strict=True):
        index = each.number
        keeps_all_blocks = index >= cutoffs.compaction[0] and (index >= cutoffs.thinking or not each.thinks)
        # A transcript has no tool list, so its references load nothing.
        if each.is_plain and keeps_all_blocks and (not each.loads or request.missing is MissingPart.SETUP):
            prompt.slots += each.slots
            if step.earlier is last and (keeps_thinking or not each.thinks):
                last, end = step, len(prompt.slots)
        else:
            for slot, ttl in zip(each.slots, each.ttls, strict=True):
                place(slot, ttl, cutoffs.reason(index, each.message, slot))
    prompt.settled = SettledSlots(last, prompt.slots[start:end], keeps_thinking)

    if automatic_ttl := ttl_of(request.params.get("cache_control")):
        _add_automatic_breakpoint(prompt, automatic_ttl)
    if loaded:
        prompt.deferred = [slot for slot in prompt.deferred if slot not in loaded]
    return prompt


def _since(start: History | None, history: History | None) -> tuple[History | None, list[History]]:
    """Returns `start` and the nodes after it, or None and all the nodes if `history` does not extend it."""
    steps = []
    while history and history is not start:
        steps.append(history)
        history = history.earlier
    return history, steps[::-1]


def _keeps_all_thinking(request: Request) -> bool:
    edit = request.context_edit("clear_thinking_")
    return edit is not None and edit.get("keep") in ("all", {"type": "all"})


def _add_automatic_breakpoint(prompt: Prompt, ttl: str) -> None:
    """Adds the breakpoint of automatic caching, which a top-level `cache_control` turns on."""
    if found := last_markable(prompt, len(prompt.slots)):
        slot, covers = found
        if all(each.covers != covers for each in prompt.breakpoints):
            prompt.breakpoints.append(Breakpoint(slot.location(), ttl, covers, automatic=True))


def last_markable(prompt: Prompt, covers: int) -> tuple[Slot, int] | None:
    """Returns the last of the first `covers` slots that can have a marker, and the length of its prefix."""
    while 0 < covers < len(prompt.slots) and prompt.slots[covers].block.deferred:
        covers += 1
    for position in reversed(range(covers)):
        slot = prompt.slots[position]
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


def _slots(group: Group, tier: Tier, steps: Steps) -> Iterator[tuple[Slot, str | None]]:
    if group.options:
        yield Slot(group.options, tier, group.role, steps[:-1]), None
    ttls = dict(group.markers)
    for index, block in enumerate(group.blocks):
        block_steps = steps if group.shorthand else (*steps, index)
        sent_at = group.places[index] if group.places else None
        yield Slot(block, tier, group.role, block_steps, group.shorthand, sent_at), ttls.get(index)


@lru_cache(maxsize=64)
def _tool_slots(tools: Group) -> list[tuple[Slot, str | None]]:
    """Returns each tool's slot and TTL. Web tools change the system prompt, so they go in that tier."""
    listed = sorted(_slots(tools, "tools", ("tools",)), key=lambda marked: marked[0].block.web_tool)
    return [(slot._replace(tier="system") if slot.block.web_tool else slot, ttl) for slot, ttl in listed]


class _MessageLayout(NamedTuple):
    """The slots of a message at one index. Later requests resend the message there, so this is cached."""

    message: Group
    number: int
    slots: list[Slot]
    ttls: list[str | None]
    is_plain: bool  # The message has no marker, does not expire, and compacts nothing.
    loads: bool
    thinks: bool
    is_question: bool
    compacts_at: int | None


@lru_cache(maxsize=16_384)
def _message_layout(message: Group, index: int) -> _MessageLayout:
    marked, blocks = list(_slots(message, "messages", ("messages", index, "content"))), message.blocks
    compactions = [n for n, block in enumerate(blocks) if block.kind == "compaction" and not block.empty]
    return _MessageLayout(
        message,
        index,
        [slot for slot, _ in marked],
        [ttl for _, ttl in marked],
        not (message.markers or message.turn_scoped or compactions),
        any(block.loads for block in blocks),
        any(block.kind in THINKING for block in blocks),
        message.role == "user" and any(block.kind != "tool_result" for block in blocks),
        max(compactions, default=None),
    )


class _Cutoffs(NamedTuple):
    """The message indexes before which the server drops all blocks, thinking, or turn-scoped messages."""

    compaction: tuple[int, int]
    thinking: int
    turn_scoped: int

    @classmethod
    def of(cls, layouts: list[_MessageLayout], keeps_thinking: bool) -> _Cutoffs:
        backwards = layouts[::-1]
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
