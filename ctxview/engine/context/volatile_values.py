"""Finds volatile values, which limit a text to one project, day, session or moment."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ctxview.util.json import UUID

ValueKind = Literal["timestamp", "id", "date", "directory", "git status"]

_DATE = r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|[A-Z][a-z]+ \d\d?,? \d{4}|\d\d? [A-Z][a-z]+ \d{4}"
TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d)?|\b1\d{9}(?:\d{3})?\b"
# Letters and digits mixed: a hash, or an id with a prefix, such as req_7Hq2xW0a.
_RANDOM = (
    r"(?<![^\W_])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}\b|(?<=[a-z]_)(?=[^\W_]*\d)(?=\d*[A-Za-z])[^\W_]{8,}"
)
_EASTERN_TIME = r"\d\d? ?[시時时点] ?\d\d? ?[분分](?: ?\d\d? ?[초秒])?"
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
_OTHER_DATES = r"\d\d?\.\d\d?\.\d{4}|\d{4}/\d\d?/\d\d?|\d{4}[년年] ?\d\d?[월月] ?\d\d?[일日]"
_NOW = (
    r"(?i:\b(?:(?:current|local|server) (?:date and |date/|date)?time|(?:it is|time is) now|generated at)\b"
    r"|^[^\w\n]{0,4}(?:now|time|timestamp):)"
)
_TODAY = r"(?i:(?<!if )\b(?:today's date|today is|current date)\b|^[^\w\n]{0,4}date:)"
_ID = r"(?i:\b(?:request|trace|session|conversation|user)[ _-]?id)\W{1,4}"
_DIRECTORY, _PROJECTS, _GIT_STATUS = r"(?i:working directory):", r"/\.claude/projects/", r"^gitStatus"
LABELS = re.compile(
    "|".join((_NOW, _TODAY, _ID, _DIRECTORY + " *", _PROJECTS, _GIT_STATUS + ":")), re.MULTILINE
)
# A date in a document never changes, so a value counts only where the words before it say "now".
LABELLED: dict[ValueKind, re.Pattern[str]] = {
    "timestamp": re.compile(rf"(?:{_NOW}|{_TODAY})[^\n]{{0,40}}?({TIME})", re.MULTILINE),
    "id": re.compile(rf"{_ID}({UUID})"),
    "date": re.compile(rf"{_TODAY}[^\n\d]{{0,24}}?({_DATE})", re.MULTILINE),
    "directory": re.compile(rf"{_DIRECTORY} *(\S+)|({_PROJECTS})"),
    "git status": re.compile(rf"({_GIT_STATUS}):", re.MULTILINE),
}
_SHAPES: dict[ValueKind, re.Pattern[str]] = {
    "id": re.compile(rf"(?i:{UUID}|0x[0-9a-f]{{6,}})|{_RANDOM}", re.ASCII),
    "timestamp": re.compile(rf"(?:{TIME})(?:[.,]\d+)?|\d{{8}}[T_-]\d{{6}}|{_EASTERN_TIME}", re.ASCII),
    "date": re.compile(rf"(?:{_WEEKDAY},? )?(?:{_DATE}|{_OTHER_DATES})|\b{_WEEKDAY}\b", re.ASCII),
}
_BEFORE, _AFTER = 70, 36  # The characters that are searched on each side. A UUID has 36.
_STEP = 8  # The index is rounded to this, so that a search can be reused.
ANY_VALUE = re.compile("|".join(f"(?:{shape.pattern})" for shape in _SHAPES.values()), re.ASCII)


class LabelledValue(NamedTuple):
    kind: ValueKind
    start: int


def labelled_values(text: str) -> Iterator[LabelledValue]:
    """Yields the first labelled value of each kind in the text."""
    for kind, pattern in LABELLED.items():
        if found := pattern.search(text):
            yield LabelledValue(kind, found.start(found.lastindex or 0))


def kind_at(text: str, index: int) -> ValueKind | None:
    """Returns the kind of value that a changed character is part of. The value needs no label."""
    rounded = index // _STEP * _STEP
    start = max(rounded - _BEFORE, 0)
    cut = max(start - 2, 0)  # The patterns look back by up to two characters.
    spans = _values_in(text[cut : rounded + _STEP + _AFTER], start - cut)
    return next((kind for kind, span in spans if index - cut in span), None)


@lru_cache(maxsize=16)  # Both sides of an edit are searched at nearly the same index, and often again.
def _values_in(text: str, start: int) -> list[tuple[ValueKind, range]]:
    return [
        (kind, range(*found.span()))
        for kind, pattern in _SHAPES.items()
        for found in pattern.finditer(text, start)
    ]
