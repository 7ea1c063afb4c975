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
    def __init__(self, custom: Sequence[Lesson] = (), opened: Lesson | None = None) -> None:
        super().__init__()
        self._custom, self._opened = custom, opened

    def compose(self) -> ComposeResult:
        self._welcome, self._list = Static(id="welcome"), _Lessons(classes="first-focus", compact=True)
        yield from (self._welcome, self._list)

    def fill(self) -> None:
        """Lists the lessons. The cursor goes to the last opened lesson, or to the next unfinished one."""
        self._lessons, progress = [*self._custom, *map(built_in, COURSE)], Progress()
        self._welcome.update(render.welcome(self._lessons, progress))
        rows = [render.course_row(each, progress) for each in self._lessons]
        self._list.set_options([*rows, render.SANDBOX])
        unfinished = [index for index, lesson in enumerate(self._lessons) if not progress.is_done(lesson)]
        start = self._lessons.index(self._opened) if self._opened in self._lessons else 0
        later = [index for index in unfinished if index >= start]
        self._list.highlighted = (later or unfinished or [len(self._lessons)])[0]

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        index, custom_count = event.option_index, len(self._custom)
        following = self._lessons[index : custom_count if index < custom_count else None]
        self._opened = following[0] if following else self._opened
        self.post_message(OpenLessons(following) if following else OpenSandbox())


class CourseScreen(BaseScreen):
    AUTO_FOCUS = ".first-focus"

    def __init__(self, custom: Sequence[Lesson] = (), first: Message | None = None) -> None:
        """`first` is a message that opens a lesson or the sandbox immediately."""
        super().__init__()
        opened = first.lessons[0] if isinstance(first, OpenLessons) else None
        self._course, self._first = Course(custom, opened), first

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
