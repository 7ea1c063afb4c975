"""Messages that ask the app to change screens, so that the screens need not import each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis, CallView
    from ctxview.features.learn.lessons import Lesson
    from ctxview.output.text.jump_target import JumpTarget


@dataclass
class Failed(Message):
    """Reports an error. The app returns to the session list if it started there, and otherwise exits."""

    error: CtxviewError


@dataclass
class Jump(Message):
    """Asks the recording's screen to show a place in a request."""

    target: JumpTarget


@dataclass
class OpenRecording(Message):
    analysis: Analysis
    index: int
    tab: str


class OpenCourse(Message):
    pass


@dataclass
class OpenLessons(Message):
    lessons: list[Lesson]  # They are played in this order.


@dataclass
class OpenSandbox(Message):
    request: CallView | None = None  # A recorded request to edit instead of the built-in example.
