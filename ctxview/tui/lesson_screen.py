"""Plays lessons, a round at a time: predict, see the answer, reach the goal."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from ctxview.learn.figures import figure
from ctxview.learn.lessons import Lesson, Round
from ctxview.learn.progress import Progress
from ctxview.learn.rounds import RoundInPlay
from ctxview.learn.sandbox import Sandbox
from ctxview.model.errors import CtxviewError
from ctxview.render import lesson as render
from ctxview.render.palette import GOOD, WARN
from ctxview.render.text import visible
from ctxview.tui.bench_screen import EDITING, LOOKING, BenchScreen, actions_of
from ctxview.tui.bench_view import BenchView, Sight
from ctxview.tui.key_bar import KeyBar
from ctxview.tui.sandbox_screen import SandboxScreen
from ctxview.tui.selecting import Prose

Phase = Literal["ask", "reveal", "goal"]


class Answers(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "answer", key_display="Enter")]


class LessonScreen(BenchScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go_on", "go on", tooltip="Go on", key_display="Enter"),
        *EDITING,
        Binding("h", "hint", "hint", tooltip="A hint, and then the next"),
        *LOOKING,
        Binding("n", "next_miss", show=False, tooltip="Watch the next request that misses"),
        Binding("e", "sandbox", show=False, tooltip="Play on with this request in the sandbox"),
    ]
    table: RoundInPlay
    _is_met = False

    def __init__(self, lessons: list[Lesson], progress: Progress) -> None:
        super().__init__()
        self._lessons, self._progress = list(lessons), progress
        self._take_up()

    def _take_up(self) -> None:
        """Where it was left, or from its start if it is done."""
        self.lesson = self._lessons.pop(0)
        self._begin(self._progress.rounds_done(self.lesson) % len(self.lesson.rounds))

    def _begin(self, number: int) -> None:
        self.number, self.table = number, RoundInPlay(self.lesson, self.lesson.rounds[number])
        self.phase: Phase = "ask" if self.round.ask else "goal"
        self.watched = (self.round.watch or len(self.table.outcome.sent)) - 1
        self._hints = self._answer = 0

    @property
    def round(self) -> Round:
        return self.table.round

    def compose(self) -> ComposeResult:
        self._title, self._story, self.bench = Static(id="title"), Prose(), BenchView()
        self._question, self._answers = Static(id="question"), Answers(compact=True)
        self._question.border_title = "Predict: choose with ↑ ↓, then Enter"
        self._page = VerticalScroll(self._story, id="story")
        yield from (self._title, self._page, self.bench, self._question, self._answers, KeyBar())

    def on_mount(self) -> None:
        self._enter(self.phase)

    def _enter(self, phase: Phase) -> None:
        self.phase, ask = phase, self.round.ask
        self._question.display = self._answers.display = phase == "ask"
        if ask and phase == "ask":
            self._question.update(self._words(ask.question))
            self._answers.set_options([Text(f" {visible(choice)}") for choice in ask.choices])
            self._answers.highlighted = None  # So that one Enter too many gives no answer.
        (self._answers if phase == "ask" else self.bench.blocks).focus()
        self._title.update(render.heading(self.lesson, self.number))
        self._page.scroll_home(animate=False)
        self.redraw()
        if phase == "reveal" and not self.round.goal:
            self._note_progress()

    def sight(self) -> Sight:
        self._is_met = self.phase == "goal" and self.table.is_met
        self._story.update(Group(*self._lines()))
        outcome, is_asking = self.table.outcome, self.phase == "ask"
        self._watched_own = sum(not each.is_ping for each in outcome.sent[: self.watched])
        heading = f"Request {self.watched + 1} of {len(outcome.sent)}"
        is_told = not is_asking or self.round.unlabelled
        return Sight(
            self.table.draft, outcome, self.watched, heading, len(outcome.sent), is_told, not is_asking
        )

    def changed(self) -> None:
        """Keep-alives come and go between the requests, and the same one stays watched."""
        own = [index for index, each in enumerate(self.table.outcome.sent) if not each.is_ping]
        self.watched = own[min(self._watched_own, len(own) - 1)]
        self.redraw()
        if self._is_met:
            self._note_progress()

    def _note_progress(self) -> None:
        if self._progress.rounds_done(self.lesson) <= self.number:
            try:
                self._progress.note(self.lesson, self.number + 1)
            except CtxviewError as error:
                self.notify(visible(str(error)), severity="warning", markup=False)

    def _words(self, text: str) -> Text:
        """With the figures as they were before any edit."""
        return render.words(text, partial(figure, outcome=self.table.start, start=self.table.start))

    def _lines(self) -> Iterator[Text]:
        ask, goal = self.round.ask, self.round.goal
        if self.phase == "ask" or (not ask and self.round.say and not self._is_met):
            yield self._words(self.round.say)
        if self.phase == "reveal" and ask:
            yield render.verdict(list(ask.choices), self._answer, self.table.right_choice(ask))
            yield self._words(self.round.reveal)
        if self.phase == "goal" and goal:
            if self._is_met:
                yield Text.assemble(("Done. ", f"bold {GOOD}"), render.words(goal.done, self.table.figure))
            else:
                yield self._words(goal.say)
            yield from render.needs(self.table.needs())
            if self._hints and not self._is_met:
                label = f"Hint {self._hints} of {len(goal.hints)}: "
                yield Text.assemble((label, f"bold {WARN}"), self._words(goal.hints[self._hints - 1]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "go_on":
            is_open = self.phase == "reveal" or self._is_met
        elif action == "hint":
            is_open = (
                self.phase == "goal" and not self._is_met and bool(self.round.goal and self.round.goal.hints)
            )
        elif action in actions_of(EDITING):
            is_open = self.phase == "goal"
        else:  # Looking would give the answer away.
            is_open = action in ("back", "help") or self.phase != "ask" or self.round.unlabelled
        return is_open and super().check_action(action, parameters)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._answer = event.option_index
        self._enter("reveal")

    def action_go_on(self) -> None:
        if self.phase == "reveal" and self.round.goal:
            self._enter("goal")
            return
        if self.number + 1 < len(self.lesson.rounds):
            self._begin(self.number + 1)
        elif self._lessons:
            self._take_up()
        else:
            self.dismiss()
            return
        self.bench.blocks.cursor = 0
        self._enter(self.phase)

    def action_hint(self) -> None:
        if self.round.goal:
            self._hints = self._hints % len(self.round.goal.hints) + 1
            self.redraw()

    def action_next_miss(self) -> None:
        index = self.table.outcome.analysis.next_miss(self.watched)
        if index is None:
            self.notify("No request misses the cache.")
        else:
            self.action_watch(index - self.watched)

    def action_sandbox(self) -> None:
        sandbox = Sandbox(self.table.scene, self.table.bench)
        self.app.push_screen(SandboxScreen(sandbox, f"from the lesson {self.lesson.title}"))
