"""How much of the later request is still read from the cache, and how much the divergence loses.

Only whole entries can be read, so what is kept goes back to a breakpoint, not to the byte. What is lost is
the text after it that the earlier request had cached. New text would have been paid for anyway.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ctxview.cache.cost import miss_cost
from ctxview.cache.lookback import within_reach
from ctxview.context.breakdown import Breakdown
from ctxview.diff.diagnosis import Case, Diagnosis
from ctxview.diff.kinds import Kind
from ctxview.model.calls import Call
from ctxview.model.prompt import Breakpoint, Prompt
from ctxview.tokens.sizes import Sizes

_NOISE = 0.05  # A report this near the prediction confirms it: the split of the tokens is not exact.
_MODEL_DEPENDENT = ("thinking", "output_config", "output_format")


class Side(NamedTuple):
    number: int
    name: str
    call: Call
    prompt: Prompt
    sizes: Sizes
    breakdown: Breakdown

    @property
    def entries(self) -> list[Breakpoint]:
        """The breakpoints at which it cached something."""
        usage, minimum = self.call.usage, self.prompt.model.minimum or 0
        cached = (usage.cache_creation_input_tokens, usage.cache_read_input_tokens) if usage else (None, None)
        if cached == (0, 0):
            return []
        marks = self.prompt.breakpoints
        long_enough = [mark for mark in marks if self.sizes.prefix(mark.covers) >= minimum]
        return long_enough or (marks[-1:] if any(cached) else [])


class Older(NamedTuple):
    """A request further up the thread. Reading a long prefix keeps its shorter entries alive."""

    breakpoints: list[Breakpoint]
    shared_slots: int  # With the earlier request.


@dataclass(frozen=True)
class Loss:
    kept: int
    lost: int
    cost_usd: float | None
    entry: Breakpoint | None  # The one that the rules say is read.
    predicted: int  # What the rules say is kept. `kept` is the API's own figure where that was recorded.
    reported: bool

    @property
    def contradicted(self) -> bool:
        return not _near(self.kept, self.predicted)


def loss_of(
    case: Case, left: Side, right: Side, diagnosis: Diagnosis | None, older: Iterable[Older], read: int | None
) -> Loss:
    """`read` is what the API reported, if the later request really followed the earlier one."""
    entry = _deepest_entry(case, left, right, older)
    predicted = right.sizes.prefix(entry.covers) if entry else 0
    lost = _lost(case, left, right, diagnosis, entry.covers if entry else 0) if diagnosis else 0
    if predicted + lost < (right.prompt.model.minimum or 0):
        lost = 0
    kept = predicted if read is None else read
    end = predicted + lost
    # A read that falls short for another reason, such as expiry, is not this divergence's doing.
    if (lost and kept > predicted) or (
        kept < predicted and diagnosis and not diagnosis.expected and may_lose_more(case)
    ):
        held = _near(kept, end) and abs(kept - end) <= abs(kept - predicted)
        lost = 0 if held else max(end - kept, 0)
    cost = miss_cost(right.prompt, right.sizes, end - lost, lost)
    return Loss(kept, lost, cost, entry, predicted, read is not None)


def may_lose_more(case: Case) -> str | None:
    """What changed, if it is something that may also lose the entries before it."""
    divergence = case.comparison.divergence
    slot = divergence and (divergence.new or divergence.old)
    if slot and slot.tier == "tools":
        return "tools"
    return next((each.name for each in case.comparison.parameters if each.name in _MODEL_DEPENDENT), None)


def _near(one: int, other: int) -> bool:
    return abs(one - other) <= _NOISE * max(one, other)


def _deepest_entry(case: Case, left: Side, right: Side, older: Iterable[Older]) -> Breakpoint | None:
    shared, minimum = case.comparison.shared_slots, right.prompt.model.minimum or 0
    wanted = {length for length in within_reach(right.prompt) if length <= shared}
    found = [mark for mark in left.entries if mark.covers in wanted]
    deepest = max(wanted, default=0)
    ancestors = iter(older)
    while left.entries and max((mark.covers for mark in found), default=0) < deepest:
        if (ancestor := next(ancestors, None)) is None:
            break
        deepest = min(deepest, ancestor.shared_slots)
        found += [
            mark
            for mark in ancestor.breakpoints
            if mark.covers in wanted and mark.covers <= deepest and right.sizes.prefix(mark.covers) >= minimum
        ]
    return max(found, key=lambda mark: mark.covers, default=None)


def _lost(case: Case, left: Side, right: Side, diagnosis: Diagnosis, kept_slots: int) -> int:
    cached = left.entries[-1].covers if left.entries else 0
    if cached <= case.comparison.shared_slots or (
        diagnosis.expected and diagnosis.kind is not Kind.COMPACTION
    ):
        return 0
    if diagnosis.quotes:
        return max(min(left.sizes.prefix(cached), right.sizes.total) - right.sizes.prefix(kept_slots), 0)
    lost = 0.0
    for state, old, new in case.pairs:
        if old and new and state != "left" and old.position < cached and new.position >= kept_slots:
            # Of a block that grew, only as much as there was could have been read.
            lost += right.sizes.slots[new.position] * min(
                len(old.slot.block.json) / len(new.slot.block.json), 1
            )
    return round(lost) + (sum(right.sizes.opening.values()) if lost and not kept_slots else 0)
