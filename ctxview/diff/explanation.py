"""Everything said about one request against another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ctxview.context.items import Item
from ctxview.diff.case import Case
from ctxview.diff.diagnosis import Diagnosis, diagnose
from ctxview.diff.harmless import Harmless, harmless_differences
from ctxview.diff.kinds import FIXES, NOTHING_TO_FIX, Kind, Named
from ctxview.diff.loss import Context, Loss, Side, loss_of
from ctxview.diff.notes import Note, notes_on


@dataclass(frozen=True)
class Diff:
    case: Case
    left: Side
    right: Side
    diagnosis: Diagnosis | None
    loss: Loss | None  # None where the file does not record the breakpoints.
    notes: list[Note]

    @property
    def finding(self) -> Named | None:
        """What is worth naming: an entry that goes unread comes before a divergence that loses nothing."""
        if self.loss and self.loss.unread:
            return self.loss.unread
        return Named(self.diagnosis.kind, self.diagnosis.summary) if self.diagnosis else None

    @property
    def cause(self) -> str | None:
        finding, divergence = self.finding, self.case.comparison.divergence
        if finding and finding.kind in (Kind.COMPACTION, Kind.LOOKBACK_EXCEEDED, Kind.NO_BREAKPOINT):
            return finding.kind.id
        return divergence.cause if divergence else None

    @property
    def fix(self) -> str | None:
        if self.loss and self.loss.unread:
            return FIXES[self.loss.unread.kind]
        if self.diagnosis is None:
            return None
        doubted = any(note.uncertain for note in self.notes)
        return NOTHING_TO_FIX if self.case.comparison.past_breakpoints and not doubted else self.diagnosis.fix

    @property
    def item(self) -> Item | None:
        """What the divergence lies in. A parameter lies in nothing."""
        divergence = self.case.comparison.divergence
        if divergence is None or divergence.parameter:
            return None
        side, edit = self.right if divergence.new else self.left, divergence.edit
        return side.breakdown.item_at(divergence.position, edit.steps, min(edit.index, len(edit.after) - 1))

    @cached_property
    def harmless(self) -> list[Harmless]:
        return harmless_differences(self.case, self.left.call, self.right.call)


def explain(case: Case, left: Side, right: Side, context: Context) -> Diff:
    divergence = case.comparison.divergence
    diagnosis = diagnose(case, divergence) if divergence else None
    complete = left.prompt.request.gap is None and right.prompt.request.gap is None
    loss = loss_of(case, left, right, diagnosis, context) if complete else None
    return Diff(case, left, right, diagnosis, loss, notes_on(case, left, right, diagnosis, loss))
