"""Picks the most important fact about a recording: the largest avoidable cost, a finding or an expense."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.miss import Miss
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.context.breakdown import Item
from ctxview.engine.diff.explain import diff_request
from ctxview.features.avoidable import Avoidable, avoidable_in
from ctxview.features.check.findings import Finding
from ctxview.features.check.runner import check

BillPart = Literal["read", "new", "output"]

_MIN_SHARE = 0.02  # An avoidable cost that is a smaller share of the bill is not the reason that it is high.
_MAX_ITEMISED_BYTES = 20_000_000  # Only the Cost tab reads all the text of a larger recording.
_MAX_CHECKED_CALLS, _MAX_CHECKED_BYTES = 200, 2_000_000  # Only the Advice tab checks larger recordings.


class TopMiss(NamedTuple):
    view: CallView
    miss: Miss
    item: Item | None = None  # The item that contains the divergence.
    similar: Sequence[int] = ()  # The indexes of all the calls that have such a miss.
    usd: float | None = None  # What those calls wasted together.


class TopExpense(NamedTuple):
    """The largest part of the bill."""

    part: BillPart
    usd: float
    largest: CallView


Headline = TopMiss | Avoidable | Finding | TopExpense | None


def headline_of(analysis: Analysis) -> Headline:
    summary, totals = analysis.summary, analysis.summary.totals
    refused = (
        TopMiss(analysis[index], miss) for index, miss in summary.misses if analysis[index].result.refused
    )
    if first := next(refused, None):
        return first
    wasted, least = totals.wasted, _MIN_SHARE * (totals.cost.usd or 0)
    content = avoidable_in(analysis) if analysis.recording.distinct_bytes <= _MAX_ITEMISED_BYTES else []
    if content and not wasted.unknown and content[0].usd > max(wasted.usd or 0, least):
        return content[0]
    if summary.misses:
        is_expensive = wasted.unknown or (wasted.usd or 0) >= least
        return (None if is_expensive else _top_expense(analysis)) or _top_miss(analysis)
    return _top_finding(analysis) or _top_expense(analysis)


def _top_miss(analysis: Analysis) -> TopMiss:
    """Returns the worst miss of the group of similar misses that wasted the most."""
    index, miss, _, cost = analysis.summary.similar_misses()[0]
    diff = diff_request(analysis[index]) if miss.at_divergence else None
    similar = [at for at, each in analysis.summary.misses if each.group_key == miss.group_key]
    return TopMiss(analysis[index], miss, diff.item if diff else None, similar, cost.usd)


def _top_finding(analysis: Analysis) -> Finding | None:
    if len(analysis.calls) > _MAX_CHECKED_CALLS or analysis.recording.distinct_bytes > _MAX_CHECKED_BYTES:
        return None
    return next((each for each in check(analysis).findings if each.level != "note"), None)


def _top_expense(analysis: Analysis) -> TopExpense | None:
    parts = Counter[BillPart]()
    for view in analysis:
        call, result = view.call, view.result
        if call.usage and result.reported and result.bill and (rates := view.rates):
            read = rates.cost(BilledTokens(read=result.reported.read))
            new = rates.cost(result.reported._replace(read=0))
            output = rates.cost(BilledTokens(), call.usage.billed_output)
            parts.update({"read": read, "new": new, "output": output})
    if len(analysis.calls) < 2 or not parts.total():
        return None
    return TopExpense(*parts.most_common(1)[0], max(analysis, key=lambda view: view.result.tokens or 0))
