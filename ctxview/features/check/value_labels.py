"""Finds the times and ids that a text labels as current, such as "Current time: 09:14"."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ctxview.engine.context.volatile_values import LABELLED, TIME, ValueKind
from ctxview.util.json import UUID

_NOW_KEY = r"""(?i:\bcurrent_?(?:date_?)?time(?:stamp)?\b|["'<]now["'>]|["'<]timestamp["'>])"""
_OWNERS = ("request", "trace", "session", "conversation", "user")
_OWNER = rf"(?i:\b(?:{'|'.join(_OWNERS)}))"
# Every match of a pattern contains one of its words. Searching for the words first is much faster.
_PATTERNS: tuple[tuple[ValueKind, str, tuple[str, ...]], ...] = (
    ("timestamp", LABELLED["timestamp"].pattern, ("time", "now", "generated at", "today", "date")),
    ("timestamp", rf"{_NOW_KEY}\W{{0,8}}({TIME})", ("time", "now")),
    ("timestamp", rf"\A\W{{0,2}}(?=\d{{4}}-)({TIME})", ("-",)),
    ("id", rf"{_OWNER}[ _-]?(?i:id)\W{{1,4}}((?=[\w-]*\d)[\w-]{{4,}})", _OWNERS),
    ("id", rf"{_OWNER}\W{{1,4}}({UUID})", _OWNERS),
    ("date", LABELLED["date"].pattern, ("today", "date")),
)
_COMPILED = [(kind, re.compile(pattern, re.MULTILINE), words) for kind, pattern, words in _PATTERNS]
_ALSO_IN_DOCUMENTS = re.compile(r"(?i)\W*(?:\d|(?:time|timestamp|date)\W)|generated at|local time(?!:| is)")
_OPENS_QUOTE = re.compile(
    r"(?i)```|<(example|document|doc|source|file|transcript|log|email)(?:\s[^>]{0,2000})?>"
)
# The phrase can be on the same line as the value, or on the line before.
_INTRODUCES_EXAMPLE = re.compile(
    r"(?i)(?:e\.g\.|\bexample[ ,](?!\d)|such as|looks? like|the form)[^.\n]{0,40}(?::\s+[^.\n]{0,30})?\Z"
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_TIME_ZONE_MARGIN = timedelta(days=1)
_LEAD = 80  # Characters in which to look for "for example".
_SHORTEST_ID = 6
_REACH = 200  # A value and its label are within this many characters of a digit, or they end in a UUID.
_WITHOUT_DIGITS, _UUID_END = re.compile(rf"(?<!\D)\D{{{3 * _REACH},}}"), re.compile(r"-[a-f]{12}")


class CurrentValue(NamedTuple):
    kind: ValueKind
    start: int
    value: str
    words: str  # From the label to the end of the value.
    is_plain: bool = True  # False if the label could also be the start of a log entry or a letter.

    def is_current(self, sent: datetime | None) -> bool | None:
        """Returns whether the value is from the day of the call, or None if that cannot be known."""
        day, year = _DAY.search(self.words), _YEAR.search(self.words)
        if sent is None or self.kind == "id" or year is None:
            return None
        days = [sent - _TIME_ZONE_MARGIN, sent, sent + _TIME_ZONE_MARGIN]
        if day:
            return day[0] in {f"{each:%Y-%m-%d}" for each in days}
        return None if int(year[0]) in {each.year for each in days} else False


def current_values(text: str, user_id: str) -> list[CurrentValue]:
    """Returns the values in text order, except those that are quoted or given as an example."""
    values: dict[int, CurrentValue] = {}
    for kind, found in _matches(text):
        is_plain = not _ALSO_IN_DOCUMENTS.match(found[0])
        value = CurrentValue(kind, found.start(1), found[1], found[0].strip(), is_plain)
        values.setdefault(found.start(), value)
    if len(user_id) >= _SHORTEST_ID and (start := text.find(user_id)) >= 0:
        values[start] = CurrentValue("id", start, user_id, user_id)
    if not values:
        return []
    quoted = list(_quote_edges(text))
    # Templates put their variables in the first line or the last.
    first_end, last_start = text.find("\n", len(text) - len(text.lstrip())), text.rstrip().rfind("\n")
    return [
        value
        for _, value in sorted(values.items())
        if bisect_right(quoted, value.start) % 2 == 0
        and (value.is_plain or not first_end < value.start <= last_start)
        and not _INTRODUCES_EXAMPLE.search(text[max(value.start - _LEAD, 0) : value.start])
    ]


def _matches(text: str) -> Iterator[tuple[ValueKind, re.Match[str]]]:
    for start, end in _near_digits(text):
        folded = text[start:end].casefold()
        for kind, pattern, words in _COMPILED:
            if any(word in folded for word in words):
                yield from ((kind, found) for found in pattern.finditer(text, start, end))


def _near_digits(text: str) -> Iterator[tuple[int, int]]:
    """Yields the parts of the text that can have a value. The patterns are slow, and most prose has none."""
    start = 0
    for gap in _WITHOUT_DIGITS.finditer(text):
        if not _UUID_END.search(text, *gap.span()):
            yield start, gap.start() + _REACH
            start = gap.end() - _REACH
    yield start, len(text)


def _quote_edges(text: str) -> Iterator[int]:
    """Yields the start and end of each quote. A missing closing tag is searched for only once."""
    at, missing = 0, set()
    while opened := _OPENS_QUOTE.search(text, at):
        closing, at = f"(?i)</{opened[1].lower()}>" if opened[1] else "```", opened.end()
        if closing not in missing and (closed := re.compile(closing).search(text, at)):
            yield from (opened.start(), at := closed.end())
        else:
            missing.add(closing)
