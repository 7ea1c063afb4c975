"""Adds up call results: for a whole recording, and by session, model, day or cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Cause
from ctxview.domain.miss import Miss
from ctxview.domain.usage import USAGE_FIELDS
from ctxview.engine.replay.results import CallResult

TARGET_HIT_RATE = 0.85
_Key = TypeVar("_Key")
ReplayedCall = tuple[Call, CallResult]


class DollarSum(NamedTuple):
    """A sum of amounts in US dollars, some of which may be unknown."""

    usd: float | None  # None if every amount is unknown.
    unknown: int  # The number of unknown amounts.

    @classmethod
    def of(cls, amounts: Iterable[float | None]) -> DollarSum:
        listed = list(amounts)
        known = [amount for amount in listed if amount is not None]
        return cls(sum(known, 0.0) if known or not listed else None, len(listed) - len(known))

    @classmethod
    def of_sums(cls, sums: Iterable[DollarSum]) -> DollarSum:
        listed = list(sums)
        return cls(cls.of(each.usd for each in listed).usd, sum(each.unknown for each in listed))


class CauseTotal(NamedTuple):
    cause: str
    misses: int
    tokens: int
    cost: DollarSum


class Waste(NamedTuple):
    """The misses that have one cause and one label."""

    label: str
    total: CauseTotal


class Totals(Struct, frozen=True, gc=False):
    requests: int
    with_usage: int
    estimated: int  # The number of calls that have no usage and did not fail.
    usage: dict[str, int] | None
    reported: BilledTokens | None
    predicted: BilledTokens | None
    cost: DollarSum
    without_cache: DollarSum
    wastes: tuple[Waste, ...]
    estimated_output: int = 0  # The output tokens that the cost includes beyond the reported ones.

    @property
    def split(self) -> BilledTokens | None:
        """Returns the reported tokens of the calls that have usage, or the predicted tokens if none has."""
        return self.reported or self.predicted

    @property
    def hit_rate(self) -> float | None:
        return self.split and self.split.hit_rate

    @property
    def source(self) -> str:
        return "reported" if self.with_usage else "predicted"

    @property
    def misses(self) -> int:
        return sum(each.total.misses for each in self.wastes)

    @property
    def wasted(self) -> DollarSum:
        return DollarSum.of_sums(each.total.cost for each in self.wastes)

    @property
    def by_cause(self) -> list[CauseTotal]:
        """Returns the total for each cause, most expensive first."""
        return _ranked(each.total for each in self.wastes)

    @property
    def by_label(self) -> list[CauseTotal]:
        return _ranked(each.total._replace(cause=each.label) for each in self.wastes)


def cost_rank(cost: float | None, tokens: int) -> tuple[float, int]:
    return cost or 0.0, tokens


def add_up(played: list[ReplayedCall]) -> Totals:
    results = [result for _, result in played]
    usages = [call.usage for call, _ in played if call.usage]
    counts = {name: sum(filter(None, map(attrgetter(name), usages))) for name in USAGE_FIELDS}
    bills = [result.bill for result in results if not result.refused]
    predicted = _sum_of([result.predicted for result in results if result.simulated or result.refused])
    misses = [miss for result in results if result.detected_miss and (miss := result.waste)]
    return Totals(
        len(results),
        len(usages),
        len(bills) - len(usages),
        counts if usages else None,
        _sum_of([result.reported for result in results]),
        predicted,
        DollarSum.of([bill and bill.cost for bill in bills]),
        DollarSum.of([bill and bill.without_cache for bill in bills]),
        _wastes_of(misses),
        sum([max(usage.estimated_output_tokens, 0) for usage in usages if usage.estimated_output_tokens]),
    )


def cost_only(cost: float, without_cache: float) -> Totals:
    """Returns the totals of a part of a call. Its request and its tokens are counted with that call."""
    return Totals(0, 0, 0, None, None, None, DollarSum(cost, 0), DollarSum(without_cache, 0), ())


def combine(parts: list[Totals]) -> Totals:
    if len(parts) == 1:
        return parts[0]
    usages = [part.usage for part in parts if part.usage]
    billed = [part for part in parts if part.with_usage or part.estimated or not part.requests]
    return Totals(
        sum(part.requests for part in parts),
        sum(part.with_usage for part in parts),
        sum(part.estimated for part in parts),
        {name: sum(usage[name] for usage in usages) for name in USAGE_FIELDS} if usages else None,
        _sum_of([part.reported for part in parts]),
        _sum_of([part.predicted for part in parts]),
        DollarSum.of_sums(part.cost for part in billed),
        DollarSum.of_sums(part.without_cache for part in billed),
        _combined_wastes(each for part in parts for each in part.wastes),
        sum(part.estimated_output for part in parts),
    )


def add_into(totals: dict[_Key, Totals], more: Mapping[_Key, Totals]) -> None:
    for key, each in more.items():
        totals[key] = combine([totals[key], each]) if key in totals else each


def _sum_of(splits: list[BilledTokens | None]) -> BilledTokens | None:
    known = [split for split in splits if split is not None]
    return BilledTokens.sum_of(known) if known else None


def _wastes_of(misses: list[Miss]) -> tuple[Waste, ...]:
    groups: dict[tuple[Cause, str], list[Miss]] = defaultdict(list)
    for miss in misses:
        groups[miss.cause, miss.label].append(miss)
    wastes = []
    for (cause, label), group in groups.items():
        tokens, cost = sum(miss.tokens for miss in group), DollarSum.of(miss.cost_usd for miss in group)
        wastes.append(Waste(label, CauseTotal(cause.value, len(group), tokens, cost)))
    return tuple(wastes)


def _combined_wastes(wastes: Iterable[Waste]) -> tuple[Waste, ...]:
    by_label: dict[str, list[CauseTotal]] = defaultdict(list)
    for label, total in wastes:
        by_label[label].append(total)
    return tuple(Waste(label, total) for label, totals in by_label.items() for total in _by_cause(totals))


def _by_cause(totals: Iterable[CauseTotal]) -> list[CauseTotal]:
    sums: dict[str, CauseTotal] = {}
    for each in totals:
        if known := sums.get(each.cause):
            cost = DollarSum.of_sums((known.cost, each.cost))
            each = CauseTotal(each.cause, known.misses + each.misses, known.tokens + each.tokens, cost)
        sums[each.cause] = each
    return list(sums.values())


def _ranked(totals: Iterable[CauseTotal]) -> list[CauseTotal]:
    return sorted(_by_cause(totals), key=lambda total: cost_rank(total.cost.usd, total.tokens), reverse=True)
