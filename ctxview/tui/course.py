"""The list of lessons: a screen of its own for `ctxview learn`, and a tab beside a recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Footer, OptionList, Static

from ctxview.inspection import Inspection
from ctxview.learn.lessons import Lesson
from ctxview.learn.progress import Progress
from ctxview.learn.reading import built_in
from ctxview.learn.syllabus import COURSE
from ctxview.render import lesson as render
from ctxview.tui.going import ToLessons, ToSandbox
from ctxview.tui.page import Page
from ctxview.tui.request_tab import RequestTab


class _Lessons(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "start", tooltip="Start this lesson")]


class Course(Vertical):
    def __init__(self, own: Sequence[Lesson] = ()) -> None:
        super().__init__()
        self._own = own

    def compose(self) -> ComposeResult:
        self._welcome, self._list = Static(id="welcome"), _Lessons(classes="first-focus", compact=True)
        yield from (self._welcome, self._list)

    def fill(self) -> None:
        """With the cursor on the first lesson that is not done."""
        self._lessons, progress = [*self._own, *map(built_in, COURSE)], Progress()
        self._welcome.update(render.welcome(self._lessons, progress))
        self._list.set_options(
            [*(render.course_row(each, progress) for each in self._lessons), render.SANDBOX]
        )
        undone = (index for index, lesson in enumerate(self._lessons) if not progress.is_done(lesson))
        self._list.highlighted = next(undone, len(self._lessons))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        index, own = event.option_index, len(self._own)
        following = self._lessons[index : own if index < own else None]
        self.post_message(ToLessons(following) if following else ToSandbox())


class CourseScreen(Page):
    AUTO_FOCUS = ".first-focus"

    def __init__(self, own: Sequence[Lesson] = (), first: Message | None = None) -> None:
        """`first` leads on at once to a lesson, or to the sandbox."""
        super().__init__()
        self._course, self._first = Course(own), first

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble(("ctxview learn", "bold"), "  The prompt cache, by breaking it"), id="title"
        )
        yield from (self._course, Footer())

    def on_mount(self) -> None:
        if self._first:
            self.post_message(self._first)

    def on_screen_resume(self) -> None:
        self._course.fill()


class LearnTab(RequestTab):
    def compose(self) -> ComposeResult:
        yield Course()

    def fill(self, view: Inspection) -> None:
        pass

    def take_focus(self) -> None:
        self.query_one(Course).fill()
        super().take_focus()
