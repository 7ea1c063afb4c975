"""Finds a miss where the file holds usage, but not the whole request.

A request that continues another should read all that the other read and wrote. If it reads less, the cause is
sought in what the file does hold, which is weaker evidence than two whole requests.
"""

from __future__ import annotations

from collections.abc import Callable

from ctxview.cache.divergence import compare
from ctxview.cache.engine import falls_short, outlasts
from ctxview.cache.forks import opens_with_summary
from ctxview.diff.case import Case
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.models import table_id
from ctxview.model.prompt import Prompt
from ctxview.model.usage import Pass
from ctxview.replay.causes import at_divergence, context_edited, expired, unexplained
from ctxview.replay.turns import Origin


def loss_from_usage(
    earlier: Call, call: Call, origin: Origin, ttl: str | None, prompt_of: Callable[[Call], Prompt]
) -> Loss | None:
    """`ttl` is that of the earlier call's entry. A prompt is laid out only once there is a miss to name."""
    loss = _find(earlier, call, origin, ttl, prompt_of)
    return loss and loss._replace(evidence="usage", basis="unexplained" if loss.suspects else "assumed")


def _find(
    earlier: Call, call: Call, origin: Origin, ttl: str | None, prompt_of: Callable[[Call], Prompt]
) -> Loss | None:
    before, now = earlier.cache_report, call.cache_report
    if before is None or now is None or origin.tie.starts_thread:
        return None
    cached, idle = before.read + before.written, call.seconds_since(earlier) or 0
    if call.after_compaction or _restarts_from_summary(earlier, call, origin):
        rewritten = min(cached, now.read + now.written) - now.read
        return Loss.of(Kind.COMPACTION, "The history was compacted", max(rewritten, 0))
    if not origin.continues:
        return None
    if not cached:
        return None if outlasts(idle, "1h") else _uncached(before, now, prompt_of(call))
    expected = min(cached, now.prompt_tokens)
    if not falls_short(now.read, expected, exact=True):
        return None
    lost = expected - now.read
    is_other_model = table_id(earlier.request.model) != table_id(call.request.model)
    if ttl and outlasts(idle, ttl) and not is_other_model:
        return expired(idle, ttl, lost)
    from ctxview.diff.diagnosis import diagnose  # A pause explains most misses.

    prompts = prompt_of(earlier), prompt_of(call)
    case = Case(*prompts, compare(*prompts), origin.tie)
    divergence = case.comparison.divergence
    diagnosis = diagnose(case, divergence) if divergence else None
    if divergence and diagnosis and (not diagnosis.expected or diagnosis.kind is Kind.COMPACTION):
        return at_divergence(divergence, diagnosis, lost)
    if is_other_model:
        path = call.request.path_to("model")
        return Loss.of(Kind.MODEL, "The model changed", lost, "model_changed")._replace(path=path)
    if call.applied_edits:
        return context_edited(call, lost)
    return None if diagnosis else unexplained(earlier, call, lost)


def _restarts_from_summary(earlier: Call, call: Call, origin: Origin) -> bool:
    was, now = earlier.request.history, call.request.history
    if origin.continues or was is None or now is None:
        return False
    return was.first is not now.first and opens_with_summary(call.request)


def _uncached(before: Pass, now: Pass, prompt: Prompt) -> Loss | None:
    lost = min(before.prompt_tokens, now.prompt_tokens)
    if now.read or now.written or lost < prompt.model.shortest_cached:
        return None
    return Loss.of(Kind.NO_BREAKPOINT, "Nothing is read or written, so it seems to set no breakpoint", lost)


def ttl_from_usage(call: Call, inherited: str | None) -> str:
    usage = call.usage
    return ttl_left(usage.written, usage.written_1h, inherited) if usage else ttl_left(0, None, inherited)


def ttl_left(written: int, written_1h: int | None, inherited: str | None) -> str:
    """The shorter one, if it wrote with both. A call that wrote nothing has renewed its parent's entry."""
    if not written or written_1h is None:
        return inherited or "5m"
    return "1h" if written_1h == written else "5m"
