"""Builds the misses that can be found both from complete requests and from usage alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctxview.claude.api.cache_key import undocumented_changes
from ctxview.claude.api.lookback import LOOKBACK
from ctxview.claude.api.ttl import outlasts
from ctxview.domain.activity import Trigger
from ctxview.domain.calls import Call, Omission
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.miss import Miss, doubt_about
from ctxview.domain.request import messages_of
from ctxview.engine.cache.divergence import Divergence
from ctxview.util.format import duration

if TYPE_CHECKING:
    from ctxview.engine.diff.diagnosis import Diagnosis

_SLOW_FIRST_BYTE = 30  # Seconds.
_SHRUNK = 0.8  # A request below this share of its parent's size has lost some content.
DROPPED = "The usage shows no caching at a breakpoint, so a gateway probably dropped the cache_control"
_AFTER_TRIGGER: dict[Trigger | None, str] = {
    Trigger.TOOL_SEARCH: "the tool search added a tool to the request's tools",
    Trigger.RESTART: "the restarted client built its tools, system prompt or first message differently",
    Trigger.SKILL: "the skill set its own effort",
}
QUIET_HOURS = "No TTL is that long. Only keep-alive requests can keep a shared prefix through quiet hours."
_RECORD_IN_FULL = "Record some of these calls with `ctxview record`, which keeps the whole request."
_TOO_LONG_A_PAUSE = "No TTL is that long. Before a long pause, compact the history or end the conversation."


def at_divergence(divergence: Divergence, diagnosis: Diagnosis, lost: int) -> Miss:
    cause = Cause.COMPACTION if diagnosis.kind is Kind.COMPACTION else divergence.cause
    return Miss(
        cause,
        diagnosis.kind,
        diagnosis.summary,
        diagnosis.fix,
        lost,
        location=divergence.edit.location,
        basis="assumed" if doubt_about(diagnosis.kind, divergence.cause) else "documented",
        at_divergence=True,
        rule=diagnosis.rule,
    )


def expired(idle: float, ttl: str, lost: int) -> Miss:
    miss = Miss.of(
        Kind.TTL_EXPIRED, f"The {ttl} cache entry expired during a pause of {duration(idle)}", lost
    )
    return miss._replace(fix=_TOO_LONG_A_PAUSE) if outlasts(idle, "1h") else miss


def context_edited(call: Call, lost: int) -> Miss:
    summary = f"The server cleared part of the history ({', '.join(dict.fromkeys(call.applied_edits))[:80]})"
    return Miss.of(Kind.CONTEXT_EDITED, summary, lost)


def in_batch(lost: int) -> Miss:
    miss = Miss.of(Kind.RACE, "A batch runs in no fixed order, so cache hits are not guaranteed", lost)
    return miss._replace(fix='Cache the shared prefix first, with "ttl": "1h", and then submit the batch.')


def never_stored(lost: int, minimum: int | None) -> Miss:
    if minimum:
        return Miss.of(Kind.MARKERS_DROPPED, DROPPED, lost)._replace(basis="assumed")
    miss = Miss.of(Kind.UNEXPLAINED, "The request has a breakpoint, but the API cached nothing", lost)
    suspects = (
        "the prefix is below this model's minimum",
        "a gateway removes cache_control from the request",
    )
    return miss._replace(basis="unexplained", suspects=suspects)


def expired_early(idle: float, lost: int) -> Miss:
    summary = f"The 1h cache entry was gone after {duration(idle)}, so a gateway probably shortened the TTL"
    return Miss.of(Kind.TTL_SHORTENED, summary, lost)._replace(basis="assumed")


def unexplained(earlier: Call, call: Call, lost: int) -> Miss:
    is_partial = call.request.missing or earlier.request.missing or call.omissions
    what = "The recording" if is_partial else "The request"
    miss = Miss.of(Kind.UNEXPLAINED, f"{what} does not show why the cache missed", lost)
    miss = miss._replace(fix=_RECORD_IN_FULL) if call.omissions else miss
    return miss._replace(basis="unexplained", suspects=tuple(_suspects(earlier, call)))


def _suspects(earlier: Call, call: Call) -> Iterator[str]:
    """Yields the possible causes of an unexplained miss as lower-case clauses, most likely first."""
    request, idle = call.request, call.seconds_since(earlier)
    added = messages_of(request.history)[earlier.request.message_count :]
    if request.missing and (call.reported_tokens or 0) < _SHRUNK * (earlier.reported_tokens or 0):
        yield "the client cleared part of the history without recording it, as the request became smaller"
    if call.activity and call.activity.trigger in _AFTER_TRIGGER:
        yield _AFTER_TRIGGER[call.activity.trigger]
    if any(block.kind.endswith("_tool_result") for message in added for block in message.blocks):
        yield "a server tool's result was not sent back exactly as it was received"
    if request.missing or earlier.request.missing:
        yield "the tools, the system prompt or a parameter changed"
        if sum(len(message.blocks) for message in added) >= LOOKBACK:
            yield f"the turn added too many blocks for the lookback of {LOOKBACK}"
    else:
        if Omission.TOOLS in call.omissions:
            yield "the tools changed, and this log does not list them"
        if Omission.PARAMETERS in call.omissions:
            yield "a parameter that this log leaves out changed, such as thinking or tool_choice"
        yield from (f"changing {name} breaks the cache" for name in undocumented_changes(earlier, call))
    if request.through_gateway and not call.provider:
        yield "a router sent the request to a different provider"
    if idle is None:
        yield "the cache entry expired (the time is not recorded)"
    elif idle < _SLOW_FIRST_BYTE and not added and not earlier.first_byte:
        yield "the request ran in parallel with the one that wrote the cache entry"
    if request.through_gateway and any(message.role == "system" for message in added):
        yield "the gateway moved the new system message into the system prompt"
    if request.context_edit("clear_"):
        yield "the server cleared old tool results or thinking"
    if "mcp_servers" in request.params:
        yield "an MCP server listed different tools"
    if request.platform != "anthropic":
        yield "the request was routed to a different cloud region"
    yield "a gateway changed the request or sent it to a different workspace"
    yield "the API evicted the cache entry early"
