"""A lesson's words with their figures filled in, its goal, and the list of the course."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from ctxview.learn.figures import IN_TEXT, Value
from ctxview.learn.lessons import Lesson
from ctxview.learn.progress import Progress
from ctxview.learn.rounds import Need
from ctxview.learn.syllabus import COURSE
from ctxview.model.words import whole_percent
from ctxview.render.figures import amount, counted, dollars
from ctxview.render.links import pressable
from ctxview.render.palette import BAD, FAINT, GOOD, WARN
from ctxview.render.text import cell, visible

_TOKENS = re.compile(rf"`([^`]+)`|{IN_TEXT.pattern}")
_WELCOME = (
    "Claude's API can reuse the start of a request that it has seen before, for a fraction of the price. "
    "One changed byte undoes that, silently. In each lesson you predict what the cache will do, "
    "see it happen, and mend it. Nothing is sent anywhere."
)
SANDBOX = Text.assemble("      ", cell("Sandbox: free play", 44), (" sandbox", FAINT))


def shown(value: Value) -> str:
    number, unit = value
    if number is None or isinstance(number, str):
        return "unknown" if number is None else visible(number)
    if unit == "usd":
        return dollars(number)
    if unit == "share":
        return f"{whole_percent(number)}%"
    if unit == "ratio":
        return f"{number:.0%}" if number < 1.5 else f"{number:.1f}×"
    return amount(round(number), exact=not number) if unit == "tokens" else f"{round(number):,}"


def words(text: str, figure: Callable[[str], Value]) -> Text:
    """Backticks hold a key, and braces a figure. Nothing else is markup."""
    line, end = Text(), 0
    text = "\n".join(map(visible, text.strip().split("\n")))
    for found in _TOKENS.finditer(text):
        line.append(text[end : found.start()])
        line.append(pressable(found[1]) if found[1] else Text(shown(figure(found[2])), "bold"))
        end = found.end()
    return line + text[end:]


def needs(listed: Sequence[Need]) -> Iterator[Text]:
    for label, is_met, value in listed:
        now = f"  now {shown(value)}" if value and value.unit != "text" else ""
        sign = (
            ("✓ ", f"bold {GOOD}") if is_met else ("○ ", f"bold {WARN}") if value else ("✗ ", f"bold {BAD}")
        )
        yield Text.assemble(sign, (visible(label), "bold"), (now, GOOD if is_met else WARN))


def verdict(choices: Sequence[str], chosen: int, right: int) -> Text:
    if chosen == right:
        return Text.assemble(("✓ Right: ", f"bold {GOOD}"), (visible(choices[right]), "bold"))
    return Text.assemble(
        ("✗ The answer: ", f"bold {WARN}"),
        (visible(choices[right]), "bold"),
        (f"  You said: {visible(choices[chosen])}", FAINT),
    )


def number_of(lesson: Lesson) -> str:
    """Empty for a team's own."""
    return str(COURSE.index(lesson.id) + 1) if lesson.id in COURSE else ""


def heading(lesson: Lesson, round: int) -> Text:
    number, rounds = number_of(lesson), len(lesson.rounds)
    return Text.assemble(
        f"Lesson {number} of {len(COURSE)}  " if number else "",
        (visible(lesson.title), "bold"),
        f"  part {round + 1} of {rounds}" if rounds > 1 else "",
    )


def course_row(lesson: Lesson, progress: Progress) -> Text:
    done, rounds = progress.rounds_done(lesson), len(lesson.rounds)
    state = ("✓", f"bold {GOOD}") if progress.is_done(lesson) else ("…", WARN) if done else (" ", "")
    return Text.assemble(
        state,
        f" {number_of(lesson):>2}  ",
        cell(lesson.title, 44),
        (f" {lesson.id:<12}", FAINT),
        (f" {done} of {counted(rounds, 'part')}" if 0 < done < rounds else "", WARN),
    )


def welcome(lessons: Sequence[Lesson], progress: Progress) -> Text:
    done = sum(map(progress.is_done, lessons))
    line = Text(_WELCOME if not done else f"{done} of {counted(len(lessons), 'lesson')} done.")
    return line + Text(f"\n{visible(progress.problem)}" if progress.problem else "", WARN)
