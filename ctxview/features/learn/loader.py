"""Reads lesson files. A custom lesson is played once while it loads, to report a mistake with its line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec

from ctxview.claude.api.model_table import ModelTable
from ctxview.domain.rules import COURSE, SANDBOX
from ctxview.features.learn import edits
from ctxview.features.learn.draft import text_in
from ctxview.features.learn.lessons import Goal, Lesson, Round
from ctxview.features.learn.metrics import METRIC_IN_TEXT, holds
from ctxview.features.learn.rounds import MODEL, RoundInPlay, empty_draft
from ctxview.features.learn.script import EDITS, apply_step, words_of
from ctxview.features.learn.simulation import Simulator
from ctxview.features.learn.state import BUILT_IN_VALUES, PLACEHOLDER, PlayState
from ctxview.util.errors import CtxviewError, reason_of, unknown_name_error
from ctxview.util.json import Steps
from ctxview.util.yaml import NotYaml, yaml_with_lines

# A lesson that joins the course does not reserve its id, because a team's file may already use it.
_RESERVED_IDS = (*COURSE[: COURSE.index("carry")], SANDBOX)
_AS_JSON = ("request", "block")


@cache
def built_in(id: str) -> Lesson:
    file = resources.files(__package__).joinpath("course", f"{id}.yaml")
    return _File(file.name, file.read_bytes()).lesson


def read_lessons(paths: Sequence[Path]) -> list[Lesson]:
    lessons: list[Lesson] = []
    for path in paths:
        try:
            file = _File(str(path), path.read_bytes())
        except OSError as error:
            raise CtxviewError(f"{path}: {reason_of(error)}") from error
        with file.at("id"):
            if file.lesson.id in (*_RESERVED_IDS, *(lesson.id for lesson in lessons)):
                raise CtxviewError(f"another lesson has the id {file.lesson.id}")
        file.validate()
        lessons.append(file.lesson)
    return lessons


class _File:
    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        try:
            tree, self._lines = yaml_with_lines(content, _AS_JSON)
        except CtxviewError as error:
            line = f"line {error.line}: " if isinstance(error, NotYaml) and error.line else ""
            raise CtxviewError(f"{name}: {line}not valid YAML: {error}") from error
        if not isinstance(tree, dict):
            raise CtxviewError(f"{name}: this is not a lesson file: it needs id, title, model and rounds")
        with self.at("version"):
            if tree.get("version", "1") != "1":
                raise CtxviewError("this ctxview only reads lessons of version 1; upgrade it for later ones")
        try:
            self.lesson = msgspec.convert(tree, Lesson, strict=False)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$")
            steps = [name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path)]
            field = f"{steps[-1]}: " if steps and isinstance(steps[-1], str) else ""
            with self.at(*steps, *re.findall(r"unknown field `(.*)`", problem)):
                raise CtxviewError(field + problem[:1].lower() + problem[1:].replace("`", "")) from error

    @contextmanager
    def at(self, *steps: str | int) -> Iterator[None]:
        """Prefixes any error inside the block with the file name and the line of this YAML path."""
        try:
            yield
        except CtxviewError as error:
            line = next(self._lines[steps[:n]] for n in range(len(steps), -1, -1) if steps[:n] in self._lines)
            raise CtxviewError(f"{self._name}: line {line}: {error}") from error

    def validate(self) -> None:
        with self.at("model"):
            if ModelTable()[self.lesson.model].prices is None:
                raise unknown_name_error("priced model", self.lesson.model, ModelTable().priced())
        for index, round in enumerate(self.lesson.rounds):
            path = ("rounds", index)
            self._check_blocks_and_steps(round, path)
            with self.at(*path):
                play = RoundInPlay(self.lesson, round)
            with self.at(*path, "watch"):
                if (round.watch or 1) > len(play.simulation.sent):
                    raise CtxviewError(f"there is no request {round.watch} in this round")
            self._check_texts(play, {(*path, "say"): round.say, (*path, "reveal"): round.reveal})
            if round.ask:
                self._check_texts(play, {(*path, "ask", "question"): round.ask.question})
                with self.at(*path, "ask", "figure"):
                    play.figure(round.ask.figure)
                with self.at(*path, "ask", "choices"):
                    play.right_choice(round.ask)
            if round.goal:
                self._check_goal(play, round.goal, (*path, "goal"))

    def _check_blocks_and_steps(self, round: Round, path: Steps) -> None:
        draft, values = empty_draft(self.lesson, round), [*round.values, *BUILT_IN_VALUES]
        with self.at(*path, "request"):
            if round.request.keys() & {"tools", "system", "messages"}:
                raise CtxviewError("put tools, system and messages under blocks, not under request")
        simulator = Simulator("")
        for index, spec in enumerate(round.blocks):
            with self.at(*path, "blocks", index):
                draft = edits.add(draft, piece := spec.piece())
                if spec.block:
                    simulator.play([PlayState(draft).next()])
                if missing := [name for name in PLACEHOLDER.findall(text_in(piece)) if name not in values]:
                    raise unknown_name_error("value", missing[0], values)
        with self.at(*path, "blocks"):
            if not any(piece.tier == "messages" for piece in draft.in_use):
                raise CtxviewError("a request needs at least one message")
        state = PlayState(draft, round.values)
        for field, steps in (("before", round.before), ("after", round.after)):
            sent_before = len(state.sent)
            for index, step in enumerate(steps):
                with self.at(*path, field, index):
                    state = apply_step(state, step)
        with self.at(*path, "after"):
            if len(state.sent) == sent_before:
                raise CtxviewError("the steps under after must send at least one request")

    def _check_goal(self, play: RoundInPlay, goal: Goal, path: Steps) -> None:
        hints = {(*path, "hints", index): hint for index, hint in enumerate(goal.hints)}
        self._check_texts(play, {(*path, "say"): goal.say, **hints})
        for label, condition in goal.needs.items():
            with self.at(*path, "needs", label):
                holds(condition, play.simulation, play.start)
        for index, name in enumerate(goal.may_change):
            with self.at(*path, "may_change", index):
                if name != MODEL:
                    play.draft.index_of(name)
        with self.at(*path, "needs"):
            if play.is_met:
                raise CtxviewError("the goal is already met before any edit")
        for index, step in enumerate(goal.solution):
            with self.at(*path, "solution", index):
                if (verb := words_of(step)[0]) not in EDITS:
                    raise unknown_name_error("edit", verb, list(EDITS))
                play.change(apply_step(play.state, step))
        with self.at(*path, "solution"):
            if unmet := [need.label for need in play.needs() if not need.is_met]:
                raise CtxviewError(f"the solution does not meet the goal: {unmet[0]}")
        self._check_texts(play, {(*path, "done"): goal.done})

    def _check_texts(self, play: RoundInPlay, texts: dict[Steps, str]) -> None:
        for steps, text in texts.items():
            for expression in METRIC_IN_TEXT.findall(text):
                with self.at(*steps):
                    value = play.figure(expression)
                    if value.amount is None or value.unit == "text":
                        raise CtxviewError(f"{expression} has no value to show here")
