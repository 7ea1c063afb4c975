"""Judges a divergence by its circumstances: whether it is a fault at all, and what to do about it."""

from __future__ import annotations

from typing import final

from msgspec import Struct

from ctxview.cache.divergence import Divergence
from ctxview.cache.forks import ends_with_instruction, replaces_setup
from ctxview.cache.matching import common_ending
from ctxview.diff.case import Case, Tie
from ctxview.diff.kinds import FIXES, NOTHING_TO_FIX, OF_TEXT, VOLATILE, Kind, Named
from ctxview.diff.naming import name_change
from ctxview.model.content import text_of

LONG_TEXT = 2000  # Characters: about 500 tokens, the least that any model caches.
_QUOTED_SAMPLE = 12  # Blocks looked for in a request that may quote a conversation.
_NEW_TEXT = (Kind.HISTORY_EDITED, Kind.HISTORY_PRUNED, Kind.BLOCK_ORDER, Kind.COUNTER, Kind.SENT_ONCE)
CHANGES_FIRST = Named(Kind.UNMARKED_PREFIX, "What changes comes before text that stays the same")


@final
class Diagnosis(Struct, frozen=True):
    kind: Kind
    summary: str
    fix: str
    quotes: bool = False  # The later request holds the earlier conversation as text.

    @property
    def expected(self) -> bool:
        """Nothing went wrong, though the prefixes part."""
        return self.fix == NOTHING_TO_FIX or self.kind is Kind.COMPACTION


def diagnose(case: Case, divergence: Divergence) -> Diagnosis:
    side_fix = FIXES[Kind.SIDE_REQUEST]
    if _quotes_conversation(case):
        return Diagnosis(
            Kind.SIDE_REQUEST, "A side request quotes the history as text", side_fix, quotes=True
        )
    if _is_side_request(case, divergence):
        return Diagnosis(Kind.SIDE_REQUEST, "A side request does not share its parent's prefix", side_fix)
    if case.tie.starts_thread:
        return _of_new_thread(case, divergence)
    named = name_change(case, divergence)
    if named.kind is not Kind.COMPACTION and _starts_anew(case, divergence):
        return _of_new_question(case, divergence, named)
    in_history = named.kind in VOLATILE and divergence.cause == "messages_changed"
    return Diagnosis(*named, FIXES[Kind.HISTORY_EDITED if in_history else named.kind])


def _of_new_thread(case: Case, divergence: Divergence) -> Diagnosis:
    """No fault, unless a slip keeps it from sharing the tools and system prompt of its like."""
    if case.tie is Tie.SIBLING and divergence.cause in ("tools_changed", "system_changed"):
        named = name_change(case, divergence)
        if named.kind in (*OF_TEXT, Kind.TOOL_ORDER, Kind.BLOCK_ORDER):
            return Diagnosis(*named, FIXES[named.kind])
        if named.kind is Kind.SYSTEM_EDITED and case.is_edit:
            summary = "The system prompt differs between conversations"
            return Diagnosis(named.kind, summary, FIXES[Kind.UNMARKED_PREFIX])
    return Diagnosis(Kind.NEW_THREAD, "A new thread goes its own way", NOTHING_TO_FIX)


def _starts_anew(case: Case, divergence: Divergence) -> bool:
    """The change is in what the user now says, or all that follows it is another conversation."""
    new, rest = divergence.new, case.after.slots[divergence.position + 1 :]
    if new is None or new.role != "user" or new.block.call_id:
        return False
    replies = {slot for slot in rest[:-1] if slot.role == "assistant"}  # A last one would be a prefill.
    if not replies:
        return True
    had_replies = any(slot.role == "assistant" for slot in case.before.slots[divergence.position :])
    resent = case.slots("messages", "same", "moved", "edited")
    return had_replies and new.steps[1] == 0 and new not in resent and replies.isdisjoint(resent)


def _of_new_question(case: Case, divergence: Divergence, named: Named) -> Diagnosis:
    """No fault, unless much of what stays the same comes after the question, or has no breakpoint."""
    edit, position, slots = divergence.edit, divergence.position, case.after.slots
    same = set(case.slots("messages", "same", "moved"))
    ending = common_ending(edit.before[edit.index :], edit.after[edit.index :])
    is_new = named.kind in _NEW_TEXT and not (case.is_edit and slots[-1] in same)
    behind = sum(
        len(slot.block.json) for slot in slots[position + 1 :] if slot in same and slot.role == "user"
    )
    stranded = behind + (edit.index + ending if is_new else len(edit.after))
    shared = case.comparison.shared_slots
    marked = case.before.marked_within(shared)
    sizes = [len(slot.block.json) for slot in slots[:position]]
    if stranded < LONG_TEXT and sum(sizes[marked:]) + stranded < max(sum(sizes[:marked]), LONG_TEXT):
        question = Named(Kind.NEW_QUESTION, "A new question follows the shared prefix")
        return Diagnosis(*(question if is_new else named), NOTHING_TO_FIX)
    if is_new and behind + ending < LONG_TEXT:
        named = Named(Kind.UNMARKED_PREFIX, "The text before a new question has no breakpoint")
    elif is_new and edit.index < LONG_TEXT:
        named = CHANGES_FIRST
    return Diagnosis(*named, FIXES[Kind.UNMARKED_PREFIX if named.kind in VOLATILE else named.kind])


def _is_side_request(case: Case, divergence: Divergence) -> bool:
    if divergence.cause == "messages_changed" or case.tie not in (Tie.FORKED_FROM, Tie.CHOSEN):
        return False
    if replaces_setup(case.before.request, case.after.request):
        resent = case.slots("messages", "same")
        return case.tie is Tie.FORKED_FROM or any(slot.role == "assistant" for slot in resent)
    asks_more = bool(case.slots("messages", "added")) and ends_with_instruction(case.after.request)
    return case.tie is Tie.FORKED_FROM and bool(divergence.parameter) and asks_more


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
