"""Whether the API would refuse a request that has no recorded answer."""

from __future__ import annotations

from ctxview.cache.divergence import compare
from ctxview.cache.refusals import Refusal, moved_thinking, refusal_of, too_long
from ctxview.context.window import window_for
from ctxview.diff.case import Case, Tie
from ctxview.diff.diagnosis import diagnose
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.prompt import Dropped, Prompt

_PASS_THE_THINKING_CHECK = (Kind.KEY_ORDER, Kind.THINKING_REMOVED, Kind.TURN_SCOPED)


def refused(call: Call, prompt: Prompt, parent: Prompt | None, tokens: int) -> Loss | None:
    refusal = refusal_of(prompt) or _by_size(call, prompt, tokens) or _by_thinking(prompt, parent)
    if refusal is None:
        return None
    kind = Kind.INVALID_REQUEST
    return Loss(kind.id, kind, refusal.summary, refusal.fix, 0, refusal.path, cost_usd=0.0)


def _by_size(call: Call, prompt: Prompt, tokens: int) -> Refusal | None:
    window = window_for(call, prompt.model, tokens, None, 0)
    may_shrink = call.request.setting("context_management").get("edits")
    return None if window.assumed or may_shrink else too_long(tokens, window.size)


def _by_thinking(prompt: Prompt, parent: Prompt | None) -> Refusal | None:
    if parent is None or "moved_thinking" not in prompt.model.refuses:
        return None
    case = Case(parent, prompt, compare(parent, prompt), Tie.PARENT)
    divergence = case.comparison.divergence
    if divergence is None or divergence.parameter or Dropped.COMPACTED in prompt.dropped.values():
        return None
    passes = diagnose(case, divergence).kind in _PASS_THE_THINKING_CHECK
    return None if passes else moved_thinking(prompt, divergence)
