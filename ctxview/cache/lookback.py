"""Which entries a request can find: each breakpoint looks only a short way back."""

from __future__ import annotations

from ctxview.model.blocks import OPTIONS, TOOL
from ctxview.model.prompt import Prompt

LOOKBACK = 20  # Positions, the breakpoint's own included.


def previous_end(prompt: Prompt) -> int:
    """How many slots come before the latest reply: all that the request before this one held."""
    slots, end = prompt.slots, len(prompt.slots)
    for is_reply in (True, False, True):  # Back over a prefill, the new turn and the reply.
        while end and slots[end - 1].tier == "messages" and (slots[end - 1].role == "assistant") == is_reply:
            end -= 1
    return end if end > prompt.start_of("messages") else 0


def within_reach(prompt: Prompt) -> set[int]:
    """The lengths, in slots, of the prefixes that it looks up."""
    # On Anthropic's own API a run of tool calls is one position, and so is a run of results.
    runs = ("tool_use", "tool_result") if prompt.request.platform == "anthropic" else ()
    lengths: set[int] = set()
    slots = prompt.slots
    for mark in prompt.breakpoints:
        positions, following, length = 0, "", mark.covers
        while length:
            slot = slots[length - 1]
            kind = slot.block.kind
            if kind != OPTIONS and (kind != TOOL or slot.tier != "messages"):  # Neither is a block there.
                if kind != following or kind not in runs:
                    if positions == LOOKBACK:
                        break
                    positions += 1
                following = kind
            length -= 1
        lengths.update(range(length + 1, mark.covers + 1))
    return lengths
