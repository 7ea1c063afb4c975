"""Times and ids that a text presents as current, by the words before them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ctxview.cache.volatile import LABELLED, TIME, Kind
from ctxview.model.values import UUID

_NOW_KEY = r"""(?i:\bcurrent_?(?:date_?)?time(?:stamp)?\b|["'<]now["'>]|["'<]timestamp["'>])"""
_OWNERS = ("request", "trace", "session", "conversation", "user")
_OWNER = rf"(?i:\b(?:{'|'.join(_OWNERS)}))"
# Each with words of which a match holds one. Looking for those is far quicker.
_PATTERNS: tuple[tuple[Kind, str, tuple[str, ...]], ...] = (
    ("timestamp", LABELLED["timestamp"].pattern, ("time", "now", "generated at", "today", "date")),
    ("timestamp", rf"{_NOW_KEY}\W{{0,8}}({TIME})", ("time", "now")),
    ("timestamp", rf"\A\W{{0,2}}(?=\d{{4}}-)({TIME})", ("-",)),
    ("id", rf"{_OWNER}[ _-]?(?i:id)\W{{1,4}}((?=[\w-]*\d)[\w-]{{4,}})", _OWNERS),
    ("id", rf"{_OWNER}\W{{1,4}}({UUID})", _OWNERS),
    ("date", LABELLED["date"].pattern, ("today", "date")),
)
_CLAIMS = [(kind, re.compile(pattern, re.MULTILINE), words) for kind, pattern, words in _PATTERNS]
_ALSO_IN_DOCUMENTS = re.compile(r"(?i)\W*(?:\d|(?:time|timestamp|date)\W)|generated at|local time(?!:| is)")
_OPENS_QUOTE = re.compile(
    r"(?i)```|<(example|document|doc|source|file|transcript|log|email)(?:\s[^>]{0,2000})?>"
)
# On the value's own line, or on the one that introduces it.
_ILLUSTRATES = re.compile(
    r"(?i)(?:e\.g\.|\bexample[ ,](?!\d)|such as|looks? like|the form)[^.\n]{0,40}(?::\s+[^.\n]{0,30})?\Z"
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_ANY_ZONE = timedelta(days=1)
_LEAD = 80  # Characters in which to look for "for example".
_SHORTEST_ID = 6


class Claim(NamedTuple):
    kind: Kind
    start: int
    value: str
    words: str  # From the label to the end of the value.
    is_plain: bool = True  # False where the label could as well head an entry in a log, or a letter.

    def is_current(self, sent: datetime | None) -> bool | None:
        """None where the value or the recording does not tell."""
        day, year = _DAY.search(self.words), _YEAR.search(self.words)
        if sent is None or self.kind == "id" or year is None:
            return None
        days = [sent - _ANY_ZONE, sent, sent + _ANY_ZONE]
        if day:
            return day[0] in {f"{each:%Y-%m-%d}" for each in days}
        return None if int(year[0]) in {each.year for each in days} else False


def claims_in(text: str, user_id: str) -> list[Claim]:
    """In the order that they stand, less those that are quoted or given as an example."""
    claims: dict[int, Claim] = {}
    folded = text.casefold()
    for kind, pattern, words in _CLAIMS:
        for found in pattern.finditer(text) if any(word in folded for word in words) else ():
            is_plain = not _ALSO_IN_DOCUMENTS.match(found[0])
            claims.setdefault(
                found.start(), Claim(kind, found.start(1), found[1], found[0].strip(), is_plain)
            )
    if len(user_id) >= _SHORTEST_ID and (start := text.find(user_id)) >= 0:
        claims[start] = Claim("id", start, user_id, user_id)
    if not claims:
        return []
    quoted = list(_quote_edges(text))
    # Templates put their variables in the first line or the last.
    first_end, last_start = text.find("\n", len(text) - len(text.lstrip())), text.rstrip().rfind("\n")
    return [
        claim
        for _, claim in sorted(claims.items())
        if bisect_right(quoted, claim.start) % 2 == 0
        and (claim.is_plain or not first_end < claim.start <= last_start)
        and not _ILLUSTRATES.search(text[max(claim.start - _LEAD, 0) : claim.start])
    ]


def _quote_edges(text: str) -> Iterator[int]:
    """Where each starts and ends. A closing that is not found is not looked for again."""
    at, missing = 0, set()
    while opened := _OPENS_QUOTE.search(text, at):
        closing, at = f"(?i)</{opened[1].lower()}>" if opened[1] else "```", opened.end()
        if closing not in missing and (closed := re.compile(closing).search(text, at)):
            yield from (opened.start(), at := closed.end())
        else:
            missing.add(closing)
