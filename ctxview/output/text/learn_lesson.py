"""Draws a lesson's text with its figures filled in, its goal, and the list of lessons."""

import re
from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from ctxview.domain.rules import COURSE
from ctxview.features.learn.lessons import Lesson
from ctxview.features.learn.metrics import METRIC_IN_TEXT, Metric
from ctxview.features.learn.progress import Progress
from ctxview.features.learn.rounds import GoalCondition
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.links import pressable
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN
from ctxview.util.format import amount, counted, dollars, whole_percent

_TOKENS = re.compile(rf"`([^`]+)`|{METRIC_IN_TEXT.pattern}")
_WELCOME = (
    "Claude's API can reuse the start of an earlier request from its cache, at a much lower price. If one "
    "byte changes, you lose that saving and get no error. In each lesson you predict what the cache will do, "
    "see the result, and fix the request. Everything is simulated, so nothing is sent to the API."
)
SANDBOX = Text.assemble("      ", cell("Sandbox: try your own edits", 44), (" sandbox", FAINT))


def metric_text(value: Metric) -> str:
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


def words(text: str, figure: Callable[[str], Metric]) -> Text:
    """Formats a lesson's text. Backticks mark a key and braces mark a figure. Nothing else is markup."""
    line, end = Text(), 0
    text = "\n".join(map(visible, text.strip().split("\n")))
    for found in _TOKENS.finditer(text):
        line.append(text[end : found.start()])
        line.append(pressable(found[1]) if found[1] else Text(metric_text(figure(found[2])), "bold"))
        end = found.end()
    return line + text[end:]


def keys_in(text: str) -> set[str]:
    return {found[1] for found in _TOKENS.finditer(text) if found[1]}


def goal_lines(conditions: Sequence[GoalCondition]) -> Iterator[Text]:
    for label, is_met, value in conditions:
        if value and value.unit == "ratio" and "%" in label:
            value = value._replace(unit="share")  # The figure uses the same unit as its label.
        now = f"  now {metric_text(value)}" if value and value.unit != "text" else ""
        sign, colour = ("✓ ", GOOD) if is_met else ("○ ", WARN) if value else ("✗ ", BAD)
        now_colour = GOOD if is_met else WARN
        yield Text.assemble((sign, f"bold {colour}"), (visible(label), "bold"), (now, now_colour))


def verdict(choices: Sequence[str], chosen: int, right: int) -> Text:
    if chosen == right:
        return Text.assemble(("✓ Right: ", f"bold {GOOD}"), (visible(choices[right]), "bold"))
    return Text.assemble(
        ("✗ The answer: ", f"bold {WARN}"),
        (visible(choices[right]), "bold"),
        (f"  You chose: {visible(choices[chosen])}", FAINT),
    )


def number_of(lesson: Lesson) -> str:
    """Returns the lesson's number in the course, or an empty string for a custom lesson."""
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
