"""The rules that find a time or an id in one request, before a second request proves that it changes.

One text cannot prove that it will change, so a value is not reported if there is any doubt: it is in a quoted
document or an example, it is far from the time of the call, or a later request sends it unchanged.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.blocks import TOOL, Block
from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.prompt import Slot, bytes_in
from ctxview.domain.rules import LEVELS, Level, Rule
from ctxview.engine.diff.resent import LONG_TEXT
from ctxview.features.check.findings import CheckedRequest, Finding
from ctxview.features.check.value_labels import CurrentValue, current_values
from ctxview.util.format import excerpt
from ctxview.util.json import byte_length

_SHORT_BLOCK = 400  # Bytes.
_QUESTION = re.compile(r"[^<]{1,300}[?？]\s*(?=<|\Z)")  # A whole block, or all before a document's tag.
_WITHOUT_SECONDS, _MINUTE = re.compile(r"(?<![\d:])\d\d?:\d\d\Z"), 60
_WHAT = {"timestamp": "A time", "date": "Today's date", "id": "An id"}
_KINDS = {"timestamp": Kind.TIMESTAMP, "date": Kind.DATE, "id": Kind.ID}


class _PlacedValue(NamedTuple):
    position: int
    slot: Slot
    value: CurrentValue


def _field(block: Block) -> str:
    return "description" if block.kind == TOOL else "text"


def _text(block: Block) -> str:
    text = block.data.get(_field(block)) if block.kind in (TOOL, "text") else None
    return text if isinstance(text, str) else ""


@lru_cache(maxsize=4096)
def _values_in_block(block: Block, user_id: str) -> list[CurrentValue]:
    return current_values(_text(block), user_id)


def _values(checked: CheckedRequest) -> Iterator[_PlacedValue]:
    user_id = str(checked.call.request.setting("metadata").get("user_id") or "")
    for position, slot in enumerate(checked.prompt.slots):
        if slot.block.call_id:  # Everything from the first tool call on is history, which does not change.
            return
        for value in _values_in_block(slot.block, user_id):
            is_current = value.is_current(checked.call.time)
            is_likely = value.is_plain or (value.kind == "timestamp" and slot.tier == "system")
            if is_current or (is_current is None and is_likely):
                yield _PlacedValue(position, slot, value)


def _is_resent(checked: CheckedRequest, position: int) -> bool:
    """Returns whether the previous or the next request sends the same block."""
    near = (each.comparison for each in (checked.view, checked.next) if each)
    return any(comparison and comparison.shared_slots > position for comparison in near)


def _stays_the_same(checked: CheckedRequest, placed: _PlacedValue) -> bool:
    """Returns whether the value is known not to change. A clock must be resent after it would have ticked."""
    position, slot, value = placed
    if value.kind != "timestamp" or slot.tier == "messages" or not value.is_plain:
        return _is_resent(checked, position)
    tick = _MINUTE if _WITHOUT_SECONDS.search(value.value) else 1
    for other in filter(None, (checked.view.earlier, checked.next, checked.last)):
        is_later = abs(other.call.seconds_since(checked.call) or 0) > tick
        if is_later and slot.block in (*other.call.request.tools.blocks, *other.call.request.system.blocks):
            return True
    return False


def _is_after_shared_setup(checked: CheckedRequest, placed: _PlacedValue) -> bool:
    """Returns whether a value that is fixed for one user comes after nearly all that users can share."""
    prompt = checked.prompt
    start, end = prompt.cached_within(placed.position), prompt.start_of("messages")
    is_per_user = placed.value.kind == "id" and not _is_per_call(placed.value)
    is_last = (
        placed.slot.tier == "system"
        and start
        and checked.bytes_in(start, end) < max(LONG_TEXT, checked.bytes_in(0, start))
    )
    return is_per_user and bool(is_last)


def _is_per_call(value: CurrentValue) -> bool:
    return value.kind == "timestamp" or value.words.lower().startswith(("request", "trace"))


def _is_conversation(checked: CheckedRequest, values: list[_PlacedValue]) -> bool:
    """Returns whether the request calls tools, or has several user messages with a value of their own."""
    slots = checked.prompt.slots
    messages_with_values = {each.slot.steps[1] for each in values if each.slot.role == "user"}
    return len(messages_with_values) > 1 or any(slot.block.call_id for slot in slots)


def _is_template(checked: CheckedRequest, placed: _PlacedValue, is_conversation: bool) -> bool:
    """Returns whether a value in the messages is in a prefix that is built for reuse, not a conversation."""
    slots, breakpoints = checked.prompt.slots, checked.prompt.breakpoints
    marked = [slots[each.covers - 1] for each in breakpoints if each.covers > placed.position]
    if not checked.call.request.has_reply:
        return checked.bytes_in(placed.position, breakpoints[-1].covers) > placed.value.start + LONG_TEXT
    if is_conversation:
        return False
    ends_early = marked[-1].steps[1] != checked.last_question
    return ends_early or any(slot.role == "assistant" for slot in marked)


def _level(placed: _PlacedValue) -> Level:
    value = placed.value
    if value.kind == "date":
        return "note"  # A date costs only one cache write a day.
    return "error" if _is_per_call(value) and value.is_plain and placed.slot.tier != "messages" else "warning"


def volatile_values(checked: CheckedRequest) -> Iterator[Finding]:
    breakpoints, slots = checked.prompt.breakpoints, checked.prompt.slots
    if checked.call.client.builds_requests or not checked.is_first:
        return
    values = list(_values(checked))
    is_conversation = _is_conversation(checked, values)
    most_serious: dict[int, _PlacedValue] = {}  # By the position of the block.
    for each in sorted(values, key=lambda each: -LEVELS.index(_level(each))):
        most_serious.setdefault(each.position, each)
    for placed in most_serious.values():
        position, slot, value = placed
        if _stays_the_same(checked, placed) or _is_after_shared_setup(checked, placed):
            continue
        steps = (_field(slot.block),)
        place = slot.location(steps, byte_length(_text(slot.block)[: value.start]))
        what, fix = f"{_WHAT[value.kind]} ({excerpt(value.value)})", _KINDS[value.kind].fix
        if not breakpoints:
            yield from _without_breakpoint(checked, placed, what, place)
        elif position >= breakpoints[-1].covers:
            yield from _before_uncached_system(checked, placed, what, place)
        elif slot.tier != "messages" or _is_template(checked, placed, is_conversation):
            is_marked = any(slots[each.covers - 1] is slot for each in breakpoints)
            if is_marked and len(slot.block.json) < _SHORT_BLOCK and position:
                rule = Rule.BREAKPOINT_ON_CHANGING_BLOCK
                message = f"{what} is in the block that has the breakpoint."
                fix = f"Put the breakpoint on the previous block. {fix}"
            else:
                rule, message = Rule.VOLATILE_VALUE, f"{what} comes before a breakpoint."
            yield checked.finding(
                rule,
                message,
                fix,
                place,
                checked.at_risk(position),
                level=_level(placed),
                tab="context",
                group_key=(place.steps, value.kind),
                kind=_KINDS[value.kind],
            )


def _without_breakpoint(
    checked: CheckedRequest, placed: _PlacedValue, what: str, place: Location
) -> Iterator[Finding]:
    """Reports a clock in a request with no breakpoint, if the usual place for one would not help."""
    at_risk, end = checked.at_risk(placed.position), checked.prompt.start_of("messages")
    is_cacheable = at_risk.total >= checked.prompt.model.min_cached
    if _level(placed) == "error" and is_cacheable and checked.bytes_in(placed.position, end) > LONG_TEXT:
        yield checked.finding(
            Rule.VOLATILE_VALUE,
            f"{what} is in the tools or the system prompt, so a breakpoint after it would miss.",
            _KINDS[placed.value.kind].fix,
            place,
            at_risk,
            tab="context",
            group_key=(place.steps, placed.value.kind),
            kind=_KINDS[placed.value.kind],
        )


def _before_uncached_system(
    checked: CheckedRequest, placed: _PlacedValue, what: str, place: Location
) -> Iterator[Finding]:
    """Reports a value that is rightly after the last breakpoint, but before much of the system prompt."""
    end = checked.prompt.start_of("messages")
    rest = checked.bytes_in(placed.position, end) - placed.value.start
    if rest > LONG_TEXT and placed.value.kind != "date":
        tokens = checked.sizes.prefix(end) - checked.sizes.prefix(placed.position)
        yield checked.finding(
            Rule.STATIC_AFTER_DYNAMIC,
            f"{what} comes before much of the system prompt, so that text is not cached.",
            Kind.UNMARKED_PREFIX.fix,
            place,
            BilledTokens(uncached=tokens),
            level="warning",
            tab="context",
            group_key=place.steps,
            kind=_KINDS[placed.value.kind],
        )


def question_first(checked: CheckedRequest) -> Iterator[Finding]:
    breakpoints, start = checked.prompt.breakpoints, checked.prompt.start_of("messages")
    caches_messages = breakpoints and breakpoints[-1].covers > start
    if checked.call.request.has_reply or not caches_messages or checked.call.client.builds_requests:
        return
    first, *rest = checked.prompt.slots[start : breakpoints[-1].covers]
    size = bytes_in(slot for slot in (first, *rest) if not slot.block.has_image)
    if size > LONG_TEXT and _QUESTION.match(_text(first.block)) and not _is_resent(checked, start):
        yield checked.finding(
            Rule.STATIC_AFTER_DYNAMIC,
            "The question comes before the long text that has the breakpoint.",
            Kind.UNMARKED_PREFIX.fix,
            first.location(("text",)),
            checked.at_risk(start),
            level="warning",
            tab="context",
            group_key="question",
        )
