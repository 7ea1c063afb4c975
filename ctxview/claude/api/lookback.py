"""Finds the prefixes that a request can read. Each breakpoint looks back only a short way."""

from ctxview.domain.blocks import OPTIONS, TOOL
from ctxview.domain.prompt import Prompt

LOOKBACK = 20  # The number of positions, including that of the breakpoint itself.


def previous_end(prompt: Prompt) -> int:
    """Returns the previous request's length in slots. It ended just before the latest reply."""
    slots, end = prompt.slot_list, prompt.length
    for is_reply in (True, False, True):  # Step back over a prefill, the new user message and the reply.
        while end and slots[end - 1].tier == "messages" and (slots[end - 1].role == "assistant") == is_reply:
            end -= 1
    return end if end > prompt.start_of("messages") else 0


def is_near_breakpoint(prompt: Prompt, length: int) -> bool:
    """Returns whether a prefix is within the lookback even if every slot takes a position."""
    for breakpoint in prompt.breakpoints:  # noqa: SIM110 - a generator takes three times as long
        if 0 <= breakpoint.covers - length < LOOKBACK:
            return True
    return False


def within_lookback(prompt: Prompt) -> set[int]:
    """Returns the length, in slots, of each prefix that the API looks up for this prompt."""
    # On Anthropic's own API, consecutive tool calls count as one position, and so do consecutive results.
    runs = ("tool_use", "tool_result") if prompt.request.platform == "anthropic" else ()
    lengths: set[int] = set()
    slots = prompt.slot_list
    for breakpoint in prompt.breakpoints:
        positions, following, length = 0, "", breakpoint.covers
        while length:
            slot = slots[length - 1]
            kind = slot.block.kind
            # Options and loaded tools take no position.
            if kind != OPTIONS and (kind != TOOL or slot.tier != "messages"):
                if kind != following or kind not in runs:
                    if positions == LOOKBACK:
                        break
                    positions += 1
                following = kind
            length -= 1
        lengths.update(range(length + 1, breakpoint.covers + 1))
    return lengths
