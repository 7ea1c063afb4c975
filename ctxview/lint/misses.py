"""The rules that the replay decides: each miss is a finding, under the rule for its cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ctxview.analysis import Analysis
from ctxview.cache.cost import Split
from ctxview.cache.parents import has_reply
from ctxview.cache.refusals import refusals_of
from ctxview.diff.diagnosis import CHANGES_FIRST
from ctxview.diff.kinds import FIXES, Kind
from ctxview.diff.loss import Loss
from ctxview.lint.findings import Finding, over_a_hit
from ctxview.replay.causes import at_divergence
from ctxview.replay.turns import Turn
from ctxview.rulebook import RULE_FOR, Level, Rule

_REFUSALS = {"count": Rule.TOO_MANY_BREAKPOINTS, "ttl_order": Rule.TTL_ORDER, None: Rule.INVALID_REQUEST}
_EDITS = {
    "tools_changed": Rule.TOOLS_CHANGED,
    "system_changed": Rule.SYSTEM_EDITED,
    "messages_changed": Rule.HISTORY_EDITED,
}
_IN_TIME = (Rule.IDLE_PAST_TTL, Rule.PARALLEL_RACE, Rule.UNEXPLAINED_MISS)
_WITHIN_A_SESSION = (Rule.TOOLS_CHANGED, Rule.SYSTEM_EDITED)
_ONE_VALUE = 40  # Bytes.
_LONG_HISTORY = 1000  # Tokens. Less that is resent uncached is not worth a word.


def from_replay(analysis: Analysis) -> Iterator[Finding]:
    times = Counter(miss.likeness for _, miss in analysis.summary.misses)
    values = {
        miss.path: miss for _, miss in analysis.summary.misses if miss.kind in (Kind.ID, Kind.TIMESTAMP)
    }
    for index, turn in enumerate(analysis.replay):
        if turn.refused:
            yield from _refusals(analysis, index, turn)
        elif loss := turn.waste or turn.unshared:
            loss = _as_the_value(loss, values.get(loss.path))
            finding = _of_loss(analysis, index, loss, "error" if turn.waste else "warning")
            # A number that changes once is an edit, and no counter.
            is_edit = loss.kind is Kind.COUNTER and times[loss.likeness] == 1
            yield replace(finding, rule=_EDITS.get(loss.cause, finding.rule)) if is_edit else finding
        elif turn.served and not turn.loss and not analysis.calls[index].claude_code:
            yield from (_history_unmarked if turn.served.marks else _in_wait)(analysis, index, turn)
    yield from _summaries(analysis)


def _as_the_value(loss: Loss, value: Loss | None) -> Loss:
    """Not every id looks like one. An edit at the place where others changed is another of them."""
    if (
        value
        and loss.kind in (Kind.SYSTEM_EDITED, Kind.COUNTER)
        and abs((loss.offset or 0) - (value.offset or 0)) < _ONE_VALUE
    ):
        return loss._replace(kind=value.kind, summary=value.summary, fix=value.fix)
    return loss


def _last_place(analysis: Analysis, index: int) -> str | None:
    """For a miss that has no place of its own: where the last breakpoint is, or should be."""
    served = analysis.replay.turn(index).served
    if served and served.marks:
        return served.marks[-1].breakpoint.path
    return next((slot.path() for slot in analysis.prompt(index).slots[-1:]), None) if served else None


def _of_loss(analysis: Analysis, index: int, loss: Loss, level: Level) -> Finding:
    origin, rule, fix = analysis.replay.turn(index).origin, RULE_FOR[loss.kind], loss.fix
    # Calls that have only a setup in common may be meant to differ.
    is_apart = (
        rule in _WITHIN_A_SESSION
        and not (origin and origin.continues)
        and not has_reply(analysis.calls[index])
    )
    if (is_apart and rule is Rule.SYSTEM_EDITED) or loss.summary == CHANGES_FIRST.summary:
        rule, fix = Rule.STATIC_AFTER_DYNAMIC, FIXES[Kind.UNMARKED_PREFIX]
    suspect = "".join(f" It could be that {each}." for each in loss.suspects[:1])
    return Finding(
        rule,
        (index,),
        f"{loss.summary}.{suspect}",
        fix,
        loss.path or _last_place(analysis, index),
        loss.offset,
        loss.tokens,
        loss.cost_usd,
        is_measured=True,
        level="warning" if is_apart or loss.basis == "assumed" else level,
        view="diff" if loss.at_divergence else "timeline" if rule in _IN_TIME else "breakpoints",
        likeness=None if rule is Rule.TOOL_ORDER else loss.likeness,
    )


def _refusals(analysis: Analysis, index: int, turn: Turn) -> Iterator[Finding]:
    """A request can break several rules at once, and the replay names only the first."""
    if turn.loss is None:
        return
    refusals = list(refusals_of(analysis.prompt(index)))
    found = [(_REFUSALS[each.about], each.summary, each.fix, each.path) for each in refusals]
    for rule, summary, fix, path in found or [
        (Rule.INVALID_REQUEST, turn.loss.summary, turn.loss.fix, turn.loss.path)
    ]:
        yield Finding(rule, (index,), f"{summary}.", fix, path, tokens=turn.tokens, likeness=fix)


def _history_unmarked(analysis: Analysis, index: int, turn: Turn) -> Iterator[Finding]:
    """No miss, since the history was never cached; but it is paid for in full on every turn."""
    before = analysis.replay.turn(turn.origin.earlier) if turn.origin and turn.origin.continues else None
    if not (before and before.billed and before.served and turn.billed and turn.served):
        return
    tokens = min(before.billed.uncached, turn.billed.uncached)
    link = analysis.link(index) if tokens >= _LONG_HISTORY and before.served.stored else None
    if link and link.comparison.relation == "extends":
        yield Finding(
            Rule.NO_BREAKPOINT,
            (index,),
            "The history after the last breakpoint is sent again, and paid for in full.",
            FIXES[Kind.NO_BREAKPOINT],
            turn.served.marks[-1].breakpoint.path,
            tokens=tokens,
            cost_usd=over_a_hit(analysis, index, Split(uncached=tokens)),
            is_measured=True,
            level="warning",
            likeness="history",
        )


def _in_wait(analysis: Analysis, index: int, turn: Turn) -> Iterator[Finding]:
    """With no breakpoint a broken prefix loses nothing. It will, once there is one."""
    before = analysis.replay.turn(turn.origin.earlier).tokens if turn.origin else None
    model = analysis.models[analysis.calls[index].request.model]
    is_long = min(before or 0, turn.tokens or 0) >= model.shortest_cached
    link, diagnosis = (analysis.link(index), analysis.diagnosis(index)) if is_long else (None, None)
    if link and link.comparison.divergence and diagnosis and not diagnosis.expected:
        loss = at_divergence(link.comparison.divergence, diagnosis, 0)
        finding = replace(_of_loss(analysis, index, loss, "warning"), tokens=turn.tokens, is_measured=False)
        if finding.rule is Rule.BREAKPOINT_ON_CHANGING_BLOCK:
            yield replace(finding, rule=Rule.NO_BREAKPOINT)
        else:
            yield replace(finding, message=f"{loss.summary}, so a breakpoint after it would not be read.")


def _summaries(analysis: Analysis) -> Iterator[Finding]:
    """Those that are no waste, as the client or the server makes them in its own way."""
    for each in analysis.summary.compactions:
        if each.shared_prefix is False and each.summary is not None and not each.by_server:
            turn = analysis.replay.turn(each.summary)
            if not turn.waste:
                yield Finding(
                    Rule.FORK_UNSHARED,
                    (each.summary,),
                    "The call that writes the summary does not share its parent's prefix.",
                    FIXES[Kind.SIDE_REQUEST],
                    turn.loss and turn.loss.path,
                    tokens=turn.loss and turn.loss.tokens,
                    cost_usd=turn.loss and turn.loss.cost_usd,
                    is_measured=True,
                    level="note" if analysis.calls[each.summary].claude_code else "error",
                    view="diff",
                )
