"""Compares two requests as the cache does: model, tools, system, parameters, messages."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, final

from msgspec import Struct

from ctxview.cache.difference import Edit, edits_between
from ctxview.cache.parameters import SWITCHES, Changed, changed_params
from ctxview.model.blocks import OPTIONS, TOOL
from ctxview.model.prompt import TIERS, Prompt, Slot
from ctxview.model.request import Gap

Relation = Literal["identical", "extends", "diverges", "unknown"]


@final
class Divergence(Struct, frozen=True):
    cause: str
    edit: Edit
    position: int  # How many slots come before it.
    parameter: str = ""
    old: Slot | None = None  # None where that side has no block to set against the other's.
    new: Slot | None = None


@final
class Comparison(Struct, frozen=True):
    relation: Relation
    divergence: Divergence | None = None
    shared_slots: int = 0  # An entry that ends within these still matches.
    past_breakpoints: bool = False  # It diverges only in what the earlier request left uncached.
    parameters: tuple[Changed, ...] = ()


def compare(before: Prompt, after: Prompt) -> Comparison:
    gaps = {before.request.gap, after.request.gap}
    if gaps not in ({None}, {Gap.SETUP}):
        return Comparison("unknown")
    parameters = tuple(changed_params(before, after))
    # A switch costs its whole tier, but any other difference says more about what happened.
    switches = [
        _in_parameter(each, after.start_of(each.tier)) for each in parameters if each.name in SWITCHES
    ]
    found = next(_divergences(before, after, parameters), None) or next(iter(switches), None)
    if found is None:
        relation: Relation = "extends" if len(after.slots) > len(before.slots) else "identical"
        return Comparison(relation, None, len(before.slots))
    shared = min(each.position for each in (found, *switches))
    past = bool(before.breakpoints) and shared >= before.breakpoints[-1].covers
    return Comparison("diverges", found, shared, past, parameters)


def _divergences(before: Prompt, after: Prompt, parameters: tuple[Changed, ...]) -> Iterator[Divergence]:
    position = 0
    for tier in TIERS:
        for changed in parameters:
            if changed.tier == tier and changed.name not in SWITCHES:
                yield _in_parameter(changed, position)
        for old, new in zip_longest(before.tier(tier), after.tier(tier)):
            if old is None and tier == "messages":
                return
            if old is None or new is None or not old.renders_as(new):
                yield _in_blocks(*_counterparts(old, new, after), position)
            position += 1


def _in_parameter(changed: Changed, position: int) -> Divergence:
    cause = "model_changed" if changed.name == "model" else "params_changed"
    return Divergence(cause, changed.edit, position, changed.name)


def _counterparts(old: Slot | None, new: Slot | None, after: Prompt) -> tuple[Slot | None, Slot | None]:
    """Two slots at one position, less the one that is only there because the other was added or removed."""
    if old is None or new is None:
        return old, new
    if old in after.dropped:
        return old, None
    for kind in (TOOL, OPTIONS):
        if (old.block.kind == kind) != (new.block.kind == kind):
            return (old, None) if old.block.kind == kind else (None, new)
    if old.role != new.role and old.steps[:2] != new.steps[:2]:  # One side's message ends here.
        return (old, None) if old.steps[:2] < new.steps[:2] else (None, new)
    return old, new


def _in_blocks(old: Slot | None, new: Slot | None, position: int) -> Divergence:
    slot = new or old
    assert slot
    if old and new:
        edit = next(edits_between(old, new))
    elif new:
        edit = Edit.of(slot.path(), after=slot.block.data)
    else:
        edit = Edit.of(slot.path(), before=slot.block.data)
    return Divergence(f"{slot.steps[0]}_changed", edit, position, old=old, new=new)
