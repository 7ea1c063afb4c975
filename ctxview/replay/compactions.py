"""What each compaction cost: the call that wrote the summary, and the new prefix that had to be written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctxview.cache.divergence import compare
from ctxview.cache.forks import asks_for_summary
from ctxview.diff.kinds import Kind
from ctxview.replay.session import Replay
from ctxview.replay.totals import Sum

_MOST_BETWEEN = 20  # Calls between the summary and the first request that uses it.


class Compaction(NamedTuple):
    """By index into the calls."""

    request: int  # The first on the new history. For the server's, the one it compacted, if none follows.
    summary: int | None  # None where the file does not hold that call.
    by_server: bool
    shared_prefix: bool | None  # Whether the summary call could read the conversation from the cache.
    cost: Sum


def find_compactions(replay: Replay) -> list[Compaction]:
    found = [
        _of_restart(replay, index, turn.origin.earlier, turn.miss.cost_usd)
        for index, turn in enumerate(replay.turns())
        if turn.loss and turn.origin and turn.miss and turn.miss.kind is Kind.COMPACTION
    ]
    summaries = {each.summary for each in found}
    in_passes = (n for n, call in enumerate(replay.calls) if call.usage and call.usage.iterations)
    unused = (_by_server(replay, n, n, 0.0) for n in in_passes if n not in summaries)
    return sorted([*found, *filter(None, unused)], key=lambda each: each.request)


def _by_server(replay: Replay, index: int, summary: int, rewrite: float | None) -> Compaction | None:
    usage, bill = replay.calls[summary].usage, replay.turn(summary).bill
    if usage is None or usage.compaction is None:
        return None
    shared = bool(usage.compaction.read) if usage.compaction.covers_cache else None
    return Compaction(index, summary, True, shared, Sum.of([rewrite, bill and bill.compaction]))


def _of_restart(replay: Replay, index: int, before: int, rewrite: float | None) -> Compaction:
    if by_server := _by_server(replay, index, before, rewrite):
        return by_server
    summary = next(_summary_calls(replay, index, before), None)
    if summary is None:
        return Compaction(index, None, False, None, Sum.of([rewrite]))
    turn = replay.turn(summary)
    # What the summary call wasted is counted as waste, so not here as well.
    paid = turn.bill and turn.bill.cost - ((turn.waste and turn.waste.cost_usd) or 0)
    parent = turn.origin.earlier if summary == before and turn.origin else before
    return Compaction(index, summary, False, _shares(replay, parent, summary), Sum.of([rewrite, paid]))


def _summary_calls(replay: Replay, index: int, before: int) -> Iterator[int]:
    call = replay.calls[index]
    for number in reversed(range(max(before, index - _MOST_BETWEEN), index)):
        other = replay.calls[number]
        is_near = (other.session, other.agent) == (call.session, call.agent)
        if is_near and number and other.request.gap is None and asks_for_summary(other.request):
            yield number


def _shares(replay: Replay, parent: int, summary: int) -> bool | None:
    before, after = (replay.prompt_of(replay.calls[index]) for index in (parent, summary))
    comparison = compare(before, after)
    if comparison.relation == "unknown":
        return None
    return comparison.divergence is None or comparison.past_breakpoints
