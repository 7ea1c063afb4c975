"""Cuts two texts into short passages around their differences. The rest is folded until it is asked for."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxview.cache.difference import Edit
from ctxview.cache.matching import Gap
from ctxview.diff.changes import Spot
from ctxview.diff.text_kinds import is_invisible
from ctxview.model.values import byte_length
from ctxview.render.figures import counted
from ctxview.render.palette import COME, FAINT, GONE, MARK
from ctxview.render.text import visible

_ON_THE_LINE = 60  # Characters shown on each side of a change, in a line that is longer.
_CONTEXT = 120  # Of the line before and the line after.
_FIRST_HELPING, _HELPING = 400, 4000  # Of a long text: at first, and each time that a fold is opened.
_END = "∎"


class Stop(NamedTuple):
    """A difference that the keys go to."""

    edit: Edit
    summary: str


class Excerpt(NamedTuple):
    source: str  # As long as `text`, but with its line ends, for wrapping.
    text: Text
    mark: int | None = None


@dataclass(frozen=True, eq=False)
class Line:
    """One row: across both panes, or with a part for each."""

    left: Text
    right: Text | None = None
    opens: Callable[[], Iterable[Section]] | None = None
    stop: Stop | None = None
    hides_stops: bool = False


@dataclass(frozen=True, eq=False)
class Passage:
    left: Excerpt
    right: Excerpt
    stop: Stop | None = None

    @property
    def is_shared(self) -> bool:
        return self.left is self.right


Section = Line | Passage


def fold(label: str, opens: Callable[[], Iterable[Section]], hides_stops: bool = False) -> Line:
    return Line(Text(f"▸ {label}", FAINT), opens=opens, hides_stops=hides_stops)


def edited_text(edit: Edit, spots: Iterable[Spot]) -> Iterator[Section]:
    done = 0
    spots = iter(spots)
    spot = next(spots, None)
    while spot:
        following = next(spots, None)
        stop: Stop | None = Stop(spot.edit, spot.named.summary if spot.named else "Edited")
        limit = following.hunks[0].new_start if following else len(edit.after)
        groups = _by_line(edit.after, spot.hunks)
        for group, next_start in zip(
            groups, [*(each[0].new_start for each in groups[1:]), limit], strict=True
        ):
            extent = _widened(edit, group, done, next_start)
            yield from _shared(
                edit.after, done, extent.new_start, after_change=bool(done), before_change=True
            )
            yield from _changed(edit, extent, group, stop, _FIRST_HELPING)
            done, stop = extent.new_end, None
        spot = following
    yield from _shared(edit.after, done, len(edit.after), after_change=True, before_change=False)


def from_the_byte(stop: Stop) -> Iterator[Section]:
    """Two texts that are no edit of each other, from where they part."""
    edit = stop.edit
    hunk = Gap(edit.index, len(edit.before), edit.index, len(edit.after))
    extent = _widened(edit, [hunk], 0, len(edit.after))
    yield from _shared(edit.after, 0, extent.new_start, after_change=False, before_change=True)
    yield from _changed(edit, extent, [hunk], stop, _ON_THE_LINE)


def unrelated(left: str, right: str) -> Iterator[Section]:
    return _changed(Edit("", left, right), Gap(0, len(left), 0, len(right)), [], None, _HELPING)


def unfolded(text: str, start: int, end: int) -> Iterator[Section]:
    """A long stretch opens at both ends."""
    if end - start <= 3 * _HELPING:
        yield _same(text, start, end)
        return
    first = _line_end(text, start + _HELPING, end, _CONTEXT)
    last = _line_start(text, end - _HELPING, first, _CONTEXT)
    yield from (_same(text, start, first), _folded(text, first, last), _same(text, last, end))


def _by_line(text: str, hunks: list[Gap]) -> list[list[Gap]]:
    """Each line is its own passage, so that the two sides stay level."""
    groups = [[hunks[0]]]
    for hunk in hunks[1:]:
        if "\n" in text[groups[-1][-1].new_end : hunk.new_start]:
            groups.append([])
        groups[-1].append(hunk)
    return groups


def _line_start(text: str, index: int, least: int, reach: int) -> int:
    """Or the start of a word, if the line starts further back than `reach`."""
    earliest = max(index - reach, least)
    found = text.rfind("\n", max(earliest - 1, least), index) + 1
    if found or earliest == least:
        return found or least
    return text.find(" ", earliest, (earliest + index) // 2) + 1 or earliest


def _line_end(text: str, index: int, most: int, reach: int) -> int:
    latest = min(index + reach, most)
    found = text.find("\n", index, latest) + 1
    if found or latest == most:
        return found or most
    return text.rfind(" ", (index + latest) // 2, latest) + 1 or latest


def _widened(edit: Edit, hunks: list[Gap], least: int, most: int) -> Gap:
    """Out to whole lines. The text around the hunks is the same on both sides."""
    first, last = hunks[0], hunks[-1]
    lead = first.new_start - _line_start(edit.after, first.new_start, least, _ON_THE_LINE)
    tail = _line_end(edit.after, last.new_end, most, _ON_THE_LINE) - last.new_end
    return Gap(first.old_start - lead, last.old_end + tail, first.new_start - lead, last.new_end + tail)


def _same(text: str, start: int, end: int) -> Passage:
    source = text[start:end]
    excerpt = Excerpt(source, Text(visible(source.replace("\n", " ").replace("\t", " ")), FAINT))
    return Passage(excerpt, excerpt)


def _folded(text: str, start: int, end: int) -> Line:
    size = counted(byte_length(text[start:end]), "byte")
    return fold(f"{size}, the same", partial(unfolded, text, start, end))


def _shared(text: str, start: int, end: int, after_change: bool, before_change: bool) -> Iterator[Section]:
    """A line of context is shown beside a change, unless that was cut off in the middle of its own."""
    first, last = start, end
    if after_change and text[start - 1 : start] == "\n":
        blank = len(ahead := text[start : min(start + 2, end)]) - len(ahead.lstrip("\n"))
        first = _line_end(text, start + blank, end, _CONTEXT)
    if before_change and end > first and text[end - 1] == "\n":
        blank = len(behind := text[max(end - 3, first) : end]) - len(behind.rstrip("\n"))
        last = _line_start(text, end - blank, first, _CONTEXT)
    if last - first <= _ON_THE_LINE and text.count("\n", first, last) <= 1:
        first = last = end
    if start < first:
        yield _same(text, start, first)
    if first < last:
        yield _folded(text, first, last)
    if last < end:
        yield _same(text, last, end)


def _cut(text: str, start: int, end: int, helping: int) -> int:
    """A little more than a helping is shown whole, rather than folded."""
    least = start + helping + _ON_THE_LINE
    return end if end <= least + _ON_THE_LINE else _line_end(text, least, end, 20)


def _changed(edit: Edit, extent: Gap, hunks: list[Gap], stop: Stop | None, helping: int) -> Iterator[Section]:
    old_start, old_end, new_start, new_end = extent
    old_cut, new_cut = (
        _cut(edit.before, old_start, old_end, helping),
        _cut(edit.after, new_start, new_end, helping),
    )
    has_both = edit.in_string or (edit.before and edit.after)
    old_mark, new_mark = stop.edit.indexes if stop and has_both else (None, None)
    yield Passage(
        _excerpt(edit.before, old_start, old_cut, [hunk[:2] for hunk in hunks], old_mark, GONE),
        _excerpt(edit.after, new_start, new_cut, [hunk[2:] for hunk in hunks], new_mark, COME),
        stop,
    )
    if (old_cut, new_cut) != (old_end, new_end):
        size = max(byte_length(edit.before[old_cut:old_end]), byte_length(edit.after[new_cut:new_end]))
        rest = Gap(old_cut, old_end, new_cut, new_end)
        yield fold(f"{size:,} bytes more", partial(_changed, edit, rest, hunks, None, _HELPING))


def _excerpt(
    text: str, start: int, end: int, changes: list[tuple[int, int]], mark: int | None, style: str
) -> Excerpt:
    if mark is not None:
        end = max(end, mark + 1)
    source = list(text[start:end] + (_END if end > len(text) else ""))
    spans = [(max(a, start) - start, min(b, end) - start) for a, b in changes if a < end and b > start]
    for a, b in spans:
        blank = "".join(source[a:b]).isspace()
        source[a:b] = (_revealed(char, blank) for char in source[a:b])
    if mark is not None:
        mark -= start
        source[mark] = _revealed(source[mark], alone=True)
    shown = Text(visible("".join(source)))
    shown.highlight_regex("↵", FAINT)
    for a, b in spans:
        shown.stylize(style, a, b)
    if mark is not None:
        shown.stylize(MARK, mark, mark + 1)
    return Excerpt("".join(source), shown, mark)


def _revealed(char: str, alone: bool) -> str:
    """A space, or an accent on the letter before, needs a sign only where it is the whole change."""
    if char == " ":
        return "·" if alone else char
    if char < " ":
        return char  # `visible` has a sign for each.
    if is_invisible(char):
        return "␣" if unicodedata.category(char) == "Zs" else "◌"
    return "◌" if alone and not cell_len(char) else char
