"""Finds each compaction in a replay, the call that wrote its summary, and what it cost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxview.claude.api.ttl import DEFAULT_TTL, outlasts
from ctxview.claude.claude_code.profile import CLAUDE_CODE, SUMMARY_AGENT
from ctxview.claude.claude_code.summary_call import summary_input
from ctxview.domain.kinds import Kind
from ctxview.engine.cache.divergence import compare
from ctxview.engine.replay.replay import Replay
from ctxview.engine.report.totals import DollarSum
from ctxview.engine.threads.summaries import asks_for_summary
from ctxview.util.size_estimate import tokens_in_bytes


class Compaction(NamedTuple):
    """One compaction. `request` and `summary` are indexes into the calls."""

    request: int  # The first call with the new history. If none follows, the call that the server compacted.
    summary: int | None  # The call that wrote the summary. None if the file does not contain it.
    by_server: bool
    shared_prefix: bool | None  # Whether the summary call could read the conversation from the cache.
    cost: DollarSum
    estimated_summary: float | None = None  # The part of the cost that is an estimate of an unrecorded call.

    def renumbered(self, indexes: Sequence[int]) -> "Compaction":
        summary = None if self.summary is None else indexes[self.summary]
        return self._replace(request=indexes[self.request], summary=summary)


def find_compactions(replay: Replay, indexes: Sequence[int]) -> list[Compaction]:
    """Returns the compactions whose `request` is among these indexes, which must be in order."""
    calls, results = replay.calls, replay.results()
    found = [_compaction_at(replay, index) for index in indexes if results[index].detected_miss]
    in_passes = [index for index in indexes if (usage := calls[index].usage) and usage.iterations]
    later = (_compaction_at(replay, index) for index in range(in_passes[0], len(calls))) if in_passes else ()
    summaries = {each.summary for each in later if each}
    found += [_server_compaction(replay, index, index, 0.0) for index in in_passes if index not in summaries]
    return sorted(filter(None, found), key=lambda each: each.request)


def _server_compaction(
    replay: Replay, index: int, summary: int, rewrite_cost: float | None
) -> Compaction | None:
    usage, bill = replay.calls[summary].usage, replay.result(summary).bill
    if usage is None or usage.compaction is None:
        return None
    shared = bool(usage.compaction.read) if usage.compaction.has_cache_counts else None
    return Compaction(index, summary, True, shared, DollarSum.of([rewrite_cost, bill and bill.compaction]))


def _compaction_at(replay: Replay, index: int) -> Compaction | None:
    first = replay.result(index)
    if not (first.miss and first.predecessor and first.miss.kind is Kind.COMPACTION):
        return None
    before, rewrite_cost = first.predecessor.earlier, first.miss.cost_usd
    if by_server := _server_compaction(replay, index, before, rewrite_cost):
        return by_server
    summary = next(_summary_calls(replay, index, before), None)
    if summary is None:
        estimate = _estimated_summary_cost(replay, index, before)
        cost = DollarSum.of([rewrite_cost] if estimate is None else [rewrite_cost, estimate])
        return Compaction(index, None, False, None, cost, estimate)
    result = replay.result(summary)
    # The summary call's waste is already counted as waste, so it is subtracted here.
    paid = result.bill and result.bill.cost - ((result.waste and result.waste.cost_usd) or 0)
    parent = result.predecessor.earlier if summary == before and result.predecessor else before
    shared = _shares_prefix(replay, parent, summary)
    return Compaction(index, summary, False, shared, DollarSum.of([rewrite_cost, paid]))


def _summary_calls(replay: Replay, index: int, before: int) -> Iterator[int]:
    call = replay.calls[index]
    for number in reversed(range(max(before, 1), index)):
        other = replay.calls[number]
        if other.session != call.session or other.failure:
            continue
        is_whole = other.agent == call.agent and other.request.missing is None
        if other.agent.startswith(SUMMARY_AGENT) or (is_whole and asks_for_summary(other.request)):
            yield number


def _estimated_summary_cost(replay: Replay, index: int, before: int) -> float | None:
    """Prices a call that sends the old history and writes the summary that the new history starts with.

    Claude Code always makes such a call. Another app may shorten its history without one.
    """
    earlier, call, result = replay.calls[before], replay.calls[index], replay.result(before)
    history, tokens = call.request.history, result.tokens
    if call.client is not CLAUDE_CODE or not (history and tokens):
        return None
    version = call.activity.version if call.activity else ()
    is_cached = not outlasts(call.seconds_since(earlier) or 0, result.ttl or DEFAULT_TTL)
    sent = summary_input(tokens, is_cached, version)
    summary = round(tokens_in_bytes(max((len(block.json) for block in history.first.blocks), default=0)))
    rates = replay.rates(earlier, tokens)
    return rates.cost(sent, summary) if rates else None


def _shares_prefix(replay: Replay, parent: int, summary: int) -> bool | None:
    if replay.calls[summary].request.missing:
        usage, size = replay.result(summary).reported_as_sent, replay.result(parent).tokens
        return usage.read > size / 2 if usage and size else None
    before, after = (replay.prompt_of(replay.calls[index]) for index in (parent, summary))
    comparison = compare(before, after)
    if comparison.relation == "unknown":
        return None
    return comparison.divergence is None or comparison.past_breakpoints
