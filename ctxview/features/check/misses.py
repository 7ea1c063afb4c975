"""The rules that the replay decides. Each miss becomes a finding under the rule for its cause."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from ctxview.claude.api.validation import refusals_of
from ctxview.claude.claude_code.fixes import client_fix
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.location import Location, steps_of
from ctxview.domain.miss import Miss
from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.replay.results import CallResult
from ctxview.features.check.findings import Finding

_REFUSALS = {"count": Rule.TOO_MANY_BREAKPOINTS, "ttl_order": Rule.TTL_ORDER, None: Rule.INVALID_REQUEST}
_EDITS = {
    Cause.TOOLS_CHANGED: Rule.TOOLS_CHANGED,
    Cause.SYSTEM_CHANGED: Rule.SYSTEM_EDITED,
    Cause.MESSAGES_CHANGED: Rule.HISTORY_EDITED,
}
_SHOWN_ON_TIMELINE = (Rule.IDLE_PAST_TTL, Rule.PARALLEL_RACE, Rule.UNEXPLAINED_MISS, Rule.GATEWAY)
_WITHIN_A_SESSION = (Rule.TOOLS_CHANGED, Rule.SYSTEM_EDITED)
_VALUE_LENGTH = 40  # Bytes.


def from_replay(analysis: Analysis) -> Iterator[Finding]:
    repeats = Counter(miss.group_key for _, miss in analysis.summary.misses)
    values = {
        steps_of(miss.location): miss
        for _, miss in analysis.summary.misses
        if miss.kind in (Kind.ID, Kind.TIMESTAMP)
    }
    for view in analysis:
        result = view.result
        if result.refused:
            yield from _refusals(view, result)
        elif miss := result.waste:
            miss = _as_volatile_value(miss, values.get(steps_of(miss.location)))
            finding = finding_for(view, miss)
            # A number that changes once is an edit, not a counter.
            is_edit = miss.kind is Kind.COUNTER and repeats[miss.group_key] == 1
            yield replace(finding, rule=_EDITS.get(miss.cause, finding.rule)) if is_edit else finding
    yield from _unshared_summaries(analysis)


def _as_volatile_value(miss: Miss, value: Miss | None) -> Miss:
    """Treats an edit as an id or a time if one changed at the same place. Not every id looks like one."""
    if not (value and value.location and miss.location and miss.kind in (Kind.SYSTEM_EDITED, Kind.COUNTER)):
        return miss
    if abs((miss.location.offset or 0) - (value.location.offset or 0)) < _VALUE_LENGTH:
        return miss._replace(kind=value.kind, summary=value.summary, fix=value.fix)
    return miss


def _last_breakpoint(view: CallView) -> Location | None:
    """Returns where the last breakpoint is or should be, for a miss that has no location."""
    simulated = view.result.simulated
    if simulated and simulated.breakpoints:
        return simulated.breakpoints[-1].breakpoint.location
    return next((slot.location() for slot in view.prompt.slots[-1:]), None) if simulated else None


def finding_for(view: CallView, miss: Miss) -> Finding:
    predecessor, rule, fix = view.result.predecessor, miss.rule or miss.kind.rule, miss.fix
    assert rule
    # Calls that share only a setup may differ on purpose.
    is_separate = (
        rule in _WITHIN_A_SESSION
        and not (predecessor and predecessor.continues)
        and not view.call.request.has_reply
    )
    if is_separate and rule is Rule.SYSTEM_EDITED and not view.call.client.builds_requests:
        rule, fix = Rule.STATIC_AFTER_DYNAMIC, Kind.UNMARKED_PREFIX.fix
    # Each conversation is cached, and only what several of them share is not.
    is_partial = (
        rule is Rule.NO_BREAKPOINT and view.relationship.starts_thread and bool(view.prompt.breakpoints)
    )
    is_once_a_day = miss.kind is Kind.DATE
    suspect = "".join(f" One possible cause is that {each}." for each in miss.suspects[:1])
    return Finding(
        rule,
        (view,),
        f"{miss.summary}.{suspect}",
        fix,
        miss.location or _last_breakpoint(view),
        miss.tokens,
        miss.cost_usd,
        is_measured=True,
        level="warning" if is_separate or is_partial or is_once_a_day or miss.basis == "assumed" else "error",
        tab="diff" if miss.at_divergence else "timeline" if rule in _SHOWN_ON_TIMELINE else "breakpoints",
        group_key=_group_key(rule, miss),
        kind=miss.kind,
    )


def _group_key(rule: Rule, miss: Miss) -> Hashable:
    if miss.kind is Kind.NO_BREAKPOINT:  # After a pause, a second sentence advises a longer TTL.
        return miss.fix.partition(".")[0]
    return None if rule is Rule.TOOL_ORDER else miss.group_key


def _refusals(view: CallView, result: CallResult) -> Iterator[Finding]:
    """Yields every reason for a refusal. A request can have several, and the replay names only the first."""
    if (miss := result.detected_miss) is None:
        return
    refusals = list(refusals_of(view.prompt, bool(view.call.batch_id)))
    found = [(_REFUSALS[each.about], each.summary, each.fix, each.location) for each in refusals]
    if view.call.client.builds_requests:
        found = [(rule, summary, miss.fix, path) for rule, summary, _, path in found]
    for rule, summary, fix, path in found or [(Rule.INVALID_REQUEST, miss.summary, miss.fix, miss.location)]:
        yield Finding(rule, (view,), f"{summary}.", fix, path, tokens=result.tokens, group_key=fix)


def _unshared_summaries(analysis: Analysis) -> Iterator[Finding]:
    """Reports summary calls that missed but are not waste, because the client or server builds them."""
    for each in analysis.summary.compactions:
        if each.shared_prefix is False and each.summary is not None and not each.by_server:
            result = analysis[each.summary].result
            miss, call = result.detected_miss, analysis.calls[each.summary]
            if not result.waste:
                yield Finding(
                    Rule.FORK_UNSHARED,
                    (analysis[each.summary],),
                    "The request that writes the summary starts differently from its conversation.",
                    client_fix(call, Kind.SIDE_REQUEST) or Kind.SIDE_REQUEST.fix,
                    miss and miss.location,
                    tokens=miss and miss.tokens,
                    cost_usd=miss and miss.cost_usd,
                    is_measured=True,
                    level="note" if call.client.builds_requests else "error",
                    tab="diff",
                )
