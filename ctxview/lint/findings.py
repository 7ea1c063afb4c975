"""What a rule has found."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from ctxview.analysis import Analysis
from ctxview.cache.cost import Rates, Split, priced_model, rates_for
from ctxview.rulebook import Level, Rule

View = Literal["context", "breakpoints", "diff", "timeline"]


@dataclass(frozen=True, eq=False)
class Finding:
    rule: Rule
    calls: tuple[int, ...]  # Indexes. The place and the words are those of the first.
    message: str
    fix: str
    path: str | None = None
    offset: int | None = None
    tokens: int | None = None  # At stake.
    cost_usd: float | None = None
    is_measured: bool = False  # The stake was lost in this recording. Otherwise it is what one call risks.
    level: Level = "error"  # A rule gives the most that its evidence allows, and the settings may lower it.
    view: View = "breakpoints"  # The tab that shows it best.
    likeness: Hashable = None  # Findings of a rule that agree in this are told as one.
    pair: Analysis | None = None  # Of two requests, where the difference is from one outside the recording.

    @property
    def call(self) -> int:
        return self.calls[0]


def rates_of(analysis: Analysis, index: int) -> Rates | None:
    call, size = analysis.calls[index], analysis.replay.turn(index).tokens or 0
    return rates_for(call, priced_model(call, analysis.models), size)


def over_a_hit(analysis: Analysis, index: int, paid: Split) -> float | None:
    """What so many of a call's tokens cost beyond reading them."""
    rates = rates_of(analysis, index)
    return rates and rates.over_a_hit(paid, paid.total)


def written(tokens: int, ttl: str) -> Split:
    return Split(written_1h=tokens) if ttl == "1h" else Split(written_5m=tokens)
