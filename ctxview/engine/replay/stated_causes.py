"""Completes a miss with evidence from outside the request: the API's verdict, and the client's own log."""

from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.claude_code.fixes import fix_for
from ctxview.claude.claude_code.mechanisms import MECHANISMS, Mechanism
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.miss import Miss
from ctxview.domain.rules import Rule

# The other values of `cache_miss_reason` mean that the API found no cause.
_VERDICTS = {
    Cause.MODEL_CHANGED: ("the model", Rule.MODEL_SWITCHED),
    Cause.TOOLS_CHANGED: ("the tools", Rule.TOOLS_CHANGED),
    Cause.SYSTEM_CHANGED: ("the system prompt", Rule.SYSTEM_EDITED),
    Cause.PARAMS_CHANGED: ("a parameter", Rule.PARAMETER_TOGGLED),
    Cause.MESSAGES_CHANGED: ("an earlier message", Rule.HISTORY_EDITED),
}


def with_stated_cause(
    miss: Miss | None, call: Call, before: BilledTokens | None, now: BilledTokens | None, idle: float | None
) -> Miss | None:
    """`before` and `now` are what the API reported for the parent request and for this one."""
    verdict = Cause(call.miss_reason) if call.miss_reason in _VERDICTS else None
    if call.client is not CLAUDE_CODE:
        # An app chooses which request the API compares with, so its verdict does not outrank the requests.
        return _from_verdict(verdict, miss) if verdict and miss and miss.kind is Kind.UNEXPLAINED else miss
    if miss is None and verdict and before and now:  # The loss is too small to stand out in the usage.
        lost = min(before.read + before.written, now.total) - now.read
        miss = Miss.of(Kind.UNEXPLAINED, "", lost)._replace(evidence="usage") if lost > 0 else None
    if miss is None:
        return None
    mechanism = MECHANISMS.get(call.activity.mechanism) if call.activity else None
    miss = miss._replace(trigger=call.activity.trigger if call.activity else None)
    if mechanism and _may_explain(mechanism, miss) and verdict in (None, mechanism.cause):
        return miss._replace(
            cause=mechanism.cause,
            kind=mechanism.kind,
            summary=mechanism.summary,
            fix=mechanism.fix,
            basis="documented" if verdict else "assumed",
            suspects=(),
            location=None,
            at_divergence=False,
            rule=None,
        )
    if verdict and miss.is_waste:
        miss = _from_verdict(verdict, miss)
    return miss._replace(fix=fix_for(call, miss.kind, miss.cause, idle))


def _may_explain(mechanism: Mechanism, miss: Miss) -> bool:
    """A mechanism explains an unexplained miss, or replaces a change in the messages with an earlier one."""
    is_in_messages = miss.evidence == "usage" and miss.cause is Cause.MESSAGES_CHANGED
    return miss.kind is Kind.UNEXPLAINED or (is_in_messages and mechanism.cause is not miss.cause)


def _from_verdict(verdict: Cause, miss: Miss) -> Miss:
    if miss.cause is verdict:
        return miss._replace(basis="documented")
    part, rule = _VERDICTS[verdict]
    return miss._replace(
        cause=verdict,
        kind=Kind.API_VERDICT,
        summary=f"The API's cache diagnostics say that {part} changed",
        fix=Kind.API_VERDICT.fix,
        location=None,
        basis="documented",
        remark="" if miss.kind is Kind.UNEXPLAINED else f"There is a second problem. {miss.summary}.",
        suspects=(),
        at_divergence=False,
        rule=rule,
    )
