"""Compares two requests as the cache does: model, tools, system, parameters, messages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec

from ctxview.cache.difference import first_difference, first_different_index
from ctxview.model.prompt import TIERS, Prompt, Slot, Tier
from ctxview.model.request import Gap
from ctxview.model.values import Json, Steps, byte_length, compact

Relation = Literal["identical", "extends", "diverges", "unknown"]


@dataclass(frozen=True)
class Divergence:
    cause: str
    path: str
    position: int  # How many of the later request's slots come before it.
    before: str  # The two strings, or the two values as JSON.
    after: str
    in_string: bool = False
    steps: Steps = ()  # Within the block.
    note: str = ""

    @cached_property
    def index(self) -> int:
        return first_different_index(self.before, self.after)

    @cached_property
    def offset(self) -> int | None:
        """In UTF-8 bytes. Two characters can share their first bytes, so this may lie inside one."""
        if not self.in_string:
            return None
        index = self.index
        old, new = (text[index : index + 1].encode().decode("latin-1") for text in (self.before, self.after))
        return byte_length(self.after[:index]) + first_different_index(old, new)


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    divergence: Divergence | None = None
    shared_slots: int = 0
    past_breakpoints: bool = False  # It diverges only in what the earlier request left uncached.


def keyed_params(prompt: Prompt, tier: Tier) -> Json:
    """The parameters that enter the cache key at the start of a tier, with their defaults spelled out."""
    request = prompt.request
    if tier == "tools":
        return {"model": prompt.model.id}
    if tier == "system":
        return {"speed": request.params.get("speed") or "standard"}
    thinking = request.setting("thinking")
    return {
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": False} | request.setting("tool_choice"),
        "thinking": {
            "type": thinking.get("type", "disabled"),
            "budget_tokens": thinking.get("budget_tokens"),
        },
        "output_config": {"effort": prompt.model.effort} | request.setting("output_config"),
    }


def compare(before: Prompt, after: Prompt) -> Comparison:
    gaps = {before.request.gap, after.request.gap}
    if gaps not in ({None}, {Gap.SETUP}):
        return Comparison("unknown")
    if found := next(_divergences(before, after), None):
        past = bool(before.breakpoints) and found.position >= before.breakpoints[-1].covers
        return Comparison("diverges", found, found.position, past)
    return Comparison(
        "extends" if len(after.slots) > len(before.slots) else "identical", None, len(before.slots)
    )


def _divergences(before: Prompt, after: Prompt) -> Iterator[Divergence]:
    position = 0
    for tier in TIERS:
        old_params = keyed_params(before, tier)
        for name, value in keyed_params(after, tier).items():
            if value != old_params[name]:
                yield _in_parameter(name, before, after, position)
        old, new = before.tier(tier), after.tier(tier)
        for index, old_slot in enumerate(old):
            new_slot = new[index] if index < len(new) else None
            if new_slot is None or not _same(old_slot, new_slot):
                yield _in_blocks(old_slot, new_slot, after, position + index)
        if len(new) > len(old) and tier != "messages":
            added = new[len(old)]
            yield _between(f"{tier}_changed", added.path(), position + len(old), None, added.block.data)
        position += len(new)


def _same(old: Slot, new: Slot) -> bool:
    return old.role == new.role and (old.block is new.block or old.block.key == new.block.key)


def _between(
    cause: str, path: str, position: int, old: Any, new: Any, steps: Steps = (), note: str = ""
) -> Divergence:
    if isinstance(old, str) and isinstance(new, str):
        return Divergence(cause, path, position, old, new, True, steps, note)
    before, after = (
        "" if value is None else msgspec.json.format(compact(value), indent=1) for value in (old, new)
    )
    note = note or ("added" if old is None else "removed" if new is None else "")
    return Divergence(cause, path, position, before, after, False, steps, note)


def _in_parameter(name: str, before: Prompt, after: Prompt, position: int) -> Divergence:
    if name == "model":
        return _between("model_changed", name, position, before.request.model, after.request.model)
    return _between(
        "params_changed", name, position, before.request.params.get(name), after.request.params.get(name)
    )


def _in_blocks(old: Slot, new: Slot | None, after: Prompt, position: int) -> Divergence:
    cause = f"{old.tier}_changed"
    reason = after.dropped.get(old)
    if new is None or reason:
        return _between(cause, old.path(), position, old.block.data, None, note=reason or "")
    if old.role != new.role:
        sides = ({"role": slot.role, "content": [slot.block.data]} for slot in (old, new))
        return _between(cause, new.path(), position, next(sides), next(sides))
    steps, before, later = first_difference(old.block.data, new.block.data) or (
        (),
        old.block.data,
        new.block.data,
    )
    return _between(cause, new.path(steps), position, before, later, steps)
