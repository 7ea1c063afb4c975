"""Asks the app for another screen. The screens lead to each other, and this way none imports the next."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from ctxview.model.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.analysis import Analysis
    from ctxview.learn.lessons import Lesson


@dataclass
class Failed(Message):
    """The app ends, and the command tells why."""

    error: CtxviewError


@dataclass
class ToInspector(Message):
    analysis: Analysis
    index: int
    tab: str


class ToCourse(Message):
    pass


@dataclass
class ToLessons(Message):
    lessons: list[Lesson]  # The first is opened, and each leads on to the next.


@dataclass
class ToSandbox(Message):
    request: tuple[Analysis, int] | None = None  # To play with, instead of a made-up one.
