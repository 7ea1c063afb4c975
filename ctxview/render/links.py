"""Words that lead somewhere: to the lesson for a miss or a finding, or to what a key does."""

from __future__ import annotations

from collections.abc import Iterable

from rich.style import Style
from rich.text import Text

from ctxview.learn.syllabus import COURSE
from ctxview.render.palette import FAINT, KEY


def command(lesson: str | None) -> list[Text]:
    return [Text(f"Learn why: ctxview learn {lesson}", FAINT)] if lesson else []


def with_link(lines: Iterable[Text], lesson: str | None) -> list[Text]:
    """For the app, where a key or a click opens it. It follows the last line, to save a row."""
    *others, last = lines
    if lesson is None:
        return [*others, last]
    link = to_action(f"Lesson {COURSE.index(lesson) + 1}", "l", f"screen.learn({lesson!r})")
    return [*others, Text.assemble(last, " ", link)]


def to_action(words: str, key: str, action: str) -> Text:
    link = Text(f"{words} ({key})".replace(" ", "\xa0"), KEY)
    link.stylize(Style(meta={"@click": action}))
    return link


def pressable(key: str, does: str = "") -> Text:
    """A key's name, which a lesson or the sandbox presses when it is clicked."""
    words = Text.assemble((key, KEY), does)
    words.stylize(Style(meta={"key": key}))
    return words
