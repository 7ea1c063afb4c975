"""Names what happened at the first divergence, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile

from ctxview.cache.divergence import Comparison, Divergence
from ctxview.cache.forks import is_summary, replaces_setup
from ctxview.cache.matching import common_ending
from ctxview.context.regions import excerpt
from ctxview.diff.alignment import Pair, align
from ctxview.diff.kinds import FIXES, NOTHING_TO_FIX, VOLATILE, Kind
from ctxview.diff.text_kinds import Named, kind_of_edit
from ctxview.model.blocks import THINKING, TOOL
from ctxview.model.content import text_of
from ctxview.model.prompt import Dropped, Prompt, Slot

_MOST_NAMES = 3
_LONG_TEXT = 2000  # Characters: about 500 tokens, the least that any model caches.
_QUOTED_SAMPLE = 12  # Blocks looked for in a request that may quote a conversation.
_PARAMETERS = {
    "model": Named(Kind.MODEL, "The model changed"),
    "speed": Named(Kind.SPEED, "Fast mode was switched"),
    "citations": Named(Kind.CITATIONS, "Citations were switched on or off"),
    "tool_choice": Named(Kind.TOOL_CHOICE, "The tool choice changed"),
    "thinking": Named(Kind.THINKING, "The thinking settings changed"),
    "output_config": Named(Kind.OUTPUT_CONFIG, "The effort or output settings changed"),
    "output_format": Named(Kind.OUTPUT_CONFIG, "The output format changed"),
    "images": Named(Kind.IMAGES, "The first image was added, or the last removed"),
}
_COMPACTED = Named(Kind.COMPACTION, "The history was compacted")
_DROPPED = {
    Dropped.COMPACTED: _COMPACTED,
    Dropped.THINKING: Named(Kind.THINKING_DROPPED, "This model drops earlier thinking at a new user turn"),
    Dropped.TURN_SCOPED: Named(Kind.TURN_SCOPED, "A turn-scoped system message was cleared, by design"),
}


class Tie(Enum):
    """What the earlier request is to the later one."""

    PARENT = auto()
    FORKED_FROM = auto()
    CHOSEN = auto()  # The user set the two side by side.
    NONE = auto()


@dataclass(frozen=True)
class Diagnosis:
    kind: Kind
    summary: str
    fix: str
    expected: bool  # Nothing went wrong, though the prefixes part.
    quotes: bool = False  # The later request holds the earlier conversation as text.


class Case:
    """Two prompts, and what is worked out about them only when it is needed."""

    def __init__(self, before: Prompt, after: Prompt, comparison: Comparison, tie: Tie) -> None:
        self.before, self.after, self.comparison, self.tie = before, after, comparison, tie

    @cached_property
    def pairs(self) -> list[Pair]:
        return align(self.before, self.after)

    def slots(self, tier: str, *states: str) -> list[Slot]:
        return [pair.slot for pair in self.pairs if pair.state in states and pair.slot.tier == tier]


def diagnose(case: Case, divergence: Divergence) -> Diagnosis:
    quotes = _quotes_conversation(case)
    if quotes or _is_side_request(case, divergence):
        what = (
            "quotes the conversation instead of resending it"
            if quotes
            else "does not share its parent's prefix"
        )
        return Diagnosis(Kind.SIDE_REQUEST, f"A side request {what}", FIXES[Kind.SIDE_REQUEST], False, quotes)
    if case.tie is Tie.NONE:
        return Diagnosis(Kind.NEW_THREAD, "A new thread goes its own way", NOTHING_TO_FIX, expected=True)
    named = _name(case, divergence)
    kind, summary = named
    if kind is not Kind.COMPACTION and _in_last_turn(case, divergence):
        return _of_last_turn(case, divergence, named)
    fix = FIXES[Kind.HISTORY_EDITED if kind in VOLATILE and divergence.cause == "messages_changed" else kind]
    return Diagnosis(kind, summary, fix, expected=kind in (Kind.COMPACTION, Kind.TURN_SCOPED))


def _name(case: Case, divergence: Divergence) -> Named:
    slot = divergence.new or divergence.old
    if slot is None:
        return _PARAMETERS[divergence.parameter]
    sides = [side.block for side in (divergence.old, divergence.new) if side]
    if any(block.is_billing for block in sides):
        return Named(Kind.BILLING_BLOCK, "Claude Code's billing block is part of the prompt here")
    if divergence.old and (reason := case.after.dropped.get(divergence.old)):
        return _DROPPED[reason]
    if slot.block.kind == TOOL:
        return _in_tools(case, divergence, slot)
    if slot.tier == "messages" and _is_compaction(case):
        return _COMPACTED
    switched = {changed.name for changed in case.comparison.parameters}
    if "images" in switched and any(block.has_image for block in sides):
        return _PARAMETERS["images"]
    if "citations" in switched and any(block.cites for block in sides):
        return _PARAMETERS["citations"]
    return _in_blocks(case, divergence, slot)


def _edited_in_place(case: Case, divergence: Divergence) -> bool:
    """The two blocks at the divergence are counterparts, or else neither has one anywhere."""
    old = next((pair for pair in case.pairs if pair.old and pair.old.slot == divergence.old), None)
    new = next((pair for pair in case.pairs if pair.new and pair.new.slot == divergence.new), None)
    return bool(old and new and (old is new or (old.state, new.state) == ("removed", "added")))


def _listed(slots: Iterable[Slot]) -> str:
    names = [excerpt(slot.block.name or "unnamed", 40) for slot in slots]
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _tools(slots: list[Slot], verb: str) -> str:
    return f"{'A tool was' if len(slots) == 1 else f'{len(slots)} tools were'} {verb} ({_listed(slots)})"


def _in_tools(case: Case, divergence: Divergence, slot: Slot) -> Named:
    if slot.block.web_tool:
        return Named(Kind.WEB_TOOL, f"A web tool was switched or changed ({_listed([slot])})")
    here = next(pair for pair in case.pairs if pair.state != "same" and pair.slot.block.kind == TOOL)
    if here.state == "edited" and _edited_in_place(case, divergence):
        if named := kind_of_edit(divergence.edit):
            return Named(named.kind, f"{named.summary} in the tool {_listed([slot])}")
        field = excerpt(str(divergence.edit.steps[0]), 40) if divergence.edit.steps else "type"
        return Named(Kind.TOOL_EDITED, f"The {field} of the tool {_listed([slot])} was edited")
    added, removed = (case.slots(slot.tier, state) for state in ("added", "removed"))
    added, removed = ([each for each in side if each.block.kind == TOOL] for side in (added, removed))
    if added and removed:
        return Named(Kind.TOOLS_SWAPPED, f"Tools were swapped ({_listed(added)} for {_listed(removed)})")
    if added or removed:
        kind, verb = (Kind.TOOL_ADDED, "added") if added else (Kind.TOOL_REMOVED, "removed")
        return Named(kind, _tools(added or removed, verb))
    return Named(Kind.TOOL_ORDER, "The same tools are in another order")


def _in_blocks(case: Case, divergence: Divergence, slot: Slot) -> Named:
    old, new = divergence.old, divergence.new
    in_history = slot.tier == "messages"
    if _same_text_recut(case, divergence):
        return Named(Kind.BLOCK_BOUNDARIES, "The same text is split into other blocks")
    in_place = _edited_in_place(case, divergence)
    if in_place and (named := kind_of_edit(divergence.edit)):
        return named
    states = {
        pair.state
        for pair in case.pairs
        if (pair.old and pair.old.slot == old) or (pair.new and pair.new.slot == new)
    }
    if "moved" in states and "removed" not in states:
        return Named(Kind.BLOCK_ORDER, "Blocks are in another order")
    if not in_history:
        what = "was edited" if in_place else "lost a block" if "removed" in states else "gained a block"
        return Named(Kind.SYSTEM_EDITED, f"The system prompt {what}")
    if divergence.position == len(case.after.slots):
        return Named(Kind.HISTORY_SHORTENED, "The history stops short of the earlier request's")
    if old and old.block.kind in THINKING and "removed" in states:
        return Named(Kind.THINKING_DROPPED, "An earlier thinking block was left out")
    if "removed" in states and not in_place:
        return Named(Kind.HISTORY_PRUNED, "Part of the history was removed")
    if old and new and old.block.kind == "tool_result" and 2 * len(new.block.json) < len(old.block.json):
        return Named(Kind.HISTORY_PRUNED, "An earlier tool result was cleared or cut down")
    return Named(Kind.HISTORY_EDITED, f"The history {'was edited' if in_place else 'has a block inserted'}")


def _same_text_recut(case: Case, divergence: Divergence) -> bool:
    slot = divergence.old or divergence.new
    old, new = (
        list(takewhile(lambda each: slot and (each.role, each.block.kind) == (slot.role, "text"), rest))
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


def _in_last_turn(case: Case, divergence: Divergence) -> bool:
    """The change is in what the user now says, and nothing that the earlier request sent follows it."""
    new, rest = divergence.new, case.after.slots[divergence.position + 1 :]
    if new is None or new.role != "user" or new.block.call_id:
        return False
    if any(slot.role == "assistant" for slot in rest[:-1]):  # A last one would be a prefill.
        return False
    resent = set(case.slots("messages", "same", "moved")).intersection(rest)
    return sum(len(slot.block.json) for slot in resent if slot.role == "user") < _LONG_TEXT


def _of_last_turn(case: Case, divergence: Divergence, named: Named) -> Diagnosis:
    """A new question is no fault, unless much of what stays the same has no breakpoint to end it."""
    edit, position = divergence.edit, divergence.position
    is_new = named.kind in (Kind.HISTORY_EDITED, Kind.HISTORY_PRUNED, Kind.BLOCK_ORDER, Kind.COUNTER)
    if is_new and case.after.slots[-1] in case.slots("messages", "same"):
        is_new = divergence.new not in case.slots("messages", "edited")  # The same question, on edited text.
    ending = common_ending(edit.before[edit.index :], edit.after[edit.index :])
    in_block = edit.index + ending if is_new else len(edit.after)
    shared = case.comparison.shared_slots
    marked = max((mark.covers for mark in case.before.breakpoints if mark.covers <= shared), default=0)
    sizes = [len(slot.block.json) for slot in case.after.slots[:position]]
    if in_block < _LONG_TEXT and sum(sizes[marked:]) + in_block < max(sum(sizes[:marked]), _LONG_TEXT):
        kind, summary = (
            Named(Kind.NEW_QUESTION, "A new question follows the shared prefix") if is_new else named
        )
        return Diagnosis(kind, summary, NOTHING_TO_FIX, expected=True)
    if is_new and ending < _LONG_TEXT:
        named = Named(Kind.UNMARKED_PREFIX, "A new question follows shared text that no breakpoint ends")
    fix = FIXES[Kind.UNMARKED_PREFIX if named.kind in VOLATILE else named.kind]
    return Diagnosis(*named, fix, expected=False)


def _is_side_request(case: Case, divergence: Divergence) -> bool:
    if divergence.cause == "messages_changed" or case.tie in (Tie.PARENT, Tie.NONE):
        return False
    if not replaces_setup(case.before.request, case.after.request):
        return case.tie is Tie.FORKED_FROM and bool(divergence.parameter)
    return case.tie is Tie.FORKED_FROM or any(s.role == "assistant" for s in case.slots("messages", "same"))


def _quotes_conversation(case: Case) -> bool:
    """It has no history of its own, and one of its texts holds most of the other's, replies too."""
    old, new = case.before.tier("messages"), case.after.tier("messages")
    if not new or any(slot.role == "assistant" for slot in new):
        return False
    said = [slot for slot in old if slot.block.kind in ("text", "tool_result")][-_QUOTED_SAMPLE:]
    if len(said) < 3 or not any(slot.role == "assistant" for slot in old):
        return False
    quoting = text_of(max((slot.block for slot in new), key=lambda block: len(block.json)))
    openings = [text_of(slot.block).strip().partition("\n")[0][:80] for slot in said]
    long_enough = 2 * len(quoting) >= sum(len(slot.block.json) for slot in said)
    return long_enough and 2 * sum(bool(text) and text in quoting for text in openings) > len(said)
