"""Links in text: to the lesson for a miss or a finding, or to the action of a key."""

from collections.abc import Iterable

from rich.style import Style
from rich.text import Text

from ctxview.domain.rules import COURSE
from ctxview.output.text.palette import FAINT, KEY


def command(lesson: str | None) -> list[Text]:
    return [Text(f"Learn why: ctxview learn {lesson}", FAINT)] if lesson else []


def with_link(lines: Iterable[Text], lesson: str | None) -> list[Text]:
    """Adds the app's link to the lesson. The link goes at the end of the last line, to save a row."""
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
    """Returns the name of a key. In a lesson or the sandbox, a click on the name presses that key."""
    words = Text.assemble((key, KEY), does)
    words.stylize(Style(meta={"key": key}))
    return words
