"""Names what changed at the first divergence: a parameter, a tool, the system prompt or the history."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from ctxview.cache.divergence import Divergence
from ctxview.cache.forks import is_summary
from ctxview.cache.parameters import SWITCHES, switched_on_by
from ctxview.diff.case import Case
from ctxview.diff.kinds import Kind, Named
from ctxview.diff.text_kinds import kind_of_edit
from ctxview.model.blocks import THINKING, TOOL
from ctxview.model.content import text_of
from ctxview.model.prompt import Dropped, Prompt, Slot
from ctxview.model.values import compact
from ctxview.model.words import excerpt, first_few

_MOST_NAMES = 3
_PARAMETERS = {
    "model": (Kind.MODEL, "The model"),
    "speed": (Kind.SPEED, "The speed"),
    "tool_choice": (Kind.TOOL_CHOICE, "The tool choice"),
    "thinking": (Kind.THINKING, "Thinking"),
    "output_config": (Kind.OUTPUT_CONFIG, "The effort or output format"),
    "output_format": (Kind.OUTPUT_CONFIG, "The output format"),
}
_COMPACTED = Named(Kind.COMPACTION, "The history was compacted")
_DROPPED = {
    Dropped.COMPACTED: _COMPACTED,
    Dropped.THINKING: Named(Kind.THINKING_DROPPED, "This model drops earlier thinking at a new user turn"),
    Dropped.TURN_SCOPED: Named(Kind.TURN_SCOPED, "A turn-scoped system message was cleared, by design"),
}


def name_change(case: Case, divergence: Divergence) -> Named:
    slot = divergence.new or divergence.old
    if slot is None:
        return _in_parameter(case, divergence.parameter)
    sides = [side.block for side in (divergence.old, divergence.new) if side]
    if any(block.is_billing for block in sides):
        return Named(Kind.BILLING_BLOCK, "Claude Code's billing block is part of the prompt here")
    if divergence.old and (reason := case.after.dropped.get(divergence.old)):
        return _DROPPED[reason]
    if slot.block.kind == TOOL:
        return _in_tools(case, divergence, slot)
    if slot.tier == "messages" and _is_compaction(case):
        return _COMPACTED
    for changed in case.comparison.parameters:
        if changed.name in SWITCHES and any(getattr(block, SWITCHES[changed.name]) for block in sides):
            return _in_parameter(case, changed.name)
    if _same_text_recut(case, divergence, slot):
        return Named(Kind.BLOCK_BOUNDARIES, "The same text is split into other blocks")
    if case.changed_in_place and (named := _in_text(divergence)):
        return named
    states = {pair.state for pair in case.at_divergence}
    if "moved" in states and "removed" not in states:
        return Named(Kind.BLOCK_ORDER, "Blocks are in another order")
    if slot.tier == "messages":
        return _in_history(case, divergence, "removed" in states)
    what = "was edited" if case.changed_in_place else f"{'lost' if 'removed' in states else 'gained'} a block"
    return Named(Kind.SYSTEM_EDITED, f"The system prompt {what}")


def _in_parameter(case: Case, name: str) -> Named:
    if name in SWITCHES:
        now_on = switched_on_by(case.after, name) is not None
        if name == "images":
            return Named(Kind.IMAGES, "The first image was added" if now_on else "The last image was removed")
        return Named(Kind.CITATIONS, f"Citations were turned {'on' if now_on else 'off'}")
    kind, subject = _PARAMETERS[name]
    was, now = _in_short(case.before, name), _in_short(case.after, name)
    return Named(kind, f"{subject} changed" + (f" ({was} to {now})" if was != now else ""))


def _in_short(prompt: Prompt, name: str) -> str:
    request = prompt.request
    if name == "model":
        return excerpt(request.model.removeprefix("claude-") or "none", 40)
    values = request.setting(name).values() or [request.params.get(name) or "default"]
    return excerpt(" ".join("{…}" if isinstance(each, dict) else str(each) for each in values), 30)


def _in_text(divergence: Divergence) -> Named | None:
    """A list that is only in another order would otherwise pass for an edit of its first item."""
    old: Any = divergence.old and divergence.old.block.data
    new: Any = divergence.new and divergence.new.block.data
    for step in divergence.edit.steps:
        if (
            isinstance(old, list)
            and isinstance(new, list)
            and sorted(map(compact, old)) == sorted(map(compact, new))
        ):
            return Named(Kind.LIST_ORDER, "The same items are in another order")
        try:
            old, new = old[step], new[step]
        except (LookupError, TypeError):  # One side ends here.
            break
    return kind_of_edit(divergence.edit)


def _listed(slots: Iterable[Slot]) -> str:
    return first_few([slot.block.name or "unnamed" for slot in slots], _MOST_NAMES)


def _in_tools(case: Case, divergence: Divergence, slot: Slot) -> Named:
    if slot.block.web_tool:
        return Named(Kind.WEB_TOOL, f"A web tool was switched or changed ({_listed([slot])})")
    if case.is_edit:
        if named := _in_text(divergence):
            return Named(named.kind, f"{named.summary} in the tool {_listed([slot])}")
        field = excerpt(str(divergence.edit.steps[0]), 40) if divergence.edit.steps else "type"
        return Named(Kind.TOOL_EDITED, f"The {field} of the tool {_listed([slot])} was edited")
    added, removed = (
        [each for each in case.slots(slot.tier, state) if each.block.kind == TOOL]
        for state in ("added", "removed")
    )
    if added and removed:
        return Named(Kind.TOOLS_SWAPPED, f"Tools were swapped ({_listed(added)} for {_listed(removed)})")
    if tools := added or removed:
        kind, verb = (Kind.TOOL_ADDED, "added") if added else (Kind.TOOL_REMOVED, "removed")
        subject = "A tool was" if len(tools) == 1 else f"{len(tools)} tools were"
        return Named(kind, f"{subject} {verb} ({_listed(tools)})")
    return Named(Kind.TOOL_ORDER, "The same tools are in another order")


def _in_history(case: Case, divergence: Divergence, removed: bool) -> Named:
    old, new, in_place = divergence.old, divergence.new, case.changed_in_place
    if divergence.position == len(case.after.slots):
        return Named(Kind.HISTORY_SHORTENED, "The history stops short of the earlier request's")
    if old and old.block.kind in THINKING and removed:
        return Named(Kind.THINKING_REMOVED, "An earlier thinking block was not sent again")
    if old and new and old.block.kind == "tool_result" and 2 * len(new.block.json) < len(old.block.json):
        return Named(Kind.HISTORY_PRUNED, "An earlier tool result was cleared or cut down")
    replied = (
        any(slot.role == "assistant" for slot in prompt.slots[divergence.position :])
        for prompt in (case.before, case.after)
    )
    if old and not old.block.call_id and (removed or in_place) and list(replied) == [False, True]:
        return Named(Kind.SENT_ONCE, "Text sent with the last turn is not kept in the history")
    if removed and not in_place:
        return Named(Kind.HISTORY_PRUNED, "Part of the history was removed")
    return Named(Kind.HISTORY_EDITED, f"The history {'was edited' if in_place else 'has a block inserted'}")


def _same_text_recut(case: Case, divergence: Divergence, slot: Slot) -> bool:
    old, new = (
        list(takewhile(lambda each: (each.role, each.block.kind) == (slot.role, "text"), rest))
        for rest in (prompt.slots[divergence.position :] for prompt in (case.before, case.after))
    )
    if not old or not new or len(old) == len(new):
        return False
    was, now = ("".join("".join(text_of(each.block).split()) for each in side) for side in (old, new))
    return was == now


def _is_compaction(case: Case) -> bool:
    """Replies are gone, and something stands in for them: a summary, or a new opening before the rest."""
    old, new = case.before.tier("messages"), case.after.tier("messages")
    if not new or sum(len(slot.block.json) for slot in old) <= len(new[0].block.json):
        return False
    removed, added = (case.slots("messages", state) for state in ("removed", "added"))
    if len(removed) < 2 or not any(slot.role == "assistant" for slot in removed):
        return False
    opening = list(takewhile(lambda slot: slot.steps[1] in (0, 1, 2), added))
    if any(is_summary(slot.block) for slot in opening + case.slots("messages", "edited")[:1]):
        return True
    kept = case.slots("messages", "same")
    return new[0] in opening and any(slot.role == "assistant" for slot in kept)
