"""Everything said about one request against another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ctxview.context.items import Item
from ctxview.diff.case import Case, Tie
from ctxview.diff.diagnosis import Diagnosis, diagnose
from ctxview.diff.harmless import Harmless, harmless_differences
from ctxview.diff.kinds import FIXES, NOTHING_TO_FIX, Kind, Named
from ctxview.diff.loss import Loss
from ctxview.diff.notes import Note, notes_on
from ctxview.diff.sides import Kept, Side


@dataclass(frozen=True)
class Diff:
    case: Case
    left: Side
    right: Side
    diagnosis: Diagnosis | None
    kept: Kept | None  # None where the file does not hold both in full.
    loss: Loss | None
    notes: list[Note]

    @property
    def read(self) -> int | None:
        report = self.right.call.cache_report
        return self.kept.tokens if self.kept else report.read if report else None

    @property
    def lost(self) -> int | None:
        return self.loss.tokens if self.loss else self.kept and 0

    @property
    def cost_usd(self) -> float | None:
        return self.loss.cost_usd if self.loss else self.kept and 0.0

    @property
    def other_loss(self) -> Loss | None:
        """A loss that is not the doing of a divergence."""
        return self.loss if self.loss and not self.loss.at_divergence else None

    @property
    def finding(self) -> Named | None:
        named = self._named_loss or self.diagnosis
        return Named(named.kind, named.summary) if named else None

    @property
    def cause(self) -> str | None:
        finding, divergence = self.finding, self.case.comparison.divergence
        if self._named_loss:
            return self._named_loss.cause
        if finding and finding.kind is Kind.COMPACTION:
            return finding.kind.id
        return divergence.cause if divergence else None

    @property
    def fix(self) -> str | None:
        if self._named_loss:
            return self._named_loss.fix
        if self.remedy and (self.diagnosis is None or self.diagnosis.expected):
            return self.remedy
        if self.diagnosis is None:
            return None
        doubted = any(note.uncertain for note in self.notes)
        is_harmless = self.case.comparison.past_breakpoints and not doubted and not self.loss
        return NOTHING_TO_FIX if is_harmless else self.diagnosis.fix

    @property
    def obstacle(self) -> Note | None:
        """Why two chosen requests could not have shared anything, however alike they are."""
        is_open = self.case.tie is Tie.CHOSEN and not (self.loss or self.read)
        return next((note for note in self.notes if note.not_cached and is_open), None)

    @property
    def remedy(self) -> str | None:
        """For the obstacle. A breakpoint on the last block helps only if that block comes again."""
        kind = self.obstacle and self.obstacle.not_cached
        parts = kind is Kind.NO_BREAKPOINT and self.diagnosis
        return FIXES[Kind.UNMARKED_PREFIX if parts else kind] if kind else None

    @property
    def _named_loss(self) -> Loss | None:
        """It comes before a divergence, unless that would break the prefix even if it were mended."""
        breaks = self.diagnosis and not self.diagnosis.expected and not self.case.comparison.past_breakpoints
        is_lookback = self.loss and self.loss.kind is Kind.LOOKBACK_EXCEEDED
        return None if breaks and not is_lookback else self.other_loss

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


def explain(case: Case, left: Side, right: Side, kept: Kept | None, loss: Loss | None) -> Diff:
    divergence = case.comparison.divergence
    diagnosis = diagnose(case, divergence) if divergence else None
    notes = notes_on(case, left, right, diagnosis, kept, loss)
    return Diff(case, left, right, diagnosis, kept, loss, notes)
