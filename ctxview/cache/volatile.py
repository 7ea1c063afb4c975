"""Values that tie a text to one project, day, session or moment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["timestamp", "id", "date", "directory", "git status"]

_DATE = r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|[A-Z][a-z]+ \d\d?,? \d{4}|\d\d? [A-Z][a-z]+ \d{4}"
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d)?|\b1\d{9}(?:\d{3})?\b"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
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
_LABELLED: dict[Kind, re.Pattern[str]] = {
    "timestamp": re.compile(rf"(?:{_NOW}|{_TODAY})[^\n]{{0,40}}?({_TIME})", re.MULTILINE),
    "id": re.compile(rf"{_ID}({_UUID})"),
    "date": re.compile(rf"{_TODAY}[^\n\d]{{0,24}}?({_DATE})", re.MULTILINE),
    "directory": re.compile(rf"{_DIRECTORY} *(\S+)|({_PROJECTS})"),
    "git status": re.compile(rf"({_GIT_STATUS}):", re.MULTILINE),
}
_SHAPES: dict[Kind, re.Pattern[str]] = {
    "id": re.compile(rf"(?i:{_UUID}|0x[0-9a-f]{{6,}})|{_RANDOM}", re.ASCII),
    "timestamp": re.compile(rf"(?:{_TIME})(?:[.,]\d+)?|\d{{8}}[T_-]\d{{6}}|{_EASTERN_TIME}", re.ASCII),
    "date": re.compile(rf"(?:{_WEEKDAY},? )?(?:{_DATE}|{_OTHER_DATES})|\b{_WEEKDAY}\b", re.ASCII),
}
ANY_VALUE = re.compile("|".join(f"(?:{shape.pattern})" for shape in _SHAPES.values()), re.ASCII)
_ANY_ID = r"(?i:\b(?:request|trace|session|conversation|user|customer)[ _-]?id)\W{1,4}"
_CLAIMS: dict[Kind, re.Pattern[str]] = {
    "timestamp": _LABELLED["timestamp"],
    "id": re.compile(rf"{_ANY_ID}((?=[\w-]*\d)[\w-]{{4,}})"),
    "date": _LABELLED["date"],
}
_ALSO_IN_DOCUMENTS = re.compile(
    r"\W*(?:time|timestamp|date):|generated at|local time(?!:| is)", re.IGNORECASE
)


class Claim(NamedTuple):
    """A value that the words before it present as current."""

    kind: Kind
    start: int
    words: str  # From the label to the end of the value.
    is_plain: bool  # False where the label could as well head an entry in a log, or a letter.


class Value(NamedTuple):
    kind: Kind
    start: int


def labelled_values(text: str) -> Iterator[Value]:
    """The first of each kind."""
    for kind, pattern in _LABELLED.items():
        if found := pattern.search(text):
            yield Value(kind, found.start(found.lastindex or 0))


def claims_in(text: str) -> list[Claim]:
    """In the order that they stand. A date that is part of a timestamp is not listed again."""
    claims: dict[int, Claim] = {}
    for kind, pattern in _CLAIMS.items():
        for found in pattern.finditer(text):
            is_plain = not _ALSO_IN_DOCUMENTS.match(found[0])
            claims.setdefault(found.start(), Claim(kind, found.start(1), found[0].strip(), is_plain))
    return [claims[start] for start in sorted(claims)]


def kind_at(text: str, index: int) -> Kind | None:
    """What a character is part of, once it is known to have changed."""
    start = max(index - 70, 0)
    for kind, pattern in _SHAPES.items():
        if any(found.start() <= index < found.end() for found in pattern.finditer(text, start, index + 70)):
            return kind
    return None
