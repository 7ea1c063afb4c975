"""Adds up turns: for a whole recording, and by session, model, day or cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import NamedTuple

from msgspec import Struct

from ctxview.cache.cost import Split
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.usage import USAGE_FIELDS
from ctxview.replay.turns import Turn

TARGET_HIT_RATE = 0.85
Played = tuple[Call, Turn]


class Sum(NamedTuple):
    """Of amounts in US dollars, some of which may be unknown."""

    usd: float | None  # None if all are.
    unknown: int

    @classmethod
    def of(cls, amounts: Iterable[float | None]) -> Sum:
        listed = list(amounts)
        known = [amount for amount in listed if amount is not None]
        return cls(sum(known, 0.0) if known or not listed else None, len(listed) - len(known))

    @classmethod
    def of_sums(cls, sums: Iterable[Sum]) -> Sum:
        listed = list(sums)
        return cls(cls.of(each.usd for each in listed).usd, sum(each.unknown for each in listed))


class Waste(NamedTuple):
    cause: str
    misses: int
    tokens: int
    cost: Sum


class Totals(Struct, frozen=True, dict=True):
    requests: int
    with_usage: int
    estimated: int  # Those that have no usage, and did not fail.
    usage: dict[str, int] | None
    reported: Split | None
    predicted: Split | None
    cost: Sum
    without_cache: Sum
    losses: list[Loss]  # The misses that are waste.

    @property
    def split(self) -> Split | None:
        """As reported, by the calls that have usage. If none has, as predicted."""
        return self.reported or self.predicted

    @property
    def hit_rate(self) -> float | None:
        return self.split and self.split.hit_rate

    @property
    def source(self) -> str:
        return "reported" if self.with_usage else "predicted"

    @property
    def misses(self) -> int:
        return len(self.losses)

    @cached_property
    def wasted(self) -> Sum:
        return Sum.of(miss.cost_usd for miss in self.losses)

    @cached_property
    def by_cause(self) -> list[Waste]:
        """Dearest first."""
        return _wastes(self.losses, lambda miss: miss.cause)

    @cached_property
    def by_label(self) -> list[Waste]:
        return _wastes(self.losses, lambda miss: miss.label)


def dearness(cost: float | None, tokens: int) -> tuple[float, int]:
    return cost or 0.0, tokens


def add_up(played: list[Played]) -> Totals:
    turns = [turn for _, turn in played]
    usages = [call.usage for call, _ in played if call.usage]
    counts = {name: sum(filter(None, map(attrgetter(name), usages))) for name in USAGE_FIELDS}
    bills = [turn.bill for turn in turns if not turn.refused]
    predicted = _sum_of([turn.predicted for turn in turns if turn.served or turn.refused])
    misses = [miss for turn in turns if turn.loss and (miss := turn.waste)]
    return Totals(
        len(turns),
        len(usages),
        len(bills) - len(usages),
        counts if usages else None,
        _sum_of([turn.reported for turn in turns]),
        predicted,
        Sum.of([bill and bill.cost for bill in bills]),
        Sum.of([bill and bill.without_cache for bill in bills]),
        misses,
    )


def together(parts: list[Totals]) -> Totals:
    if len(parts) == 1:
        return parts[0]
    usages = [part.usage for part in parts if part.usage]
    billed = [part for part in parts if part.with_usage or part.estimated]
    return Totals(
        sum(part.requests for part in parts),
        sum(part.with_usage for part in parts),
        sum(part.estimated for part in parts),
        {name: sum(usage[name] for usage in usages) for name in USAGE_FIELDS} if usages else None,
        _sum_of([part.reported for part in parts]),
        _sum_of([part.predicted for part in parts]),
        Sum.of_sums(part.cost for part in billed),
        Sum.of_sums(part.without_cache for part in billed),
        [miss for part in parts for miss in part.losses],
    )


def _sum_of(splits: list[Split | None]) -> Split | None:
    known = [split for split in splits if split is not None]
    return Split(*(sum(map(itemgetter(part), known)) for part in range(4))) if known else None


def _wastes(misses: list[Loss], cause_of: Callable[[Loss], str]) -> list[Waste]:
    causes: dict[str, list[Loss]] = defaultdict(list)
    for miss in misses:
        causes[cause_of(miss)].append(miss)
    wastes = (
        Waste(cause, len(own), sum(miss.tokens for miss in own), Sum.of(miss.cost_usd for miss in own))
        for cause, own in causes.items()
    )
    return sorted(wastes, key=lambda waste: dearness(waste.cost.usd, waste.tokens), reverse=True)
