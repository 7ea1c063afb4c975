"""Adds up turns: for a whole recording, and by session, model, day or cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from ctxview.cache.cost import Split
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.usage import USAGE_FIELDS
from ctxview.replay.turns import Turn

TARGET_HIT_RATE = 0.85
Key = TypeVar("Key")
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


class Waste(NamedTuple):
    cause: str
    misses: int
    tokens: int
    cost: Sum


class Totals(Struct, frozen=True):
    requests: int
    with_usage: int
    estimated: int  # Those that have no usage, and did not fail.
    usage: dict[str, int] | None
    split: Split | None  # As reported, by the calls that have usage. If none has, as predicted.
    predicted: Split | None
    cost: Sum
    without_cache: Sum
    misses: int
    wasted: Sum
    by_cause: list[Waste]  # Dearest first.
    by_label: list[Waste]

    @property
    def hit_rate(self) -> float | None:
        return self.split and self.split.hit_rate

    @property
    def source(self) -> str:
        return "reported" if self.with_usage else "predicted"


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
        _sum_of([turn.reported for turn in turns]) or predicted,
        predicted,
        Sum.of([bill and bill.cost for bill in bills]),
        Sum.of([bill and bill.without_cache for bill in bills]),
        len(misses),
        Sum.of(miss.cost_usd for miss in misses),
        _wastes(misses, lambda miss: miss.cause),
        _wastes(misses, lambda miss: miss.label),
    )


def reported_hit_rate(calls: Iterable[Call]) -> float | None:
    """The same as that of their totals, without a replay."""
    split = _sum_of([Split.reported(call.usage, 0) for call in calls if call.usage])
    return split and split.hit_rate


def add_up_by(played: list[Played], keys: list[Key], whole: Totals) -> dict[Key, Totals]:
    if len(set(keys)) == 1:
        return {keys[0]: whole}
    groups: dict[Key, list[Played]] = defaultdict(list)
    for key, each in zip(keys, played, strict=True):
        groups[key].append(each)
    return {name: add_up(group) for name, group in groups.items()}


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
