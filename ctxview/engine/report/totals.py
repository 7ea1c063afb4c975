"""Adds up call results: for a whole recording, and by session, model, day or cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call
from ctxview.domain.miss import Miss
from ctxview.domain.usage import USAGE_FIELDS
from ctxview.engine.replay.results import CallResult

TARGET_HIT_RATE = 0.85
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


class Totals(Struct, frozen=True, dict=True):
    requests: int
    with_usage: int
    estimated: int  # The number of calls that have no usage and did not fail.
    usage: dict[str, int] | None
    reported: BilledTokens | None
    predicted: BilledTokens | None
    cost: DollarSum
    without_cache: DollarSum
    wasteful_misses: list[Miss]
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
        return len(self.wasteful_misses)

    @cached_property
    def wasted(self) -> DollarSum:
        return DollarSum.of(miss.cost_usd for miss in self.wasteful_misses)

    @cached_property
    def by_cause(self) -> list[CauseTotal]:
        """Returns the total for each cause, most expensive first."""
        return _cause_totals(self.wasteful_misses, lambda miss: miss.cause.value)

    @cached_property
    def by_label(self) -> list[CauseTotal]:
        return _cause_totals(self.wasteful_misses, lambda miss: miss.label)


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
        misses,
        sum([max(usage.estimated_output_tokens, 0) for usage in usages if usage.estimated_output_tokens]),
    )


def cost_only(cost: float, without_cache: float) -> Totals:
    """Returns the totals of a part of a call. Its request and its tokens are counted with that call."""
    return Totals(0, 0, 0, None, None, None, DollarSum(cost, 0), DollarSum(without_cache, 0), [])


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
        [miss for part in parts for miss in part.wasteful_misses],
        sum(part.estimated_output for part in parts),
    )


def _sum_of(splits: list[BilledTokens | None]) -> BilledTokens | None:
    known = [split for split in splits if split is not None]
    return BilledTokens(*map(sum, zip(*known, strict=True))) if known else None


def _cause_totals(misses: list[Miss], cause_of: Callable[[Miss], str]) -> list[CauseTotal]:
    causes: dict[str, list[Miss]] = defaultdict(list)
    for miss in misses:
        causes[cause_of(miss)].append(miss)
    totals = []
    for cause, group in causes.items():
        cost = DollarSum.of(miss.cost_usd for miss in group)
        totals.append(CauseTotal(cause, len(group), sum(miss.tokens for miss in group), cost))
    return sorted(totals, key=lambda total: cost_rank(total.cost.usd, total.tokens), reverse=True)
