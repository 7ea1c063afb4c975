"""The stretches in which two texts differ. Found lazily, so the first come at once in any text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise

from ctxview.cache.matching import Gap, common_ending, common_start, gaps

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(r"\w+|\W")
_NEAR = 3  # Characters. Closer changes are one, like the parts of a time or a UUID.
_MOSTLY = 0.6  # With more than this share changed, matched words are chance, and only distract.


def hunks(before: str, after: str) -> Iterator[Gap]:
    """Each starts at a character that differs, so the first starts at the first divergent one."""
    whole = _whole_lines(after, _trimmed(before, after, Gap(0, len(before), 0, len(after))))
    found = (
        hunk
        for stretch in _within(before, after, whole, _LINE)
        for lines in _line_by_line(before, after, stretch)
        for hunk in _words(before, after, lines)
    )
    end = Gap(len(before), len(before), len(after), len(after))
    current: Gap | None = None
    for following in chain(found, [end]):
        current = current and _slid(before, after, current, following)
        if current and following is not end and following.new_start - current.new_end <= _NEAR:
            current = current._replace(old_end=following.old_end, new_end=following.new_end)
            continue
        if current and (current.old_start, current.new_start) != (current.old_end, current.new_end):
            yield current
        current = following


def _texts(before: str, after: str, gap: Gap) -> tuple[str, str]:
    return before[gap.old_start : gap.old_end], after[gap.new_start : gap.new_end]


def _trimmed(before: str, after: str, gap: Gap) -> Gap:
    old, new = _texts(before, after, gap)
    start = common_start(old, new)
    end = common_ending(old[start:], new[start:])
    return Gap(gap.old_start + start, gap.old_end - end, gap.new_start + start, gap.new_end - end)


def _whole_lines(after: str, gap: Gap) -> Gap:
    """The end of one line could match another line by chance."""
    lead = gap.new_start - after.rfind("\n", 0, gap.new_start) - 1
    tail = (after.find("\n", gap.new_end) + 1 or len(after)) - gap.new_end
    return Gap(gap.old_start - lead, gap.old_end + tail, gap.new_start - lead, gap.new_end + tail)


def _edges(text: str, start: int, end: int, unit: re.Pattern[str]) -> tuple[list[str], list[int]]:
    units = unit.findall(text, start, end)
    return units, list(accumulate(map(len, units), initial=start))


def _within(before: str, after: str, gap: Gap, unit: re.Pattern[str]) -> Iterator[Gap]:
    old, old_at = _edges(before, gap.old_start, gap.old_end, unit)
    new, new_at = _edges(after, gap.new_start, gap.new_end, unit)
    for old_start, old_end, new_start, new_end in gaps(old, new):
        yield Gap(old_at[old_start], old_at[old_end], new_at[new_start], new_at[new_end])


def _line_by_line(before: str, after: str, gap: Gap) -> Iterator[Gap]:
    """Where every line changed in place, as with line ends, each is compared on its own."""
    _, old_at = _edges(before, gap.old_start, gap.old_end, _LINE)
    _, new_at = _edges(after, gap.new_start, gap.new_end, _LINE)
    if len(old_at) == len(new_at):
        yield from (Gap(*old, *new) for old, new in zip(pairwise(old_at), pairwise(new_at), strict=True))
    else:
        yield gap


def _words(before: str, after: str, lines: Gap) -> list[Gap]:
    gap = _trimmed(before, after, lines)
    if gap.old_start == gap.old_end or gap.new_start == gap.new_end:
        return [gap] if any(_texts(before, after, gap)) else []
    found = list(_within(before, after, gap, _WORD))
    changed = sum(each.old_end - each.old_start + each.new_end - each.new_start for each in found)
    return [gap] if changed > _MOSTLY * sum(map(len, _texts(before, after, lines))) else found


def _slid(before: str, after: str, hunk: Gap, following: Gap) -> Gap:
    """Moved on past what both sides start with."""
    same = common_start(
        before[hunk.old_start : following.old_start], after[hunk.new_start : following.new_start]
    )
    over = max(same - min(hunk.old_end - hunk.old_start, hunk.new_end - hunk.new_start), 0)
    return Gap(hunk.old_start + same, hunk.old_end + over, hunk.new_start + same, hunk.new_end + over)
