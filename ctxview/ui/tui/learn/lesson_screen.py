"""Plays lessons one round at a time. The user predicts a result, sees the answer, and reaches a goal."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from ctxview.features.learn.lessons import Lesson, Round
from ctxview.features.learn.metrics import metric
from ctxview.features.learn.progress import Progress
from ctxview.features.learn.rounds import RoundInPlay
from ctxview.features.learn.sandbox import Sandbox
from ctxview.features.learn.script import words_of
from ctxview.output.text import learn_lesson as render
from ctxview.output.text.layout import visible
from ctxview.output.text.palette import GOOD, WARN
from ctxview.ui.tui.learn.editor_screen import EDITING, VIEWING, EditorScreen, KeyBar, actions_of
from ctxview.ui.tui.learn.editor_view import EditorState, EditorView
from ctxview.ui.tui.learn.sandbox_screen import SandboxScreen
from ctxview.ui.tui.widgets.text_view import SelectableText
from ctxview.util.errors import CtxviewError

Phase = Literal["ask", "reveal", "goal"]
# The keys that make each step of a solution.
_KEYS_OF_STEP = {
    "type": "i",
    "mark": "b",
    "unmark": "b",
    "leave_out": "x",
    "put_back": "x",
    "defer": "d",
    "undefer": "d",
    "up": "<>",
    "down": "<>",
    "sort": "o",
    "shuffle": "O",
    "model": "m",
    "tool_choice": "c",
    "ttl": "T",
    "automatic": "A",
    "keep_alive": "k",
}
_EDITS_OF_EVERY_TASK = ("undo", "menu")


class Answers(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "answer", key_display="Enter")]


class LessonScreen(EditorScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "continue", "continue", tooltip="Continue the lesson", key_display="Enter"),
        *EDITING,
        Binding("h", "hint", "hint", tooltip="Show a hint; press again for the next one"),
        *VIEWING,
        Binding(
            "n", "next_miss", "next miss", show=False, tooltip="Show the next request that misses the cache"
        ),
        Binding("e", "sandbox", "sandbox", show=False, tooltip="Open this request in the sandbox"),
    ]
    editor: RoundInPlay
    _is_met = False

    def __init__(self, lessons: list[Lesson], progress: Progress) -> None:
        super().__init__()
        self._lessons, self._progress = list(lessons), progress
        self._start_next_lesson()

    def _start_next_lesson(self) -> None:
        """Starts at the first unfinished round, or at the first round if the lesson is already done."""
        self.lesson = self._lessons.pop(0)
        self._start_round(self._progress.rounds_done(self.lesson) % len(self.lesson.rounds))

    def _start_round(self, number: int) -> None:
        self.number, self.editor = number, RoundInPlay(self.lesson, self.lesson.rounds[number])
        self.phase: Phase = "ask" if self.round.ask else "goal"
        self.watched = (self.round.watch or len(self.editor.simulation.sent)) - 1
        self._hints = self._answer = 0

    @property
    def round(self) -> Round:
        return self.editor.round

    def compose(self) -> ComposeResult:
        self._title, self._story, self.view = Static(id="title"), SelectableText(), EditorView()
        self._question, self._answers = Static(id="question"), Answers(compact=True)
        self._question.border_title = "Your prediction: choose with ↑ ↓, then press Enter"
        self._page = VerticalScroll(self._story, id="story")
        yield from (self._title, self._page, self.view, self._question, self._answers)
        yield KeyBar(self._is_in_footer)

    def _is_in_footer(self, binding: Binding) -> bool:
        """The footer has no room for every edit, so it shows the keys that this task needs."""
        if binding.description and self.app.get_key_display(binding) in self._keys_of_task():
            return True
        is_edit = binding in EDITING and binding.action not in _EDITS_OF_EVERY_TASK
        return binding.show and not is_edit

    def _keys_of_task(self) -> set[str]:
        round, goal = self.round, self.round.goal
        if self.phase != "goal" or not goal:
            return render.keys_in(round.say if self.phase == "ask" else round.reveal)
        texts = (round.say, goal.say, *goal.hints, goal.done if self._is_met else "")
        named = {key for text in texts for key in render.keys_in(text)}
        return named | {key for step in goal.solution for key in _KEYS_OF_STEP.get(words_of(step)[0], "")}

    def on_mount(self) -> None:
        self._enter(self.phase)

    def _enter(self, phase: Phase) -> None:
        self.app.clear_notifications()  # They are about the step that has ended.
        self.phase, ask = phase, self.round.ask
        self._question.display = self._answers.display = phase == "ask"
        if ask and phase == "ask":
            self._question.update(self._words(ask.question))
            self._answers.set_options([Text(f" {visible(choice)}") for choice in ask.choices])
            self._answers.highlighted = None  # An extra Enter must not choose an answer.
        (self._answers if phase == "ask" else self.view.blocks).focus()
        self._title.update(render.heading(self.lesson, self.number))
        self._page.scroll_home(animate=False)
        self.redraw()
        if phase == "reveal" and not self.round.goal:
            self._save_progress()

    def shown_state(self) -> EditorState:
        self._is_met = self.phase == "goal" and self.editor.is_met
        self._story.update(Group(*self._lines()))
        simulation, is_asking = self.editor.simulation, self.phase == "ask"
        self._watched_without_pings = sum(not each.is_ping for each in simulation.sent[: self.watched])
        draft, sent = self.editor.draft, len(simulation.sent)
        heading = f"Request {self.watched + 1} of {sent}"
        if pings := sum(each.is_ping for each in simulation.sent):
            heading += f" (including {pings} for keep-alive)"
        shows_result = not is_asking or self.round.unlabelled
        state = EditorState(draft, simulation, self.watched, heading, sent, shows_result, not is_asking)
        # On a small screen, the choices of a question or a hint need the row of the column titles.
        is_crowded = is_asking or (self._hints > 0 and not self._is_met)
        return state._replace(shows_titles=self.has_class("tall") or not is_crowded)

    def changed(self) -> None:
        """Redraws the same request as before, even if the edit added or removed keep-alive requests."""
        indexes = [index for index, each in enumerate(self.editor.simulation.sent) if not each.is_ping]
        self.watched = indexes[min(self._watched_without_pings, len(indexes) - 1)]
        self.redraw()
        if self._is_met:
            self._save_progress()

    def _save_progress(self) -> None:
        if self._progress.rounds_done(self.lesson) <= self.number:
            try:
                self._progress.note(self.lesson, self.number + 1)
            except CtxviewError as error:
                self.notify(visible(str(error)), severity="warning", markup=False)

    def _words(self, text: str) -> Text:
        """Formats a text, using the figures from before any edit."""
        return render.words(text, partial(metric, simulation=self.editor.start, start=self.editor.start))

    def _lines(self) -> Iterator[Text]:
        ask, goal = self.round.ask, self.round.goal
        if self.phase == "ask" or (not ask and self.round.say and not self._is_met):
            yield self._words(self.round.say)
        if self.phase == "reveal" and ask:
            yield render.verdict(list(ask.choices), self._answer, self.editor.right_choice(ask))
            yield self._words(self.round.reveal)
        if self.phase == "goal" and goal:
            if self._is_met:
                yield Text.assemble(("Done. ", f"bold {GOOD}"), render.words(goal.done, self.editor.figure))
            else:
                yield self._words(goal.say)
            yield from render.goal_lines(self.editor.needs())
            if self._hints and not self._is_met:
                label = f"Hint {self._hints} of {len(goal.hints)}: "
                yield Text.assemble((label, f"bold {WARN}"), self._words(goal.hints[self._hints - 1]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "continue":
            allowed = self.phase == "reveal" or self._is_met
        elif action == "hint":
            has_hints = bool(self.round.goal and self.round.goal.hints)
            allowed = self.phase == "goal" and not self._is_met and has_hints
        elif action in actions_of(EDITING):
            allowed = self.phase == "goal"
        else:  # Other views would reveal the answer.
            allowed = action in ("back", "help") or self.phase != "ask" or self.round.unlabelled
        return allowed and super().check_action(action, parameters)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._answer = event.option_index
        self._enter("reveal")

    def action_continue(self) -> None:
        if self.phase == "reveal" and self.round.goal:
            self._enter("goal")
            return
        if self.number + 1 < len(self.lesson.rounds):
            self._start_round(self.number + 1)
        elif self._lessons:
            self._start_next_lesson()
        else:
            self.dismiss()
            return
        self.view.blocks.cursor = 0
        self._enter(self.phase)

    def action_hint(self) -> None:
        if self.round.goal:
            self._hints = self._hints % len(self.round.goal.hints) + 1
            self.redraw()

    def action_next_miss(self) -> None:
        index = self.editor.simulation.analysis.next_miss(self.watched)
        if index is None:
            self.notify("No request misses the cache.")
        else:
            self.action_watch(index - self.watched)

    def action_sandbox(self) -> None:
        sandbox = Sandbox(self.editor.state, self.editor.simulator)
        self.app.push_screen(SandboxScreen(sandbox, f"from the lesson: {self.lesson.title}"))
