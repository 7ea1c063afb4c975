"""Finds where two prompts first differ, in the cache's order: model, tools, system, parameters, messages."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple, final

from msgspec import Struct

from ctxview.claude.api.cache_key import SWITCHES, has_same_key_params, keyed_params, switched_on_by
from ctxview.domain.blocks import OPTIONS, TOOL, text_of
from ctxview.domain.kinds import Cause
from ctxview.domain.prompt import TIERS, Prompt, Slot, Tier
from ctxview.domain.request import MissingPart
from ctxview.engine.cache.field_edits import Edit, edits_between

_CAUSES: dict[str | int, Cause] = {
    "tools": Cause.TOOLS_CHANGED,
    "system": Cause.SYSTEM_CHANGED,
    "messages": Cause.MESSAGES_CHANGED,
}
PrefixMatch = Literal["identical", "extends", "diverges", "unknown"]


@final
class Divergence(Struct, frozen=True):
    cause: Cause
    edit: Edit
    position: int  # The number of slots before the divergence.
    parameter: str = ""
    old: Slot | None = None  # `old` or `new` is None if that side has no block to compare.
    new: Slot | None = None


@final
class Comparison(Struct, frozen=True):
    relation: PrefixMatch
    divergence: Divergence | None = None
    shared_slots: int = 0  # A cache entry that ends within this many slots still matches.
    past_breakpoints: bool = False  # The prompts differ only after the earlier request's last breakpoint.
    parameters: tuple[ParameterChange, ...] = ()


def compare(before: Prompt, after: Prompt) -> Comparison:
    missing = {before.request.missing, after.request.missing}
    if not (missing <= {None, MissingPart.CUT} or missing == {MissingPart.SETUP}):
        return Comparison("unknown")
    parameters = tuple(changed_params(before, after))
    # A switch (images or citations) invalidates its whole tier, but any other difference explains more.
    switched = (each for each in parameters if each.name in SWITCHES)
    switches = [_in_parameter(each, after.start_of(each.tier)) for each in switched]
    found = next(_divergences(before, after, parameters), None) or next(iter(switches), None)
    if MissingPart.CUT in missing and not (found and _is_before_the_cut(found, before, after)):
        return Comparison("unknown")
    if found is None:
        relation: PrefixMatch = "extends" if after.length > before.length else "identical"
        return Comparison(relation, None, before.length)
    shared = min(each.position for each in (found, *switches))
    past = bool(before.breakpoints) and shared >= before.breakpoints[-1].covers
    return Comparison("diverges", found, shared, past, parameters)


def _is_before_the_cut(found: Divergence, before: Prompt, after: Prompt) -> bool:
    """Returns whether the difference was really sent. In the last block of a tier, the cut may cause it."""
    old, new = found.old, found.new
    if old is None or new is None:
        return found.cause is Cause.MODEL_CHANGED
    if old is not before.tier(old.tier)[-1] and new is not after.tier(new.tier)[-1]:
        return True
    shorter, longer = sorted((text_of(old.block), text_of(new.block)), key=len)
    return old.block.kind == new.block.kind == "text" and not longer.startswith(shorter)


def _divergences(
    before: Prompt, after: Prompt, parameters: tuple[ParameterChange, ...]
) -> Iterator[Divergence]:
    same = before.slot_list.common(after.slot_list)
    for tier in TIERS:
        position = before.start_of(tier)
        for changed in parameters:
            if changed.tier == tier and changed.name not in SWITCHES:
                yield _in_parameter(changed, position)
        position = max(position, min(same, before.end_of(tier)))
        rests = (each.slot_list.between(position, each.end_of(tier)) for each in (before, after))
        for old, new in zip_longest(*rests):
            if old is None and tier == "messages":
                return
            if old is None or new is None or not old.renders_as(new):
                yield _in_blocks(*_counterparts(old, new, after), position)
            position += 1


def _in_parameter(changed: ParameterChange, position: int) -> Divergence:
    cause = Cause.MODEL_CHANGED if changed.name == "model" else Cause.PARAMS_CHANGED
    return Divergence(cause, changed.edit, position, changed.name)


def _counterparts(old: Slot | None, new: Slot | None, after: Prompt) -> tuple[Slot | None, Slot | None]:
    """Returns the two slots. If one was added or removed, the other only shifted here and becomes None."""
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
        edit = Edit.of(slot.location(), after=slot.block.data)
    else:
        edit = Edit.of(slot.location(), before=slot.block.data)
    return Divergence(_CAUSES[slot.steps[0]], edit, position, old=old, new=new)


class ParameterChange(NamedTuple):
    name: str
    tier: Tier
    edit: Edit


def changed_params(before: Prompt, after: Prompt) -> Iterator[ParameterChange]:
    for tier in () if has_same_key_params(before, after) else TIERS:
        old = keyed_params(before, tier)
        for name, value in keyed_params(after, tier).items():
            if value != old[name]:
                yield ParameterChange(name, tier, _edit(name, before, after))


def _edit(name: str, before: Prompt, after: Prompt) -> Edit:
    old, new = before.request, after.request
    field = new.location_of(name) if name in new.params or name == "model" else old.location_of(name)
    if name == "model":
        if old.model == new.model:
            return Edit(field, f"on {old.platform}", f"on {new.platform}")
        return Edit.of(field, old.model, new.model)
    if name in SWITCHES:
        slots = [switched_on_by(prompt, name) for prompt in (before, after)]
        old_text, new_text = (f"{name}: {'yes' if slot else 'none'}" for slot in slots)
        return Edit(next(slot.location() for slot in slots if slot), old_text, new_text)
    old_value, new_value = old.setting(name), new.setting(name)
    for key in (key for key in old_value | new_value if old_value.get(key) != new_value.get(key)):
        request = new if key in new_value else old  # Converse has the `output_config` fields in two places.
        if request.dialect and f"{name}.{key}" in request.dialect.paths:
            field = request.location_of(f"{name}.{key}")
    requests = {"before": old, "after": new}
    sides = {side: each.params[name] for side, each in requests.items() if name in each.params}
    return Edit.of(field, **sides)
