"""Adds up a replay: the totals, the misses, and what each compaction cost.

A summary is plain data. The summaries of consecutive parts of a recording merge into that of the whole.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple, TypeVar

from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.pricing import Bill
from ctxview.domain.calls import Call, Correction, Omission
from ctxview.domain.miss import Miss
from ctxview.domain.request import MissingPart
from ctxview.engine.replay.replay import Replay
from ctxview.engine.report.compactions import Compaction, find_compactions
from ctxview.engine.report.sibling_writes import SiblingWrite, sibling_writes
from ctxview.engine.report.totals import (
    DollarSum,
    ReplayedCall,
    Totals,
    add_into,
    add_up,
    combine,
    cost_only,
    cost_rank,
)

_Key = TypeVar("_Key")
_Cell = tuple[str, str, date | None]  # A session, a model and a day.


class MoreMisses(NamedTuple):
    """The misses that are counted, but not listed."""

    misses: int = 0
    cost: DollarSum = DollarSum(None, 0)

    def plus(self, other: MoreMisses) -> MoreMisses:
        return MoreMisses(self.misses + other.misses, DollarSum.of_sums((self.cost, other.cost)))


class SimilarMisses(NamedTuple):
    request: int  # The index of the call that had `worst`.
    worst: Miss
    others: MoreMisses
    cost: DollarSum  # Of all of them.


@dataclass
class Caveats:
    """The number of calls that each caveat applies to."""

    partial: int = 0
    without_content: int = 0
    may_hide_misses: int = 0
    unknown_breakpoints: int = 0
    unknown_ttl: int = 0
    unlisted_tools: int = 0
    unknown_parameters: int = 0
    rewritten: int = 0
    through_gateway: int = 0

    @classmethod
    def of(cls, calls: list[Call]) -> Caveats:
        partial = [call for call in calls if call.request.missing]
        traced = [call for call in calls if call.omissions and not call.request.missing]
        without_body = MissingPart.BODY
        return cls(
            partial=len(partial),
            without_content=sum(
                call.request.missing is without_body and not call.failure for call in partial
            ),
            may_hide_misses=sum(call.may_hide_miss for call in (*partial, *traced)),
            unknown_breakpoints=sum(call.may_hide_miss for call in traced),
            unknown_ttl=sum(call.has_unknown_ttl for call in traced),
            unlisted_tools=sum(call.has_unlisted_tools for call in traced),
            unknown_parameters=sum(Omission.PARAMETERS in call.omissions for call in traced),
            rewritten=sum(1 for call in calls if call.planned),
            through_gateway=sum(call.request.through_gateway for call in calls if call.request.dialect),
        )

    def plus(self, other: Caveats) -> Caveats:
        return Caveats(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


@dataclass
class Summary:
    # Each call is added up only once. Every other total is combined from these cells.
    cells: dict[_Cell, Totals] = field(default_factory=dict)
    # The passes by another model, such as an advisor, by the call's model and that other model.
    other_models: dict[tuple[str, str], Bill] = field(default_factory=dict)
    caveats: Caveats = field(default_factory=Caveats)
    corrections: Counter[Correction] = field(default_factory=Counter)
    fallback_priced: list[str] = field(default_factory=list)
    unpriced_models: list[str] = field(default_factory=list)
    wasteful: list[tuple[int, Miss]] = field(default_factory=list)  # With the index of each miss's call.
    more_misses: dict[Hashable, MoreMisses] = field(default_factory=dict)  # By `Miss.group_key`.
    compactions: list[Compaction] = field(default_factory=list)
    sibling_writes: list[SiblingWrite] = field(default_factory=list)
    session_at: dict[int, str] = field(default_factory=dict)  # For each call with a miss or a compaction.

    @classmethod
    def of(cls, replay: Replay, indexes: Sequence[int]) -> Summary:
        """Adds up only the calls at these indexes, which must be in order."""
        results, calls, summary = replay.results(), [replay.calls[index] for index in indexes], cls()
        groups: dict[_Cell, list[ReplayedCall]] = defaultdict(list)
        for index, call in zip(indexes, calls, strict=True):
            result = results[index]
            groups[call.session, call.request.model, call.time and call.time.date()].append((call, result))
            if result.detected_miss and (miss := result.waste):
                summary.wasteful.append((index, miss))
            if result.bill is None:
                if result.billed and call.request.model not in summary.unpriced_models:
                    summary.unpriced_models.append(call.request.model)
            elif result.bill.other_models:
                for model, bill in result.bill.other_models:
                    summary._add_other_model((table_id(call.request.model), table_id(model)), bill)
        summary.cells = {key: add_up(group) for key, group in groups.items()}
        model_names = {model for _, model, _ in groups} | {call.served_by for call in calls}
        model_ids = {replay.models[name].id for name in model_names}
        summary.fallback_priced = sorted(replay.models.fallback_ids & model_ids)
        summary.caveats = Caveats.of(calls)
        summary.corrections.update(call.correction for call in calls if call.correction)
        summary.compactions = find_compactions(replay, indexes)
        if any(call.agent for call in calls):
            chosen = set(indexes)
            summary.sibling_writes = [each for each in sibling_writes(replay) if each.request in chosen]
        listed = [index for index, _ in summary.wasteful] + [each.request for each in summary.compactions]
        summary.session_at = {index: replay.calls[index].session for index in listed}
        return summary

    @classmethod
    def merged(cls, *parts: Summary) -> Summary:
        whole = cls()
        for part in parts:
            add_into(whole.cells, part.cells)
            for models, bill in part.other_models.items():
                whole._add_other_model(models, bill)
            for key, more in part.more_misses.items():
                whole.more_misses[key] = whole.more_misses.get(key, MoreMisses()).plus(more)
            whole.caveats = whole.caveats.plus(part.caveats)
            whole.corrections += part.corrections
            whole.fallback_priced = sorted({*whole.fallback_priced, *part.fallback_priced})
            whole.unpriced_models = list(dict.fromkeys(whole.unpriced_models + part.unpriced_models))
            whole.wasteful += part.wasteful
            whole.compactions += part.compactions
            whole.sibling_writes += part.sibling_writes
            whole.session_at |= part.session_at
        return whole

    def renumbered(self, indexes: Sequence[int]) -> Summary:
        """Returns a copy in which the call at each index has `indexes[index]` in its place."""
        return replace(
            self,
            wasteful=[(indexes[index], miss) for index, miss in self.wasteful],
            compactions=[each.renumbered(indexes) for each in self.compactions],
            sibling_writes=[
                each._replace(request=indexes[each.request], sibling=indexes[each.sibling])
                for each in self.sibling_writes
            ],
            session_at={indexes[index]: session for index, session in self.session_at.items()},
        )

    def with_worst_misses(self) -> Summary:
        """Returns a copy that lists only the most expensive of each group of similar misses."""
        similar: dict[Hashable, list[tuple[int, Miss]]] = defaultdict(list)
        for each in self.misses:
            similar[each[1].group_key].append(each)
        more = dict(self.more_misses)
        for key, (_, *others) in similar.items():
            if others:
                added = MoreMisses(len(others), DollarSum.of(miss.cost_usd for _, miss in others))
                more[key] = more.get(key, MoreMisses()).plus(added)
        worst = sorted((listed[0] for listed in similar.values()), key=lambda each: each[0])
        kept = [index for index, _ in worst] + [each.request for each in self.compactions]
        sessions = {index: self.session_at[index] for index in kept}
        return replace(self, wasteful=worst, more_misses=more, session_at=sessions)

    def similar_misses(self) -> list[SimilarMisses]:
        """Returns the groups of similar misses, starting with the group that wasted the most."""
        worst, groups = self.with_worst_misses(), []
        for index, miss in worst.misses:
            others = worst.more_misses.get(miss.group_key, MoreMisses())
            cost = DollarSum.of_sums((DollarSum.of([miss.cost_usd]), others.cost))
            groups.append(SimilarMisses(index, miss, others, cost))
        return sorted(groups, key=lambda each: cost_rank(each.cost.usd, each.worst.tokens), reverse=True)

    def _add_other_model(self, models: tuple[str, str], bill: Bill) -> None:
        known = self.other_models.get(models, Bill(0.0, 0.0))
        self.other_models[models] = Bill(known.cost + bill.cost, known.without_cache + bill.without_cache)

    @cached_property
    def totals(self) -> Totals:
        return combine(list(self.cells.values()))

    @cached_property
    def misses(self) -> list[tuple[int, Miss]]:
        """Returns the misses that are waste, most expensive first, each with the index of its call."""
        return sorted(
            self.wasteful, key=lambda each: cost_rank(each[1].cost_usd, each[1].tokens), reverse=True
        )

    @cached_property
    def compaction_cost(self) -> DollarSum:
        return DollarSum.of_sums(each.cost for each in self.compactions)

    @cached_property
    def by_session(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: session)

    @cached_property
    def by_model(self) -> dict[str, Totals]:
        """Books the cost of a pass by another model, such as an advisor, under that model."""
        parts = {model: [totals] for model, totals in self._by(lambda _, model, day: table_id(model)).items()}
        for (model, other), bill in self.other_models.items():
            parts[model].append(cost_only(-bill.cost, -bill.without_cache))
            parts.setdefault(other, []).append(cost_only(bill.cost, bill.without_cache))
        return {model: combine(each) for model, each in parts.items()}

    @cached_property
    def by_day(self) -> dict[str | None, Totals]:
        return self._by(lambda session, model, day: day.isoformat() if day else None)

    def _by(self, key_of: Callable[[str, str, date | None], _Key]) -> dict[_Key, Totals]:
        groups: dict[_Key, list[Totals]] = defaultdict(list)
        for cell, totals in self.cells.items():
            groups[key_of(*cell)].append(totals)
        return {key: combine(parts) for key, parts in groups.items()}
