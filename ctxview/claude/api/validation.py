"""Finds the cache-related mistakes that make the API refuse a request with a 400 error."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxview.claude.api.ttl import LIFETIMES, ttl_of
from ctxview.domain.blocks import THINKING
from ctxview.domain.location import Location
from ctxview.domain.prompt import Prompt
from ctxview.domain.request import Group, Request, messages_of
from ctxview.util.json import Json

MAX_BREAKPOINTS = 4
_SURELY_OVER = 1.15  # An offline count is not exact, so it must exceed the window by this factor.


class Refusal(NamedTuple):
    reason: str
    location: Location | None
    fix: str
    about: Literal["count", "ttl_order"] | None = None

    @property
    def summary(self) -> str:
        return f"The API refuses this request because {self.reason}"


def refusals_of(prompt: Prompt, in_batch: bool) -> Iterator[Refusal]:
    for check in (_marker_refusals, _tool_refusals, _parameter_refusals, _message_refusals):
        yield from check(prompt)
    if in_batch and prompt.request.params.get("max_tokens") == 0:
        reason = "a Message Batch cannot contain a request with max_tokens: 0"
        yield Refusal(reason, Location(("max_tokens",)), "Send the warm-up request alone, before the batch.")


def too_long(tokens: int, window: int) -> Refusal | None:
    if tokens <= _SURELY_OVER * window:
        return None
    reason = f"it has about {tokens:,} tokens, and the context window holds {window:,}"
    return Refusal(reason, None, "Compact the history sooner.")


def moved_thinking(prompt: Prompt, position: int, location: Location) -> Refusal | None:
    """Returns a refusal if a thinking block follows the change, as it is tied to all the text before it."""
    binding = prompt.request.setting("thinking").get("block_binding")
    if isinstance(binding, dict) and binding.get("prefix_mismatch_behavior") == "drop_block":
        return None
    if all(slot.block.kind not in THINKING for slot in prompt.slots[position:]):
        return None
    fix = "Resend everything before a thinking block unchanged, or remove the thinking blocks."
    return Refusal("the text before a thinking block has changed", location, fix)


def _marker_refusals(prompt: Prompt) -> Iterator[Refusal]:
    markers = [(slot.location(), ttl) for slot, ttl in prompt.markers]
    automatic = ttl_of(prompt.request.params.get("cache_control"))
    if any(each.automatic for each in prompt.breakpoints):
        markers.append((Location(("cache_control",)), str(automatic)))
    elif automatic and prompt.breakpoints and prompt.breakpoints[-1].ttl != automatic:
        reason = "the top-level TTL differs from the TTL of the last block"
        yield Refusal(reason, Location(("cache_control",)), "Give both the same TTL, or remove one of them.")
    # Markers on the messages that the API has stored for a thread do not count.
    if len(markers) > MAX_BREAKPOINTS and not prompt.request.continues_thread:
        reason = f"it has {len(markers)} breakpoints, and the limit is {MAX_BREAKPOINTS}"
        fix = "Remove cache_control from an older block when you add a new breakpoint."
        yield Refusal(reason, markers[MAX_BREAKPOINTS][0], fix, "count")
    for location, ttl in markers:
        if ttl not in LIFETIMES:
            reason = f"cache_control has an invalid value ({ttl[:40]})"
            yield Refusal(reason, location, 'Use type "ephemeral", with a ttl of "5m" or "1h".')
    for (shorter, earlier), (location, later) in pairwise(markers):
        if (earlier, later) == ("5m", "1h"):
            dialect = prompt.request.dialect
            field = "cachePoint" if dialect and dialect.name == "converse" else "cache_control"
            fix = f"Put the breakpoints with the longer TTL first. A {field} without a ttl lasts 5 minutes."
            reason = f"a 1h breakpoint follows the 5m breakpoint at {shorter}"
            yield Refusal(reason, location, fix, "ttl_order")
    for slot, _ in prompt.markers:
        block = slot.block
        unmarkable = {
            "a deferred tool": block.deferred,
            "a thinking block": block.kind in THINKING,
            "an empty text block": block.empty and block.kind == "text",
        }
        for what in filter(unmarkable.get, unmarkable):
            fix = "Move cache_control to a nearby block."
            yield Refusal(f"{what} has cache_control", slot.location(), fix)


def _tool_refusals(prompt: Prompt) -> Iterator[Refusal]:
    tools = prompt.request.tools.blocks
    if tools and all(tool.deferred for tool in tools):
        fix = "Remove defer_loading from at least one tool, such as the tool search tool."
        yield Refusal("every tool is deferred", Location(("tools",)), fix)
    # The tools of an MCP toolset are listed by the server, so any name may be one of them.
    if prompt.undefined and "mcp_servers" not in prompt.request.params:
        slot = prompt.undefined[0]
        if slot.role != "system":  # A system message may define a tool in place.
            fix = "Keep the definition of that tool in the tools list."
            yield Refusal("a tool_reference has no definition", slot.location(), fix)


def conflicts_with_warm_up(request: Request) -> list[str]:
    """Returns the request's parameters that cannot be combined with `max_tokens: 0`."""
    clashes = {
        "stream": request.params.get("stream"),
        "thinking": request.setting("thinking").get("type") == "enabled",
        "output_config": request.setting("output_config").get("format"),
        "tool_choice": request.forces_tool,
        "compaction": request.params.get("compaction"),
    }
    return list(filter(clashes.get, clashes))


def warm_up_max_tokens(request: Request) -> Json:
    """Returns the `max_tokens` parameter that turns the request into a warm-up request."""
    return {"max_tokens": 1 if conflicts_with_warm_up(request) else 0}


def _parameter_refusals(prompt: Prompt) -> Iterator[Refusal]:
    request = prompt.request
    if request.forces_tool and "forced_tool" in prompt.model.refuses:
        location, fix = request.location_of("tool_choice"), "Ask for the tool in a message instead."
        yield Refusal("this model does not accept a forced tool_choice", location, fix)
    if request.params.get("max_tokens") == 0:
        for name in conflicts_with_warm_up(request):
            reason = f"max_tokens: 0 cannot be combined with this {name} setting"
            yield Refusal(reason, Location((name,)), "Use max_tokens: 1 for this warm-up request.")


def _message_refusals(prompt: Prompt) -> Iterator[Refusal]:
    # A gateway moves a system message to a valid place, or turns it into a user message.
    messages = [] if prompt.request.through_gateway else messages_of(prompt.request.history)
    for index, message in enumerate(messages):
        if message.role != "system":
            continue
        location = Location(("messages", index))
        if "system_messages" in prompt.model.refuses:
            fix = "Send the text in a user message instead."
            yield Refusal("this model does not accept system messages in the history", location, fix)
        if message.turn_scoped and (
            message.markers or message.options or any(b.kind.startswith("tool_") for b in message.blocks)
        ):
            reason = "a turn-scoped system message has cache_control, a tool change or an output_config"
            yield Refusal(reason, location, "Move that field or block to a message that is not turn-scoped.")
        if any(not block.empty for block in message.blocks) and not _is_well_placed(messages, index):
            fix = "Put the system message after a user message, either at the end or just before the reply."
            yield Refusal("a system message is in the wrong position", location, fix)


def _is_well_placed(messages: list[Group], index: int) -> bool:
    before, after = (
        next((messages[n] for n in places if messages[n].role != "system"), None)
        for places in (range(index - 1, -1, -1), range(index + 1, len(messages)))
    )
    if before is None or (after is not None and after.role == "user"):
        return False
    return before.role == "user" or any(block.kind.endswith("_tool_result") for block in before.blocks[-1:])
