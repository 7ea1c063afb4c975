"""The list of lessons. It is a full screen for `ctxview learn`, and a tab on the recording screen."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Footer, OptionList, Static

from ctxview.domain.rules import COURSE
from ctxview.engine.context.inspection import Inspection
from ctxview.features.learn.lessons import Lesson
from ctxview.features.learn.loader import built_in
from ctxview.features.learn.progress import Progress
from ctxview.output.text import learn_lesson as render
from ctxview.ui.tui.messages import OpenLessons, OpenSandbox
from ctxview.ui.tui.screens.base import BaseScreen
from ctxview.ui.tui.tabs.base import RequestTab


class _Lessons(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "start", tooltip="Start this lesson")]


class Course(Vertical):
    def __init__(self, custom: Sequence[Lesson] = ()) -> None:
        super().__init__()
        self._custom = custom

    def compose(self) -> ComposeResult:
        self._welcome, self._list = Static(id="welcome"), _Lessons(classes="first-focus", compact=True)
        yield from (self._welcome, self._list)

    def fill(self) -> None:
        """Lists the lessons, and puts the cursor on the first one that is not done."""
        self._lessons, progress = [*self._custom, *map(built_in, COURSE)], Progress()
        self._welcome.update(render.welcome(self._lessons, progress))
        rows = [render.course_row(each, progress) for each in self._lessons]
        self._list.set_options([*rows, render.SANDBOX])
        unfinished = (index for index, lesson in enumerate(self._lessons) if not progress.is_done(lesson))
        self._list.highlighted = next(unfinished, len(self._lessons))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        index, custom_count = event.option_index, len(self._custom)
        following = self._lessons[index : custom_count if index < custom_count else None]
        self.post_message(OpenLessons(following) if following else OpenSandbox())


class CourseScreen(BaseScreen):
    AUTO_FOCUS = ".first-focus"

    def __init__(self, custom: Sequence[Lesson] = (), first: Message | None = None) -> None:
        """`first` is a message that opens a lesson or the sandbox immediately."""
        super().__init__()
        self._course, self._first = Course(custom), first

    def compose(self) -> ComposeResult:
        title = Text.assemble(("ctxview learn", "bold"), "  Learn how the prompt cache works by breaking it")
        yield from (Static(title, id="title"), self._course, Footer())

    def on_mount(self) -> None:
        if self._first:
            self.post_message(self._first)

    def on_screen_resume(self) -> None:
        self._course.fill()


class LearnTab(RequestTab):
    def compose(self) -> ComposeResult:
        yield Course()

    def fill(self, inspection: Inspection) -> None:
        pass

    def take_focus(self) -> None:
        self.query_one(Course).fill()
        super().take_focus()
