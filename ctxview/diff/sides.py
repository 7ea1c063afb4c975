"""One of two requests that are compared, and what the later keeps of the earlier one's cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ctxview.cache.engine import Place
from ctxview.context.breakdown import Breakdown
from ctxview.model.calls import Call
from ctxview.model.prompt import Breakpoint, Prompt
from ctxview.tokens.sizes import NOISE, Sizes


@dataclass(frozen=True)
class Side:
    index: int
    name: str
    call: Call
    prompt: Prompt
    sizes: Sizes
    breakdown: Breakdown


class Kept(NamedTuple):
    predicted: int
    to: Place
    reported: int | None
    entries: list[Breakpoint]  # Those at which the earlier request cached something.

    @property
    def tokens(self) -> int:
        return self.predicted if self.reported is None else self.reported

    @property
    def contradicted(self) -> bool:
        return abs(self.tokens - self.predicted) > NOISE * max(self.tokens, self.predicted)
