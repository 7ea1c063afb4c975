"""How much of the later request is still read from the cache, and how much the divergence loses.

Only whole entries can be read, so what is kept goes back to a breakpoint, not to the byte. What is lost is
the text after it that the earlier request had cached. New text would have been paid for anyway.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ctxview.cache.cost import miss_cost
from ctxview.cache.lookback import LOOKBACK, within_reach
from ctxview.context.breakdown import Breakdown
from ctxview.diff.case import Case
from ctxview.diff.diagnosis import Diagnosis
from ctxview.diff.kinds import Kind, Named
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
    """Another request whose entries are still alive."""

    breakpoints: list[Breakpoint]
    shared_slots: int  # With the later request.


class Context(NamedTuple):
    """What the rest of the recording adds to two requests."""

    ancestors: Iterable[Older]  # Nearest first. Reading a long prefix keeps its shorter entries alive.
    same_setup: Older | None  # For a request that goes back to an earlier model, tool list or system prompt.
    read: int | None  # As reported, if the later request really followed the earlier one.


@dataclass(frozen=True)
class Loss:
    kept: int
    lost: int
    cost_usd: float | None
    entry: Breakpoint | None  # The one that the rules say is read.
    predicted: int  # What the rules say is kept. `kept` is the API's own figure where that was recorded.
    reported: bool
    unread: Named | None  # Set if what is lost still matches, but is not looked up.

    @property
    def contradicted(self) -> bool:
        return not _near(self.kept, self.predicted)


def loss_of(case: Case, left: Side, right: Side, diagnosis: Diagnosis | None, context: Context) -> Loss:
    entry = _deepest_entry(case, left, right, context)
    kept_slots = entry.covers if entry else 0
    predicted = right.sizes.prefix(kept_slots)
    lost, unread = _lost(case, left, right, diagnosis, kept_slots) if diagnosis else 0, None
    if not lost and not case.tie.starts_thread:
        lost, unread = _unread(case, left, right, kept_slots)
    if predicted + lost < (right.prompt.model.minimum or 0):
        lost = 0
    kept, end = predicted if context.read is None else context.read, predicted + lost
    # A read that falls short for another reason, such as expiry, is not this divergence's doing.
    to_blame = diagnosis and not diagnosis.expected and may_lose_more(case)
    if (lost and kept > predicted) or (to_blame and kept < predicted):
        held = _near(kept, end) and abs(kept - end) <= abs(kept - predicted)
        lost = 0 if held else max(end - kept, 0)
    cost = miss_cost(right.prompt, right.sizes, end - lost, lost)
    return Loss(kept, lost, cost, entry, predicted, context.read is not None, unread if lost else None)


def may_lose_more(case: Case) -> str | None:
    """What changed, if it is something that may also lose the entries before it."""
    divergence = case.comparison.divergence
    slot = divergence and (divergence.new or divergence.old)
    if slot and slot.tier == "tools":
        return "tools"
    return next((each.name for each in case.comparison.parameters if each.name in _MODEL_DEPENDENT), None)


def _near(one: int, other: int) -> bool:
    return abs(one - other) <= _NOISE * max(one, other)


def _deepest_entry(case: Case, left: Side, right: Side, context: Context) -> Breakpoint | None:
    reach, minimum = within_reach(right.prompt), right.prompt.model.minimum or 0

    def readable(older: Older) -> list[Breakpoint]:
        matching = (mark for mark in older.breakpoints if mark.covers <= older.shared_slots)
        return [m for m in matching if m.covers in reach and right.sizes.prefix(m.covers) >= minimum]

    shared = case.comparison.shared_slots
    found = [mark for mark in left.entries if mark.covers in reach and mark.covers <= shared]
    found += readable(context.same_setup) if context.same_setup else ()
    # Each ancestor costs a comparison, so stop as soon as none could do better.
    ancestors = iter(context.ancestors if left.entries else ())
    while max((m.covers for m in found), default=0) < max((n for n in reach if n <= shared), default=0):
        if (ancestor := next(ancestors, None)) is None:
            break
        shared = ancestor.shared_slots
        found += readable(ancestor)
    return max(found, key=lambda mark: mark.covers, default=None)


def _unread(case: Case, left: Side, right: Side, kept_slots: int) -> tuple[int, Named | None]:
    matching = [mark for mark in left.entries if kept_slots < mark.covers <= case.comparison.shared_slots]
    if not matching:
        return 0, None
    entry, slots, marks = matching[-1], right.prompt.slots, right.prompt.breakpoints
    if marks and marks[-1].covers >= entry.covers:
        why = Named(Kind.LOOKBACK_EXCEEDED, f"no breakpoint is within {LOOKBACK} blocks of it")
    elif marks and slots[marks[-1].covers - 1].tier == slots[entry.covers - 1].tier:
        return 0, None  # A fork sets its breakpoint a little earlier on purpose, to write nothing new.
    else:
        why = Named(Kind.NO_BREAKPOINT, f"{right.name} sets no breakpoint at or after it")
    summary = f"The entry at {entry.path} still matches, but is not read: {why.summary}"
    return right.sizes.prefix(entry.covers) - right.sizes.prefix(kept_slots), why._replace(summary=summary)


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
