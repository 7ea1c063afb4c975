"""Losses that are no miss: a thread's first write, and side calls that a client's user cannot fix."""

from __future__ import annotations

from ctxview.cache.forks import asks_for_summary
from ctxview.cache.parents import has_reply
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import COMPACTION, Loss
from ctxview.model.calls import Call
from ctxview.replay.turns import UNSHARED, Origin


def as_designed(loss: Loss, call: Call, origin: Origin) -> tuple[Loss, bool]:
    """The loss as it should be counted, and whether it is excused."""
    if origin.tie.starts_thread and loss.kind in (Kind.SIDE_REQUEST, *UNSHARED):
        return loss, True
    if not call.claude_code or not loss.is_waste:
        return loss, False
    is_side_call = loss.kind is Kind.SIDE_REQUEST or (
        origin.aside and loss.kind in (Kind.NO_BREAKPOINT, Kind.BELOW_MINIMUM)
    )
    if is_side_call and has_reply(call) and asks_for_summary(call.request):
        return loss._replace(cause=COMPACTION), False
    return loss, is_side_call or not has_reply(call)
