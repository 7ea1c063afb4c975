"""Which entries a request can find. Each breakpoint looks only a short way back, and entries expire."""

from __future__ import annotations

from datetime import timedelta

from ctxview.model.blocks import OPTIONS, TOOL
from ctxview.model.calls import Call
from ctxview.model.prompt import Breakpoint, Prompt

LOOKBACK = 20  # Positions, the breakpoint's own included.
_LIFETIMES = {"5m": timedelta(minutes=5), "1h": timedelta(hours=1)}


def has_expired(entry: Breakpoint, used_by: Call, wanted_by: Call) -> bool:
    """Without times, it is taken to be alive."""
    if used_by.time is None or wanted_by.time is None:
        return False
    return wanted_by.time - used_by.time > _LIFETIMES.get(entry.ttl, timedelta.max)


def within_reach(prompt: Prompt) -> set[int]:
    """The lengths, in slots, of the prefixes that it looks up."""
    # On Anthropic's own API a run of tool calls is one position, and so is a run of results.
    runs = ("tool_use", "tool_result") if prompt.request.platform == "anthropic" else ()
    lengths: set[int] = set()
    for mark in prompt.breakpoints:
        positions, following = 0, ""
        for length in range(mark.covers, 0, -1):
            block, tier, *_ = prompt.slots[length - 1]
            if block.kind != OPTIONS and (block.kind, tier) != (
                TOOL,
                "messages",
            ):  # Neither is a block there.
                positions += block.kind != following or block.kind not in runs
                following = block.kind
            if positions > LOOKBACK:
                break
            lengths.add(length)
    return lengths
