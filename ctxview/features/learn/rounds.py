"""Plays one round of a lesson: finds the right answer to its question, and checks its goal."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from ctxview.claude.api.model_table import table_id
from ctxview.features.learn import edits
from ctxview.features.learn.draft import Draft, text_in
from ctxview.features.learn.lessons import Ask, Lesson, Round
from ctxview.features.learn.metrics import Metric, holds, metric, number_in
from ctxview.features.learn.sandbox import UndoableState
from ctxview.features.learn.script import apply_step
from ctxview.features.learn.simulation import Simulation, Simulator
from ctxview.features.learn.state import PLACEHOLDER, PlayState
from ctxview.util.errors import CtxviewError

MODEL = "model"  # `may_change` accepts this word as well as block names.
_MIN_KEPT = 0.8  # The share of a block's text that must stay. Deleting text saves money but is not a fix.


class GoalCondition(NamedTuple):
    label: str
    is_met: bool
    value: Metric | None = None


def empty_draft(lesson: Lesson, round: Round) -> Draft:
    return Draft({"model": lesson.model, "max_tokens": 1024, **round.request}, ())


class RoundInPlay(UndoableState):
    """A round that is being played. After each edit, its `after` steps run again on the edited draft."""

    def __init__(self, lesson: Lesson, round: Round) -> None:
        self.round = round
        draft = reduce(edits.add, (spec.piece() for spec in round.blocks), empty_draft(lesson, round))
        state = reduce(apply_step, round.before, PlayState(draft, round.values))
        super().__init__(state, Simulator(lesson.title))
        self.start = self.simulation

    def _play(self, state: PlayState) -> Simulation:
        return self.simulator.play(reduce(apply_step, self.round.after, state).sent)

    def figure(self, expression: str) -> Metric:
        return metric(expression, self.simulation, self.start)

    def right_choice(self, ask: Ask) -> int:
        amount, choices = metric(ask.figure, self.start, self.start).amount, list(ask.choices.values())
        if amount is None:
            raise CtxviewError(f"{ask.figure} has no value in this round")
        if isinstance(amount, str):
            if choices.count(amount) != 1:
                raise CtxviewError(f"exactly one choice must be {amount[:60]}, the value of {ask.figure}")
            return choices.index(amount)
        distances = [abs(number_in(choice) - amount) for choice in choices]
        if distances.count(min(distances)) > 1:
            raise CtxviewError(f"two choices are equally close to {amount:g}, the value of {ask.figure}")
        return distances.index(min(distances))

    def needs(self) -> list[GoalCondition]:
        """Returns the goal's conditions, followed by each general rule that the user's edits break."""
        conditions = self.round.goal.needs if self.round.goal else {}
        results = [
            GoalCondition(label, *holds(each, self.simulation, self.start))
            for label, each in conditions.items()
        ]
        return results + [GoalCondition(label, False) for label in self._broken_rules()]

    @property
    def is_met(self) -> bool:
        return all(need.is_met for need in self.needs())

    def _broken_rules(self) -> Iterator[str]:
        exempt, first = self.round.goal.may_change if self.round.goal else (), self._first.draft
        if any(result.refused for result in self.simulation.analysis.replay):
            yield "The API must accept every request"
        if MODEL not in exempt and table_id(self.draft.model) != table_id(first.model):
            yield f"The model must stay {first.model}"
        texts = {piece.name: text_in(piece) for piece in self.draft.in_use}
        values = {name for text in texts.values() for name in PLACEHOLDER.findall(text)}
        for piece in (each for each in first.in_use if each.name not in exempt):
            lost = [name for name in PLACEHOLDER.findall(text_in(piece)) if name not in values]
            if piece.name not in texts or len(texts[piece.name]) < _MIN_KEPT * len(text_in(piece)):
                yield f"Claude still needs all of the block {piece.name}"
            elif lost:
                yield f"Claude still needs {{{{{lost[0]}}}}}"
