"""The rules about a time or an id that one request shows, before any other request has proved it to change.

Text cannot show that it will change, so each doubt counts for the value: it is in a quoted document or an
example, it is far from the time of the call, or another request sends it unchanged.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxview.cache.cost import Split
from ctxview.diff.diagnosis import LONG_TEXT
from ctxview.diff.kinds import FIXES, Kind
from ctxview.lint.claims import Claim, claims_in
from ctxview.lint.findings import Finding, over_a_hit
from ctxview.lint.subject import Subject
from ctxview.model.blocks import TOOL, Block
from ctxview.model.prompt import Slot
from ctxview.model.values import byte_length
from ctxview.model.words import excerpt
from ctxview.rulebook import LEVELS, Level, Rule

_SHORT_BLOCK = 400  # Bytes.
_QUESTION = re.compile(r"[^<]{1,300}[?？]\s*(?=<|\Z)")  # A whole block, or all before a document's tag.
_WHAT = {"timestamp": "A time", "date": "Today's date", "id": "An id"}
_FIXES = {"timestamp": Kind.TIMESTAMP, "date": Kind.DATE, "id": Kind.ID}


class _Seen(NamedTuple):
    position: int
    slot: Slot
    claim: Claim


def _field(block: Block) -> str:
    return "description" if block.kind == TOOL else "text"


def _text(block: Block) -> str:
    text = block.data.get(_field(block)) if block.kind in (TOOL, "text") else None
    return text if isinstance(text, str) else ""


@lru_cache(maxsize=4096)
def _claims(block: Block, user_id: str) -> list[Claim]:
    return claims_in(_text(block), user_id)


def _values(subject: Subject) -> Iterator[_Seen]:
    user_id = str(subject.call.request.setting("metadata").get("user_id") or "")
    for position, slot in enumerate(subject.prompt.slots):
        if slot.block.call_id:  # From the first tool call on it is history, and stays as it is.
            return
        for claim in _claims(slot.block, user_id):
            is_current = claim.is_current(subject.call.time)
            could_be = claim.is_plain or (claim.kind == "timestamp" and slot.tier == "system")
            if is_current or (is_current is None and could_be):
                yield _Seen(position, slot, claim)


def _is_steady(subject: Subject, position: int) -> bool:
    """The request before it or after it sends that block again."""
    analysis, index = subject.analysis, subject.index
    links = (analysis.link(each) for each in (index, subject.next) if each is not None)
    return any(link and link.comparison.shared_slots > position for link in links)


def _is_conversation(subject: Subject, values: list[_Seen]) -> bool:
    """Several questions have their own time, or tools are called."""
    slots = subject.prompt.slots
    stamped = {each.slot.steps[1] for each in values if each.slot.role == "user"}
    return len(stamped) > 1 or any(slot.block.call_id for slot in slots)


def _is_template(subject: Subject, seen: _Seen, is_conversation: bool) -> bool:
    """Among the messages: it stands in a prefix that is built for reuse, and not in a conversation."""
    slots, marks = subject.prompt.slots, subject.prompt.breakpoints
    marked = [slots[mark.covers - 1] for mark in marks if mark.covers > seen.position]
    if not subject.has_reply:
        return subject.bytes_in(seen.position, marks[-1].covers) > seen.claim.start + LONG_TEXT
    if is_conversation:
        return False
    ends_early = marked[-1].steps[1] != subject.last_question
    return ends_early or any(slot.role == "assistant" for slot in marked)


def _level(seen: _Seen) -> Level:
    claim = seen.claim
    if claim.kind == "date":
        return "note"  # It costs one write a day.
    is_per_call = claim.kind == "timestamp" or claim.words.lower().startswith(("request", "trace"))
    return "error" if is_per_call and claim.is_plain and seen.slot.tier != "messages" else "warning"


def volatile_values(subject: Subject) -> Iterator[Finding]:
    marks, slots = subject.prompt.breakpoints, subject.prompt.slots
    if not marks or subject.call.claude_code or not subject.is_first:
        return
    values = list(_values(subject))
    is_conversation = _is_conversation(subject, values)
    gravest: dict[int, _Seen] = {}  # In each block.
    for each in sorted(values, key=lambda each: -LEVELS.index(_level(each))):
        gravest.setdefault(each.position, each)
    for seen in gravest.values():
        position, slot, claim = seen
        if _is_steady(subject, position):
            continue
        steps = (_field(slot.block),)
        place = slot.path(steps), byte_length(_text(slot.block)[: claim.start])
        what, fix = f"{_WHAT[claim.kind]} ({excerpt(claim.value)})", FIXES[_FIXES[claim.kind]]
        if position >= marks[-1].covers:
            yield from _stranding(subject, seen, what, place)
        elif slot.tier != "messages" or _is_template(subject, seen, is_conversation):
            is_marked = any(slots[mark.covers - 1] is slot for mark in marks)
            if is_marked and len(slot.block.json) < _SHORT_BLOCK and position:
                rule, message = (
                    Rule.BREAKPOINT_ON_CHANGING_BLOCK,
                    f"{what} is in the block that has the breakpoint.",
                )
                fix = f"Put the breakpoint on the block before it. {fix}"
            else:
                rule, message = Rule.VOLATILE_VALUE, f"{what} stands before a breakpoint."
            yield Finding(
                rule,
                (subject.index,),
                message,
                fix,
                *place,
                *subject.at_risk(position),
                level=_level(seen),
                view="context",
                likeness=(place[0], claim.kind),
            )


def _stranding(subject: Subject, seen: _Seen, what: str, place: tuple[str, int]) -> Iterator[Finding]:
    """It is behind the last breakpoint, as it should be; but so is much of the system prompt."""
    end = subject.prompt.start_of("messages")
    rest = subject.bytes_in(seen.position, end) - seen.claim.start
    if rest > LONG_TEXT and seen.claim.kind != "date":
        tokens = subject.ruler.prefix(end) - subject.ruler.prefix(seen.position)
        yield Finding(
            Rule.STATIC_AFTER_DYNAMIC,
            (subject.index,),
            f"{what} comes before much of the system prompt, which therefore goes uncached.",
            FIXES[Kind.UNMARKED_PREFIX],
            *place,
            tokens,
            over_a_hit(subject.analysis, subject.index, Split(uncached=tokens)),
            level="warning",
            view="context",
            likeness=place[0],
        )


def question_first(subject: Subject) -> Iterator[Finding]:
    marks, start = subject.prompt.breakpoints, subject.prompt.start_of("messages")
    if subject.has_reply or not marks or marks[-1].covers <= start or subject.call.claude_code:
        return
    first, *rest = subject.prompt.slots[start : marks[-1].covers]
    size = sum(len(slot.block.json) for slot in (first, *rest) if not slot.block.has_image)
    if size > LONG_TEXT and _QUESTION.match(_text(first.block)) and not _is_steady(subject, start):
        yield Finding(
            Rule.STATIC_AFTER_DYNAMIC,
            (subject.index,),
            "The question comes before the long text that has the breakpoint.",
            FIXES[Kind.UNMARKED_PREFIX],
            first.path(("text",)),
            None,
            *subject.at_risk(start),
            level="warning",
            view="context",
            likeness="question",
        )
