"""Finds the faults that the first divergence hides. Each of them would break the cache once it is fixed."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ctxview.claude.api.cache_key import KEYED_PARAMS
from ctxview.claude.api.layout import lay_out
from ctxview.domain.blocks import Block
from ctxview.domain.kinds import VOLATILE, Cause, Kind
from ctxview.domain.prompt import Prompt, Slot
from ctxview.domain.request import SentPath
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.diff.classify_text import reordered_lines
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose
from ctxview.engine.diff.request_pair import RequestPair

_REMOVALS = (Kind.HISTORY_PRUNED, Kind.THINKING_REMOVED, Kind.BLOCK_MOVED)
_IN_HISTORY = (*_REMOVALS, Kind.SENT_ONCE)  # After a removal, any other change may only be its side effect.


class Fault(NamedTuple):
    requests: RequestPair  # The earlier request is changed so that it has none of the faults before this one.
    divergence: Divergence
    diagnosis: Diagnosis

    @classmethod
    def of(cls, requests: RequestPair | None, diagnosis: Diagnosis | None) -> "Fault | None":
        divergence = requests.comparison.divergence if requests else None
        return cls(requests, divergence, diagnosis) if requests and divergence and diagnosis else None


def faults_between(requests: RequestPair, first: Diagnosis | None) -> Iterator[Fault]:
    """Yields the fault in each part of the request, in cache order. `first` is the pair's own diagnosis."""
    diagnosis, seen = first, set[tuple[Cause, str, Kind]]()
    while diagnosis and not diagnosis.expected and (divergence := requests.comparison.divergence):
        sort = (divergence.cause, divergence.parameter, diagnosis.kind)
        is_new = sort not in seen
        seen.add(sort)
        if is_new:
            yield Fault(requests, divergence, diagnosis)
        before = None
        if is_new and diagnosis.kind in (*VOLATILE, Kind.LIST_ORDER):
            before = _without_line(divergence, requests)
        elif is_new and diagnosis.kind in _REMOVALS:
            before = _without_removed(divergence, requests, diagnosis.kind)
        before = before or _without(divergence, requests)
        if before is None or diagnosis.kind is Kind.SIDE_REQUEST:
            return
        requests = RequestPair.of(before, requests.after, requests.relationship)
        diagnosis = None if requests.comparison.divergence == divergence else diagnose(requests)
        if diagnosis and divergence.cause is Cause.MESSAGES_CHANGED and diagnosis.kind not in _IN_HISTORY:
            return


def _without_removed(divergence: Divergence, requests: RequestPair, kind: Kind) -> Prompt:
    """Returns the earlier prompt without the blocks that the later one leaves out at the divergence."""
    before, start = requests.before, divergence.position
    removed = {pair.old.position for pair in requests.pairs if pair.old and pair.state in ("removed", "left")}
    end = next(position for position in count(start) if position not in removed)
    end = start + 1 if kind is Kind.BLOCK_MOVED else end
    breakpoints = [
        replace(each, covers=min(each.covers, max(each.covers - end + start, start)))
        for each in before.breakpoints
    ]
    rest, following = before.slots[end:], requests.after.slots[start : start + 1]
    if kind is Kind.HISTORY_PRUNED and rest and following:
        # The messages must have the same numbers on both sides.
        rest = [_renumbered(slot, int(following[0].steps[1]) - int(rest[0].steps[1])) for slot in rest]
    return replace(before.with_slots(before.slots[:start] + rest), breakpoints=breakpoints)


def _renumbered(slot: Slot, by: int) -> Slot:
    if slot.steps[0] != "messages":  # A tool that a message loads has the path of its definition.
        return slot
    steps = ("messages", int(slot.steps[1]) + by, *slot.steps[2:])
    return replace(slot, steps=steps, place=slot.place or SentPath(slot.steps))


def _without_line(divergence: Divergence, requests: RequestPair) -> Prompt | None:
    """Returns the earlier prompt with the later one's version of the system prompt's first changed line.

    A reordered list counts as one line.
    """
    old, edit, request = divergence.old, divergence.edit, requests.before.request
    if old is None or (old.tier, old.block.kind, edit.steps) != ("system", "text", ("text",)):
        return None
    start = edit.before.rfind("\n", 0, edit.index) + 1
    lines = (text[start:].partition("\n")[0] for text in (edit.before, edit.after))
    was, now = reordered_lines(edit.before, edit.after) or lines
    data = old.block.data | {"text": edit.before[:start] + now + edit.before[start + len(was) :]}
    block = Block.of("text", data, msgspec.json.encode(data))
    blocks = tuple(block if each is old.block else each for each in request.system.blocks)
    return lay_out(replace(request, system=replace(request.system, blocks=blocks)), requests.before.model)


def _without(divergence: Divergence, requests: RequestPair) -> Prompt | None:
    """Returns the earlier prompt with the later one's value for the part that diverges."""
    old, new, name = requests.before.request, requests.after.request, divergence.parameter
    if divergence.cause is Cause.MODEL_CHANGED:
        return lay_out(replace(old, model=new.model, sent_to=new.platform), requests.after.model)
    if divergence.cause is Cause.TOOLS_CHANGED:
        return lay_out(replace(old, tools=new.tools), requests.before.model)
    if divergence.cause is Cause.SYSTEM_CHANGED:
        return lay_out(replace(old, system=new.system), requests.before.model)
    if name in KEYED_PARAMS:
        return lay_out(replace(old, params=old.params | {name: new.params.get(name)}), requests.before.model)
    return None
