"""The most important thing about a recording: a dear miss, a fault, or else what the money went to."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from ctxview.analysis import Analysis
from ctxview.cache.cost import Split
from ctxview.context.items import Item
from ctxview.diff.loss import Loss
from ctxview.lint.check import check
from ctxview.lint.findings import Finding, rates_of

Part = Literal["read", "new", "output"]

_WORTH_LEADING = 0.1  # Of the bill. Misses that waste less are not why it is high.
_MOST_CHECKED_CALLS, _MOST_CHECKED_BYTES = 200, 2_000_000  # More is left to the Advice tab.


class Dearest(NamedTuple):
    call: int
    miss: Loss
    item: Item | None = None  # What its divergence lies in.


class Spending(NamedTuple):
    """The largest part of the bill."""

    part: Part
    usd: float
    call: int  # The largest request.


Gist = Dearest | Finding | Spending | None


def gist_of(analysis: Analysis) -> Gist:
    summary, totals = analysis.summary, analysis.summary.totals
    refused = (Dearest(*each) for each in summary.misses if analysis.replay.turn(each[0]).refused)
    if first := next(refused, None):
        return first
    if summary.misses:
        is_dear = totals.wasted.unknown or (totals.wasted.usd or 0) >= _WORTH_LEADING * (totals.cost.usd or 0)
        return (None if is_dear else _spending(analysis)) or _dearest(analysis, *summary.misses[0])
    return _fault(analysis) or _spending(analysis)


def _dearest(analysis: Analysis, index: int, miss: Loss) -> Dearest:
    diff = analysis.diff(index) if miss.at_divergence else None
    return Dearest(index, miss, diff.item if diff else None)


def _fault(analysis: Analysis) -> Finding | None:
    if len(analysis.calls) > _MOST_CHECKED_CALLS or analysis.recording.distinct_bytes > _MOST_CHECKED_BYTES:
        return None
    return next((each for each in check(analysis).findings if each.level != "note"), None)


def _spending(analysis: Analysis) -> Spending | None:
    turns, parts = analysis.replay.turns(), Counter[Part]()
    for index, (call, turn) in enumerate(zip(analysis.calls, turns, strict=True)):
        if call.usage and turn.reported and turn.bill and (rates := rates_of(analysis, index)):
            read = rates.cost(Split(read=turn.reported.read))
            new = rates.cost(turn.reported._replace(read=0))
            output = rates.cost(Split(), max(call.usage.output_tokens or 0, 0))
            parts.update({"read": read, "new": new, "output": output})
    if len(turns) < 2 or not parts.total():
        return None
    return Spending(*parts.most_common(1)[0], max(range(len(turns)), key=lambda n: turns[n].tokens or 0))
