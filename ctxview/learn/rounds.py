"""One round of a lesson in play: the right answer to its question, and whether its goal is met."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from ctxview.learn import edits
from ctxview.learn.draft import Draft
from ctxview.learn.figures import Value, figure, holds, number_in
from ctxview.learn.lessons import Ask, Lesson, Round
from ctxview.learn.outcome import Bench, Outcome
from ctxview.learn.scene import PLACEHOLDER, Scene
from ctxview.learn.script import take
from ctxview.learn.table import Table
from ctxview.learn.texts import text_in
from ctxview.model.errors import CtxviewError
from ctxview.model.models import table_id

MODEL = "model"  # In `may_change`, beside the names of blocks.
_LEAST_KEPT = 0.8  # Of a block's text. Deleting a prompt makes it cheap, but is no fix.


class Need(NamedTuple):
    label: str
    is_met: bool
    value: Value | None = None


def empty_draft(lesson: Lesson, round: Round) -> Draft:
    return Draft({"model": lesson.model, "max_tokens": 1024, **round.request}, ())


class RoundInPlay(Table):
    """After each edit, the round's `after` steps are played again from the edited draft."""

    def __init__(self, lesson: Lesson, round: Round) -> None:
        self.round = round
        draft = reduce(edits.add, (prop.piece() for prop in round.blocks), empty_draft(lesson, round))
        super().__init__(reduce(take, round.before, Scene(draft, round.values)), Bench(lesson.title))
        self.start = self.outcome

    def _play(self, scene: Scene) -> Outcome:
        return self.bench.play(reduce(take, self.round.after, scene).sent)

    def figure(self, written: str) -> Value:
        return figure(written, self.outcome, self.start)

    def right_choice(self, ask: Ask) -> int:
        amount, choices = figure(ask.figure, self.start, self.start).amount, list(ask.choices.values())
        if amount is None:
            raise CtxviewError(f"{ask.figure} has no value in this round")
        if isinstance(amount, str):
            if choices.count(amount) != 1:
                raise CtxviewError(f"exactly one choice must be {amount[:60]}, the value of {ask.figure}")
            return choices.index(amount)
        distances = [abs(number_in(choice) - amount) for choice in choices]
        if distances.count(min(distances)) > 1:
            raise CtxviewError(f"two choices are equally near {amount:g}, the value of {ask.figure}")
        return distances.index(min(distances))

    def needs(self) -> list[Need]:
        """Those of the goal, and then each rule of fair play that is broken."""
        conditions = self.round.goal.needs if self.round.goal else {}
        asked = [Need(label, *holds(each, self.outcome, self.start)) for label, each in conditions.items()]
        return asked + [Need(label, False) for label in self._fouls()]

    @property
    def is_met(self) -> bool:
        return all(need.is_met for need in self.needs())

    def _fouls(self) -> Iterator[str]:
        free, first = self.round.goal.may_change if self.round.goal else (), self._first.draft
        if any(turn.refused for turn in self.outcome.analysis.replay):
            yield "The API must accept every request"
        if MODEL not in free and table_id(self.draft.model) != table_id(first.model):
            yield f"Stay on {first.model}"
        texts = {piece.name: text_in(piece) for piece in self.draft.in_use}
        values = {name for text in texts.values() for name in PLACEHOLDER.findall(text)}
        for piece in (each for each in first.in_use if each.name not in free):
            lost = [name for name in PLACEHOLDER.findall(text_in(piece)) if name not in values]
            if piece.name not in texts or len(texts[piece.name]) < _LEAST_KEPT * len(text_in(piece)):
                yield f"Claude still needs all of {piece.name}"
            elif lost:
                yield f"Claude still needs {{{{{lost[0]}}}}}"
