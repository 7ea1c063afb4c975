"""The losses that can be named with the requests or without them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctxview.cache.divergence import Divergence
from ctxview.cache.engine import outlasts
from ctxview.cache.lookback import LOOKBACK
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import COMPACTION, Loss, doubt_about
from ctxview.model.calls import Call
from ctxview.model.request import messages_of
from ctxview.model.words import duration

if TYPE_CHECKING:
    from ctxview.diff.diagnosis import Diagnosis

UNKNOWN = "unknown"
_SLOW_FIRST_BYTE = 30  # Seconds.
_STRIPPED = "a gateway on the way strips cache_control"
_TOO_LONG_A_PAUSE = "No TTL is that long: compact, or end the conversation, before such a pause."


def at_divergence(divergence: Divergence, diagnosis: Diagnosis, lost: int) -> Loss:
    cause = COMPACTION if diagnosis.kind is Kind.COMPACTION else divergence.cause
    return Loss(
        *(cause, diagnosis.kind, diagnosis.summary, diagnosis.fix, lost),
        path=divergence.edit.path,
        offset=divergence.edit.offset,
        basis="assumed" if doubt_about(diagnosis.kind, divergence) else "documented",
        at_divergence=True,
    )


def expired(idle: float, ttl: str, lost: int) -> Loss:
    loss = Loss.of(Kind.TTL_EXPIRED, f"The {ttl} entry expired during a pause of {duration(idle)}", lost)
    return loss._replace(fix=_TOO_LONG_A_PAUSE) if outlasts(idle, "1h") else loss


def context_edited(call: Call, lost: int) -> Loss:
    summary = f"The server cleared part of the history ({', '.join(dict.fromkeys(call.applied_edits))[:80]})"
    return Loss.of(Kind.CONTEXT_EDITED, summary, lost, "messages_changed")


def in_batch(lost: int) -> Loss:
    loss = Loss.of(Kind.RACE, "A batch runs in no fixed order, so its hits are best effort", lost, UNKNOWN)
    return loss._replace(fix='Write the shared prefix first, with "ttl": "1h", and then submit the batch.')


def never_stored(lost: int, minimum: int | None) -> Loss:
    suspects = (_STRIPPED,) if minimum else ("the prefix is under this model's minimum", _STRIPPED)
    loss = Loss.of(Kind.UNEXPLAINED, "It sets a breakpoint, but the API cached nothing", lost, UNKNOWN)
    return loss._replace(basis="unexplained", suspects=suspects)


def unexplained(earlier: Call, call: Call, lost: int) -> Loss:
    what = "The recording" if call.request.gap or earlier.request.gap else "The request"
    loss = Loss.of(Kind.UNEXPLAINED, f"{what} does not show why so little was read", lost, UNKNOWN)
    return loss._replace(basis="unexplained", suspects=tuple(_suspects(earlier, call)))


def _suspects(earlier: Call, call: Call) -> Iterator[str]:
    """The likeliest first, each to follow "It could be that"."""
    request, idle = call.request, call.seconds_since(earlier)
    added = messages_of(request.history)[earlier.request.message_count :]
    if call.miss_reason.endswith("_changed"):  # The others say that it has no verdict.
        yield f"the API's own verdict is right ({call.miss_reason[:40]})"
    if any(block.kind.endswith("_tool_result") for message in added for block in message.blocks):
        yield "a server tool's result was not sent back exactly as it came"
    if request.gap or earlier.request.gap:
        yield "the tools, the system prompt or a parameter changed"
        if sum(len(message.blocks) for message in added) >= LOOKBACK:
            yield f"the turn added more blocks than the lookback of {LOOKBACK} reaches"
    else:
        from ctxview.diff.harmless import undocumented_changes

        yield from (f"the change of {name} matters" for name in undocumented_changes(earlier, call))
    if idle is None:
        yield "the entry expired, as no time is recorded"
    elif idle < _SLOW_FIRST_BYTE and not added and not earlier.first_byte:
        yield "it raced the request that wrote the entry"
    if request.context_edit("clear_"):
        yield "the server cleared old tool results or thinking"
    if "mcp_servers" in request.params:
        yield "an MCP server listed other tools"
    if request.platform != "anthropic":
        yield "it was routed to another region"
    yield "a gateway changed the request, or sent it to another workspace"
    yield "the entry was evicted early"
