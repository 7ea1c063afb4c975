"""Adds up a whole replay: the totals, the misses, and what each compaction cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from typing import TypeVar

from ctxview.claude.api.model_table import table_id
from ctxview.domain.calls import Omission
from ctxview.domain.miss import Miss
from ctxview.domain.request import MissingPart
from ctxview.engine.replay.replay import Replay
from ctxview.engine.report.compactions import find_compactions
from ctxview.engine.report.sibling_writes import sibling_writes
from ctxview.engine.report.totals import (
    DollarSum,
    ReplayedCall,
    Totals,
    add_up,
    combine,
    cost_only,
    cost_rank,
)
from ctxview.engine.threads.naming import prompt_names
from ctxview.engine.threads.threads import Threads

_Key = TypeVar("_Key")


class Summary:
    def __init__(self, replay: Replay, threads: Threads, indexes: Sequence[int]) -> None:
        """Adds up only the calls at these indexes."""
        self._calls, self._threads = replay.calls, threads
        results, calls = replay.results(), [replay.calls[index] for index in indexes]
        self._played = {index: (call, results[index]) for index, call in zip(indexes, calls, strict=True)}
        groups: dict[tuple[str, str, date | None], list[ReplayedCall]] = defaultdict(list)
        for each in self._played.values():
            call = each[0]
            groups[call.session, call.request.model, call.time and call.time.date()].append(each)
        # Each call is added up only once. Every other total is combined from these cells.
        self._cells = {key: add_up(group) for key, group in groups.items()}
        self.totals = combine(list(self._cells.values()))
        model_names = {model for _, model, _ in groups} | {call.served_by for call in calls}
        model_ids = {replay.models[name].id for name in model_names}
        self.fallback_priced = sorted(replay.models.fallback_ids & model_ids)
        partial = [call for call in calls if call.request.missing]
        traced = [call for call in calls if call.omissions and not call.request.missing]
        self.partial = len(partial)
        self.without_content = sum(
            call.request.missing is MissingPart.BODY and not call.failure for call in partial
        )
        self.may_hide_misses = any(call.may_hide_miss for call in (*partial, *traced))
        self.unknown_breakpoints = sum(call.may_hide_miss for call in traced)
        self.unknown_ttl = sum(call.has_unknown_ttl for call in traced)
        self.unlisted_tools = sum(call.has_unlisted_tools for call in traced)
        self.unknown_parameters = sum(Omission.PARAMETERS in call.omissions for call in traced)
        self.is_rewritten = any(call.planned for call in calls)
        self.through_gateway = any(call.request.through_gateway for call in calls if call.request.dialect)
        self.corrections = Counter(call.correction for call in calls if call.correction)
        self.compactions = [each for each in find_compactions(replay) if each.request in self._played]
        self.sibling_writes = [each for each in sibling_writes(replay) if each.request in self._played]

    @cached_property
    def misses(self) -> list[tuple[int, Miss]]:
        """Returns the misses that are waste, most expensive first, each with the index of its call."""
        found = [
            (index, result.waste)
            for index, (_, result) in self._played.items()
            if result.detected_miss and result.waste
        ]
        return sorted(found, key=lambda each: cost_rank(each[1].cost_usd, each[1].tokens), reverse=True)

    @cached_property
    def compaction_cost(self) -> DollarSum:
        return DollarSum.of_sums(each.cost for each in self.compactions)

    @cached_property
    def unpriced_models(self) -> list[str]:
        played = self._played.values()
        unpriced = (call.request.model for call, result in played if not result.bill and result.billed)
        return list(dict.fromkeys(unpriced))

    @cached_property
    def by_session(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: session)

    @cached_property
    def by_model(self) -> dict[str, Totals]:
        """Books the cost of a pass by another model, such as an advisor, under that model."""
        parts = {model: [totals] for model, totals in self._by(lambda _, model, day: table_id(model)).items()}
        for call, result in self._played.values():
            for model, bill in result.bill.other_models if result.bill else ():
                parts[table_id(call.request.model)].append(cost_only(-bill.cost, -bill.without_cache))
                parts.setdefault(table_id(model), []).append(cost_only(bill.cost, bill.without_cache))
        return {model: combine(each) for model, each in parts.items()}

    @cached_property
    def by_day(self) -> dict[str | None, Totals]:
        return self._by(lambda session, model, day: day.isoformat() if day else None)

    @cached_property
    def prompt_names(self) -> list[str]:
        return prompt_names(self._calls, self._threads)

    @cached_property
    def by_prompt(self) -> dict[str, Totals]:
        return self._by_call(lambda index: [self.prompt_names[index]])

    @cached_property
    def by_tag(self) -> dict[tuple[str, str], Totals]:
        """Returns the totals for each name and value. A call counts once for each of its tags."""
        return self._by_call(lambda index: dict.fromkeys(self._calls[index].tags))

    @cached_property
    def by_conversation(self) -> dict[str, Totals]:
        return self._by_call(lambda index: filter(None, [self._calls[index].conversation]))

    def _by_call(self, keys_of: Callable[[int], Iterable[_Key]]) -> dict[_Key, Totals]:
        groups: dict[_Key, list[ReplayedCall]] = defaultdict(list)
        for index, played in self._played.items():
            for key in keys_of(index):
                groups[key].append(played)
        everything = len(self._played)
        return {key: self.totals if len(each) == everything else add_up(each) for key, each in groups.items()}

    def _by(self, key_of: Callable[[str, str, date | None], _Key]) -> dict[_Key, Totals]:
        groups: dict[_Key, list[Totals]] = defaultdict(list)
        for cell, totals in self._cells.items():
            groups[key_of(*cell)].append(totals)
        return {key: combine(parts) for key, parts in groups.items()}
