"""Fits offline counts to the sizes that are known exactly.

A `KnownSize` is the true size of a prefix. It comes from the usage of this request or of an earlier one that
it extends, or from count_tokens. Between two known sizes, the blocks of hidden size absorb the difference. If
there are none, all those blocks are scaled. This way the system prompt keeps its size as a session grows.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, final

from msgspec import Struct

from ctxview.engine.tokens.counter import PromptCounts, TokenCount

EXACT_SOURCES = ("reported", "api")
NOISE = 0.05  # A reported size this close to a predicted one confirms it, as the token split is not exact.
SPLIT_ERROR = 0.25  # The counted size of a prefix may differ from the reported size by this share.
_ESTIMATE_MARGIN = 0.1


class KnownSize(NamedTuple):
    slots: int
    tokens: int  # The size of a whole request that ends after that number of slots.


@final
class Sizes(Struct, frozen=True):
    opening: dict[str, int]
    slots: list[int]
    closing: dict[str, int]
    hidden: list[bool]
    unrecorded: int
    counted_by: str  # The source of the total.
    split_by: str
    unseen: int = 0  # The tokens that a transcript's turns added beyond their recorded blocks.

    @property
    def total_is_exact(self) -> bool:
        return self.counted_by in EXACT_SOURCES

    @property
    def total(self) -> int:
        framing = sum(self.opening.values()) + sum(self.closing.values())
        return self.unrecorded + framing + sum(self.slots) + self.unseen

    def prefix(self, slots: int) -> int:
        return sum(self.opening.values()) + sum(self.slots[:slots]) if slots else 0


def near_minimum(tokens: int, minimum: int | None) -> bool:
    """Returns whether an offline count is so close to the minimum that it could be on either side."""
    return minimum is not None and abs(tokens - minimum) < _ESTIMATE_MARGIN * minimum


def whole_numbers(amounts: Iterable[float]) -> list[int]:
    """Rounds the amounts so that every running total is also correctly rounded."""
    return [after - before for before, after in pairwise(map(round, accumulate(amounts, initial=0.0)))]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    return whole_numbers(_scaled(total, weights))


def _scaled(total: float, weights: Sequence[float]) -> list[float]:
    whole = sum(weights)
    return [total * (weight / whole if whole else 1 / len(weights)) for weight in weights]


def fit_to_total(counts: Sequence[TokenCount], total: float) -> list[float]:
    shortfall, hidden = total - sum(count.tokens for count in counts), sum(count.hidden for count in counts)
    if hidden and shortfall > 0:
        return [count.tokens + count.hidden * shortfall / hidden for count in counts]
    return _scaled(total, [count.tokens for count in counts])


def _fit_to_known_sizes(counts: PromptCounts, total: int, earlier: Iterable[KnownSize]) -> list[float]:
    entries = counts.in_order()
    closing = sum(count.tokens for count in counts.closing.values())
    amounts: list[float] = []
    reached = 0.0
    for known in sorted(earlier):
        end, tokens = len(counts.opening) + known.slots, known.tokens - closing
        if len(amounts) < end and known.slots < len(counts.slots) and reached < tokens < total - closing:
            amounts += fit_to_total(entries[len(amounts) : end], tokens - reached)
            reached = tokens
    return amounts + fit_to_total(entries[len(amounts) :], total - reached)


def fit_sizes(
    counts: PromptCounts,
    split_by: str,
    total: int | None,
    counted_by: str,
    earlier: Iterable[KnownSize],
    complete: bool,
) -> Sizes:
    """Fits the counts to `total`. If the request is not `complete`, any extra tokens count as unrecorded."""
    amounts = [count.tokens for count in counts.in_order()]
    unrecorded = 0
    if total is not None and not complete and total > sum(amounts):
        unrecorded = total - sum(whole_numbers(amounts))
    elif total is not None:
        amounts = _fit_to_known_sizes(counts, total, earlier)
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


def is_below_expected(read: int, expected: int, exact: bool) -> bool:
    """Returns whether `read` is below `expected` by more than the counting error."""
    # Even exact reports of one entry differ by a few tokens of framing.
    return expected - read > max(100, expected * (0.01 if exact else SPLIT_ERROR))
