"""Adds up a whole replay: the totals, the misses, and what each compaction cost."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property
from typing import NamedTuple, TypeVar

from ctxview.claude.api.model_table import table_id
from ctxview.domain.kinds import Kind
from ctxview.domain.miss import Miss
from ctxview.engine.cache.divergence import compare
from ctxview.engine.replay.replay import Replay
from ctxview.engine.report.totals import DollarSum, ReplayedCall, Totals, add_up, combine, cost_rank
from ctxview.engine.threads.summaries import asks_for_summary

_MAX_BETWEEN = 20  # The most calls between a summary request and the first request that uses it.
_Key = TypeVar("_Key")


class Compaction(NamedTuple):
    """One compaction. `request` and `summary` are indexes into the calls."""

    request: int  # The first call with the new history. If none follows, the call that the server compacted.
    summary: int | None  # The call that wrote the summary. None if the file does not contain it.
    by_server: bool
    shared_prefix: bool | None  # Whether the summary call could read the conversation from the cache.
    cost: DollarSum


def find_compactions(replay: Replay) -> list[Compaction]:
    found = [
        _compaction_at(replay, index, result.predecessor.earlier, result.miss.cost_usd)
        for index, result in enumerate(replay.results())
        if result.detected_miss and result.predecessor and result.miss and result.miss.kind is Kind.COMPACTION
    ]
    summaries = {each.summary for each in found}
    in_passes = (n for n, call in enumerate(replay.calls) if call.usage and call.usage.iterations)
    unused = (_server_compaction(replay, n, n, 0.0) for n in in_passes if n not in summaries)
    return sorted([*found, *filter(None, unused)], key=lambda each: each.request)


def _server_compaction(
    replay: Replay, index: int, summary: int, rewrite_cost: float | None
) -> Compaction | None:
    usage, bill = replay.calls[summary].usage, replay.result(summary).bill
    if usage is None or usage.compaction is None:
        return None
    shared = bool(usage.compaction.read) if usage.compaction.has_cache_counts else None
    return Compaction(index, summary, True, shared, DollarSum.of([rewrite_cost, bill and bill.compaction]))


def _compaction_at(replay: Replay, index: int, before: int, rewrite_cost: float | None) -> Compaction:
    if by_server := _server_compaction(replay, index, before, rewrite_cost):
        return by_server
    summary = next(_summary_calls(replay, index, before), None)
    if summary is None:
        return Compaction(index, None, False, None, DollarSum.of([rewrite_cost]))
    result = replay.result(summary)
    # The summary call's waste is already counted as waste, so it is subtracted here.
    paid = result.bill and result.bill.cost - ((result.waste and result.waste.cost_usd) or 0)
    parent = result.predecessor.earlier if summary == before and result.predecessor else before
    shared = _shares_prefix(replay, parent, summary)
    return Compaction(index, summary, False, shared, DollarSum.of([rewrite_cost, paid]))


def _summary_calls(replay: Replay, index: int, before: int) -> Iterator[int]:
    call = replay.calls[index]
    for number in reversed(range(max(before, index - _MAX_BETWEEN), index)):
        other = replay.calls[number]
        is_near = (other.session, other.agent) == (call.session, call.agent)
        if is_near and number and other.request.missing is None and asks_for_summary(other.request):
            yield number


def _shares_prefix(replay: Replay, parent: int, summary: int) -> bool | None:
    before, after = (replay.prompt_of(replay.calls[index]) for index in (parent, summary))
    comparison = compare(before, after)
    if comparison.relation == "unknown":
        return None
    return comparison.divergence is None or comparison.past_breakpoints


class Summary:
    def __init__(self, replay: Replay) -> None:
        self._played = list(zip(replay.calls, replay.results(), strict=True))
        groups: dict[tuple[str, str, date | None], list[ReplayedCall]] = defaultdict(list)
        for each in self._played:
            call = each[0]
            groups[call.session, call.request.model, call.time and call.time.date()].append(each)
        # Each call is added up only once. Every other total is combined from these cells.
        self._cells = {key: add_up(group) for key, group in groups.items()}
        self.totals = combine(list(self._cells.values()))
        model_names = {model for _, model, _ in groups} | {call.served_by for call in replay.calls}
        self.fallback_priced = sorted(replay.models.fallback_ids.intersection(map(table_id, model_names)))
        self.partial = sum([call.request.missing is not None for call in replay.calls])
        self.is_rewritten = any(call.planned for call in replay.calls)
        dialects = {call.request.dialect.name for call in replay.calls if call.request.dialect}
        self.through_gateway = "openai" in dialects
        self.compactions: list[Compaction] = find_compactions(replay)

    @cached_property
    def misses(self) -> list[tuple[int, Miss]]:
        """Returns the misses that are waste, most expensive first, each with the index of its call."""
        found = [
            (index, result.waste)
            for index, (_, result) in enumerate(self._played)
            if result.detected_miss and result.waste
        ]
        return sorted(found, key=lambda each: cost_rank(each[1].cost_usd, each[1].tokens), reverse=True)

    @cached_property
    def unshared(self) -> dict[int, Miss]:
        return {
            index: result.unshared
            for index, (_, result) in enumerate(self._played)
            if result.detected_miss and result.unshared
        }

    @cached_property
    def unshared_cost(self) -> DollarSum:
        return DollarSum.of(each.cost_usd for each in self.unshared.values())

    @cached_property
    def compaction_cost(self) -> DollarSum:
        return DollarSum.of_sums(each.cost for each in self.compactions)

    @cached_property
    def unpriced_models(self) -> list[str]:
        unpriced = (call.request.model for call, result in self._played if not result.bill and result.billed)
        return list(dict.fromkeys(unpriced))

    @cached_property
    def by_session(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: session)

    @cached_property
    def by_model(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: table_id(model))

    @cached_property
    def by_day(self) -> dict[str | None, Totals]:
        return self._by(lambda session, model, day: day.isoformat() if day else None)

    def _by(self, key_of: Callable[[str, str, date | None], _Key]) -> dict[_Key, Totals]:
        groups: dict[_Key, list[Totals]] = defaultdict(list)
        for cell, totals in self._cells.items():
            groups[key_of(*cell)].append(totals)
        return {key: combine(parts) for key, parts in groups.items()}
