"""What enters the cache key besides the blocks, and at the start of which tier."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from ctxview.cache.difference import Edit
from ctxview.model.blocks import significant
from ctxview.model.models import snapshot_in
from ctxview.model.prompt import TIERS, Prompt, Slot, Tier
from ctxview.model.values import Json

KEYED = ("speed", "tool_choice", "thinking", "output_config", "output_format")  # Besides the model.
# No field of the request sets these: any one block, wherever it stands, turns them on.
SWITCHES = {"citations": "cites", "images": "has_image"}


class Changed(NamedTuple):
    name: str
    tier: Tier
    edit: Edit


def keyed_params(prompt: Prompt, tier: Tier) -> Json:
    """With their defaults spelled out."""
    request, model = prompt.request, prompt.model
    if tier == "tools":
        return {"model": [request.platform, model.id, snapshot_in(request.model) or model.snapshot]}
    if tier == "system":
        return {
            "speed": request.params.get("speed") or "standard",
            "citations": switched_on_by(prompt, "citations") is not None,
        }
    thinking, tool_choice = request.setting("thinking"), significant(request.setting("tool_choice"))
    return {
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": False} | tool_choice,
        "thinking": [thinking.get("type", "disabled"), thinking.get("budget_tokens")],
        "output_config": {"effort": model.effort} | significant(request.setting("output_config")),
        "output_format": request.setting("output_format"),
        "images": switched_on_by(prompt, "images") is not None,
    }


def changed_params(before: Prompt, after: Prompt) -> Iterator[Changed]:
    for tier in TIERS:
        old = keyed_params(before, tier)
        for name, value in keyed_params(after, tier).items():
            if value != old[name]:
                yield Changed(name, tier, _edit(name, before, after))


def switched_on_by(prompt: Prompt, name: str) -> Slot | None:
    flags = map(attrgetter(f"block.{SWITCHES[name]}"), prompt.slots)
    return next(compress(prompt.slots, flags), None)


def _edit(name: str, before: Prompt, after: Prompt) -> Edit:
    old, new = before.request, after.request
    path = new.path_to(name) if name in new.params or name == "model" else old.path_to(name)
    if name == "model":
        if old.model == new.model:
            return Edit(path, f"on {old.platform}", f"on {new.platform}")
        return Edit.of(path, old.model, new.model)
    if name in SWITCHES:
        slots = [switched_on_by(prompt, name) for prompt in (before, after)]
        was, now = (f"{name}: {'yes' if slot else 'none'}" for slot in slots)
        return Edit(next(slot.path() for slot in slots if slot), was, now)
    sides = {
        side: each.params[name] for side, each in (("before", old), ("after", new)) if name in each.params
    }
    return Edit.of(path, **sides)
