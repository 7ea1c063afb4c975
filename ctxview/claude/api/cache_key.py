"""Which request parameters are part of the cache key, and in which tier."""

from itertools import compress
from operator import attrgetter

from ctxview.claude.api.model_table import snapshot_in
from ctxview.domain.blocks import significant
from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt, Slot, Tier
from ctxview.util.json import Json

# The model is also part of the key.
KEYED_PARAMS = ("speed", "tool_choice", "thinking", "output_config", "output_format")
# These are not request fields. A single block anywhere in the prompt turns each of them on.
SWITCHES = {"citations": "cites", "images": "has_image"}
DOCUMENTED_HARMLESS = ("max_tokens",)
# Anthropic's docs do not list these as invalidating the cache, but do not say that they are safe either.
ASSUMED_HARMLESS = (
    *("metadata", "stream", "stop_sequences", "service_tier", "diagnostics", "thread"),
    *("temperature", "top_p", "top_k"),
)
MODEL_DEPENDENT = ("thinking", "output_config", "output_format")
_READ_BY_KEY = (*KEYED_PARAMS, "anthropic_version")  # The version can show the platform.


def keyed_params(prompt: Prompt, tier: Tier) -> Json:
    """Returns the parameters that are part of a tier's cache key, with their defaults filled in."""
    request, model = prompt.request, prompt.model
    if tier == "tools":
        return {"model": [request.platform, model.id, snapshot_in(request.model) or model.snapshot]}
    if tier == "system":
        return {
            "speed": request.params.get("speed") or "standard",
            "citations": prompt.cites,
        }
    thinking, tool_choice = request.setting("thinking"), significant(request.setting("tool_choice"))
    return {
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": False} | tool_choice,
        "thinking": [thinking.get("type", model.thinking), thinking.get("budget_tokens")],
        "output_config": {"effort": model.effort} | significant(request.setting("output_config")),
        "output_format": request.setting("output_format"),
        "images": prompt.has_image,
    }


def has_same_key_params(one: Prompt, other: Prompt) -> bool:
    """Returns True if the keyed parameters are certainly equal. This is much faster than listing them."""
    ours, theirs = one.request, other.request
    return (
        (ours.params == theirs.params or _keyed_in(ours.params) == _keyed_in(theirs.params))
        and ours.model == theirs.model
        and one.model is other.model
        and ours.sent_to == theirs.sent_to
        and ours.dialect == theirs.dialect
        and one.has_image == other.has_image
        and one.cites == other.cites
    )


def _keyed_in(params: Json) -> list[object]:
    return list(map(params.get, _READ_BY_KEY))


def switched_on_by(prompt: Prompt, name: str) -> Slot | None:
    flags = map(attrgetter(f"block.{SWITCHES[name]}"), prompt.slots)
    return next(compress(prompt.slots, flags), None)


_KNOWN = frozenset(
    {*DOCUMENTED_HARMLESS, *ASSUMED_HARMLESS, *KEYED_PARAMS, "cache_control", "anthropic_version"}
)


def undocumented_changes(earlier: Call, later: Call) -> list[str]:
    """Returns the names of the changed parameters whose effect on the cache is not documented."""
    old, new = earlier.request.params, later.request.params
    names = [name for name in old | new if name not in _KNOWN and old.get(name) != new.get(name)]
    was, now = ({beta.strip() for beta in call.betas.split(",")} for call in (earlier, later))
    return [*names, "the anthropic-beta header"] if earlier.betas and later.betas and was != now else names
