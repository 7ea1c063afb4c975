"""Reads lesson files. A team's own is played once as it is read, so that a mistake is told with its line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec

from ctxview.formats.yaml_text import NotYaml, yaml_with_lines
from ctxview.learn import edits
from ctxview.learn.figures import IN_TEXT, holds
from ctxview.learn.lessons import Goal, Lesson, Round
from ctxview.learn.outcome import Bench
from ctxview.learn.rounds import MODEL, RoundInPlay, empty_draft
from ctxview.learn.scene import BUILT_IN_VALUES, PLACEHOLDER, Scene
from ctxview.learn.script import EDITS, take, words_of
from ctxview.learn.syllabus import COURSE, SANDBOX
from ctxview.learn.texts import text_in
from ctxview.model.errors import CtxviewError, reason_of, unknown
from ctxview.model.models import ModelTable
from ctxview.model.values import Steps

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
            if file.lesson.id in (*COURSE, SANDBOX, *(lesson.id for lesson in lessons)):
                raise CtxviewError(f"another lesson has the id {file.lesson.id}")
        file.rehearse()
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
            raise CtxviewError(f"{name}: it is no lesson, which has an id, a title, a model and rounds")
        with self.at("version"):
            if tree.get("version", "1") != "1":
                raise CtxviewError("this ctxview reads lessons of version 1; a later one may need an upgrade")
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
        try:
            yield
        except CtxviewError as error:
            line = next(self._lines[steps[:n]] for n in range(len(steps), -1, -1) if steps[:n] in self._lines)
            raise CtxviewError(f"{self._name}: line {line}: {error}") from error

    def rehearse(self) -> None:
        with self.at("model"):
            if ModelTable()[self.lesson.model].prices is None:
                raise unknown("priced model", self.lesson.model, ModelTable().priced())
        for index, round in enumerate(self.lesson.rounds):
            place = ("rounds", index)
            self._check_scene(round, place)
            with self.at(*place):
                play = RoundInPlay(self.lesson, round)
            with self.at(*place, "watch"):
                if (round.watch or 1) > len(play.outcome.sent):
                    raise CtxviewError(f"there is no request {round.watch} in this round")
            self._check_texts(play, {(*place, "say"): round.say, (*place, "reveal"): round.reveal})
            if round.ask:
                self._check_texts(play, {(*place, "ask", "question"): round.ask.question})
                with self.at(*place, "ask", "figure"):
                    play.figure(round.ask.figure)
                with self.at(*place, "ask", "choices"):
                    play.right_choice(round.ask)
            if round.goal:
                self._check_goal(play, round.goal, (*place, "goal"))

    def _check_scene(self, round: Round, place: Steps) -> None:
        draft, values = empty_draft(self.lesson, round), [*round.values, *BUILT_IN_VALUES]
        with self.at(*place, "request"):
            if round.request.keys() & {"tools", "system", "messages"}:
                raise CtxviewError("the tools, the system prompt and the messages go under blocks")
        bench = Bench("")
        for index, prop in enumerate(round.blocks):
            with self.at(*place, "blocks", index):
                draft = edits.add(draft, piece := prop.piece())
                if prop.block:
                    bench.play([Scene(draft).next()])
                if missing := [name for name in PLACEHOLDER.findall(text_in(piece)) if name not in values]:
                    raise unknown("value", missing[0], values)
        with self.at(*place, "blocks"):
            if not any(piece.tier == "messages" for piece in draft.in_use):
                raise CtxviewError("a request needs at least one message")
        scene = Scene(draft, round.values)
        for field, steps in (("before", round.before), ("after", round.after)):
            already = len(scene.sent)
            for index, step in enumerate(steps):
                with self.at(*place, field, index):
                    scene = take(scene, step)
        with self.at(*place, "after"):
            if len(scene.sent) == already:
                raise CtxviewError("after sends no request")

    def _check_goal(self, play: RoundInPlay, goal: Goal, place: Steps) -> None:
        hints = {(*place, "hints", index): hint for index, hint in enumerate(goal.hints)}
        self._check_texts(play, {(*place, "say"): goal.say, **hints})
        for label, condition in goal.needs.items():
            with self.at(*place, "needs", label):
                holds(condition, play.outcome, play.start)
        for index, name in enumerate(goal.may_change):
            with self.at(*place, "may_change", index):
                if name != MODEL:
                    play.draft.index_of(name)
        with self.at(*place, "needs"):
            if play.is_met:
                raise CtxviewError("the goal is met before any edit")
        for index, step in enumerate(goal.solution):
            with self.at(*place, "solution", index):
                if (verb := words_of(step)[0]) not in EDITS:
                    raise unknown("edit", verb, list(EDITS))
                play.change(take(play.scene, step))
        with self.at(*place, "solution"):
            if unmet := [need.label for need in play.needs() if not need.is_met]:
                raise CtxviewError(f"the solution does not meet the goal: {unmet[0]}")
        self._check_texts(play, {(*place, "done"): goal.done})

    def _check_texts(self, play: RoundInPlay, texts: dict[Steps, str]) -> None:
        for steps, text in texts.items():
            for written in IN_TEXT.findall(text):
                with self.at(*steps):
                    value = play.figure(written)
                    if value.amount is None or value.unit == "text":
                        raise CtxviewError(f"{written} has no value to show here")
