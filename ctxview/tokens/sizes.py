"""Fits offline counts to the sizes that are known exactly.

An anchor is the true size of a prefix: the usage of this request or of an earlier one that it extends, or an
answer from count_tokens. Between two anchors, blocks of hidden size take up the difference; if there are
none, all are scaled. So the system prompt keeps its size while a session grows.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, final

from msgspec import Struct

from ctxview.tokens.counter import Count, Counts

EXACT_SOURCES = ("reported", "api")
NOISE = 0.05  # A report this near a predicted size confirms it: the split of the tokens is not exact.
_ESTIMATE_MARGIN = 0.1


class Anchor(NamedTuple):
    slots: int
    tokens: int  # Of a whole request that ends after that many slots.


@final
class Sizes(Struct, frozen=True):
    opening: dict[str, int]
    slots: list[int]
    closing: dict[str, int]
    hidden: list[bool]
    unrecorded: int
    counted_by: str  # Where the total is from.
    split_by: str

    @property
    def total_is_exact(self) -> bool:
        return self.counted_by in EXACT_SOURCES

    @property
    def total(self) -> int:
        return self.unrecorded + sum(self.opening.values()) + sum(self.slots) + sum(self.closing.values())

    def prefix(self, slots: int) -> int:
        return sum(self.opening.values()) + sum(self.slots[:slots]) if slots else 0


def near_minimum(tokens: int, minimum: int | None) -> bool:
    """An offline count this near a model's minimum could be on either side of it."""
    return minimum is not None and abs(tokens - minimum) < _ESTIMATE_MARGIN * minimum


def whole_numbers(amounts: Iterable[float]) -> list[int]:
    """Rounded so that every running total is right."""
    return [after - before for before, after in pairwise(map(round, accumulate(amounts, initial=0.0)))]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    return whole_numbers(_scaled(total, weights))


def _scaled(total: float, weights: Sequence[float]) -> list[float]:
    whole = sum(weights)
    return [total * (weight / whole if whole else 1 / len(weights)) for weight in weights]


def stretched(counts: Sequence[Count], total: float) -> list[float]:
    shortfall, hidden = total - sum(count.tokens for count in counts), sum(count.hidden for count in counts)
    if hidden and shortfall > 0:
        return [count.tokens + count.hidden * shortfall / hidden for count in counts]
    return _scaled(total, [count.tokens for count in counts])


def _anchored(counts: Counts, total: int, earlier: Iterable[Anchor]) -> list[float]:
    entries = counts.in_order()
    closing = sum(count.tokens for count in counts.closing.values())
    amounts: list[float] = []
    reached = 0.0
    for anchor in sorted(earlier):
        end, tokens = len(counts.opening) + anchor.slots, anchor.tokens - closing
        if len(amounts) < end and anchor.slots < len(counts.slots) and reached < tokens < total - closing:
            amounts += stretched(entries[len(amounts) : end], tokens - reached)
            reached = tokens
    return amounts + stretched(entries[len(amounts) :], total - reached)


def fit_sizes(
    counts: Counts,
    split_by: str,
    total: int | None,
    counted_by: str,
    earlier: Iterable[Anchor],
    complete: bool,
) -> Sizes:
    """Where the request is not `complete`, what the total has beyond the counts is unrecorded."""
    amounts = [count.tokens for count in counts.in_order()]
    unrecorded = 0
    if total is not None and not complete and total > sum(amounts):
        unrecorded = total - sum(whole_numbers(amounts))
    elif total is not None:
        amounts = _anchored(counts, total, earlier)
    tokens = iter(whole_numbers(amounts))
    return Sizes(
        {name: next(tokens) for name in counts.opening},
        [next(tokens) for _ in counts.slots],
        {name: next(tokens) for name in counts.closing},
        [count.hidden for count in counts.slots],
        unrecorded,
        counted_by,
        split_by,
    )
