"""Requests that the API answers with a 400, as far as that has to do with the cache."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxview.cache.divergence import Divergence
from ctxview.cache.engine import LIFETIMES
from ctxview.model.blocks import THINKING
from ctxview.model.interning import ttl_of
from ctxview.model.prompt import Prompt
from ctxview.model.request import Group, Request, messages_of
from ctxview.model.values import Json

MOST_BREAKPOINTS = 4
_SURELY_OVER = 1.15  # An offline count must be this far past the window.


class Refusal(NamedTuple):
    reason: str
    path: str | None
    fix: str
    about: Literal["count", "ttl_order"] | None = None

    @property
    def summary(self) -> str:
        return f"The API refuses this request: {self.reason}"


def refusals_of(prompt: Prompt) -> Iterator[Refusal]:
    for check in (_of_markers, _of_tools, _of_parameters, _of_messages):
        yield from check(prompt)


def refusal_of(prompt: Prompt) -> Refusal | None:
    return next(refusals_of(prompt), None)


def too_long(tokens: int, window: int) -> Refusal | None:
    if tokens <= _SURELY_OVER * window:
        return None
    reason = f"about {tokens:,} tokens do not fit a window of {window:,}"
    return Refusal(reason, None, "Compact the history sooner.")


def moved_thinking(prompt: Prompt, divergence: Divergence) -> Refusal | None:
    """A thinking block is bound to all that came before it when it was made."""
    binding = prompt.request.setting("thinking").get("block_binding")
    if isinstance(binding, dict) and binding.get("prefix_mismatch_behavior") == "drop_block":
        return None
    if all(slot.block.kind not in THINKING for slot in prompt.slots[divergence.position :]):
        return None
    fix = "Resend all that came before a thinking block unchanged, or leave the thinking blocks out."
    return Refusal("the text before a thinking block has changed", divergence.edit.path, fix)


def _of_markers(prompt: Prompt) -> Iterator[Refusal]:
    marks = [(slot.path(), ttl) for slot, ttl in prompt.markers]
    automatic = ttl_of(prompt.request.params.get("cache_control"))
    if any(mark.automatic for mark in prompt.breakpoints):
        marks.append(("cache_control", str(automatic)))
    elif automatic and prompt.breakpoints and prompt.breakpoints[-1].ttl != automatic:
        reason = "the top-level TTL differs from that of the last block"
        yield Refusal(reason, "cache_control", "Give both the same TTL, or drop one of them.")
    # Markers on the messages that a thread has stored do not count.
    if len(marks) > MOST_BREAKPOINTS and not prompt.request.continues_thread:
        reason = f"it has {len(marks)} breakpoints, and the most is {MOST_BREAKPOINTS}"
        fix = "Take old markers off when you add a new one."
        yield Refusal(reason, marks[MOST_BREAKPOINTS][0], fix, "count")
    for path, ttl in marks:
        if ttl not in LIFETIMES:
            yield Refusal(
                f"a marker has {ttl[:40]}", path, 'Use type "ephemeral", with a ttl of "5m" or "1h".'
            )
    for (_, earlier), (path, later) in pairwise(marks):
        if (earlier, later) == ("5m", "1h"):
            yield Refusal("a 1h breakpoint follows a 5m one", path, "Put the longer TTL first.", "ttl_order")
    for slot, _ in prompt.markers:
        block = slot.block
        unmarkable = {
            "a deferred tool": block.deferred,
            "a thinking block": block.kind in THINKING,
            "an empty text block": block.empty and block.kind == "text",
        }
        for what in filter(unmarkable.get, unmarkable):
            yield Refusal(f"{what} has a marker", slot.path(), "Move the marker to a block beside it.")


def _of_tools(prompt: Prompt) -> Iterator[Refusal]:
    tools = prompt.request.tools.blocks
    if tools and all(tool.deferred for tool in tools):
        yield Refusal("every tool is deferred", "tools", "Load at least one, such as the search tool.")
    # The tools of an MCP toolset are listed by the server, so any name may be one of them.
    if prompt.undefined and "mcp_servers" not in prompt.request.params:
        slot = prompt.undefined[0]
        if slot.role != "system":  # A system message may define a tool in place.
            yield Refusal("a tool_reference has no definition", slot.path(), "Keep that tool in the list.")


def clashes_with_no_output(request: Request) -> list[str]:
    """The parameters that do not go with `max_tokens: 0`."""
    clashes = {
        "stream": request.params.get("stream"),
        "thinking": request.setting("thinking").get("type") == "enabled",
        "output_config": request.setting("output_config").get("format"),
        "tool_choice": request.forces_tool,
    }
    return list(filter(clashes.get, clashes))


def least_output(request: Request) -> Json:
    """The parameter that makes it a warm-up."""
    return {"max_tokens": 1 if clashes_with_no_output(request) else 0}


def _of_parameters(prompt: Prompt) -> Iterator[Refusal]:
    request = prompt.request
    if request.forces_tool and "forced_tool" in prompt.model.refuses:
        path = request.path_to("tool_choice")
        yield Refusal("this model takes no forced tool_choice", path, "Steer it with a message.")
    if request.params.get("max_tokens") == 0:
        for name in clashes_with_no_output(request):
            yield Refusal(f"max_tokens: 0 does not go with this {name}", name, "Warm up with max_tokens: 1.")


def _of_messages(prompt: Prompt) -> Iterator[Refusal]:
    messages = messages_of(prompt.request.history)
    for index, message in enumerate(messages):
        if message.role != "system":
            continue
        path = f"messages[{index}]"
        if "system_messages" in prompt.model.refuses:
            fix = "Send it as text in a user message."
            yield Refusal("this model takes no system message among the messages", path, fix)
        if message.turn_scoped and (
            message.markers or message.options or any(b.kind.startswith("tool_") for b in message.blocks)
        ):
            reason = "a turn-scoped system message has a marker, a tool change or an output_config"
            yield Refusal(reason, path, "Move that to a message that stays.")
        if any(not block.empty for block in message.blocks) and not _is_well_placed(messages, index):
            fix = "Put it after a user turn, and last or before the reply."
            yield Refusal("a system message is out of place", path, fix)


def _is_well_placed(messages: list[Group], index: int) -> bool:
    before, after = (
        next((messages[n] for n in places if messages[n].role != "system"), None)
        for places in (range(index - 1, -1, -1), range(index + 1, len(messages)))
    )
    if before is None or (after is not None and after.role == "user"):
        return False
    return before.role == "user" or any(block.kind.endswith("_tool_result") for block in before.blocks[-1:])
