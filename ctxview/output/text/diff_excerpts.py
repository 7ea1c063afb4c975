"""Cuts two texts into short passages around their differences. The rest is folded until it is opened."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxview.domain.location import Location
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.diff.changes import TextChange
from ctxview.engine.diff.classify_text import is_invisible
from ctxview.output.text.layout import visible
from ctxview.output.text.palette import ADDED, FAINT, MARK, REMOVED
from ctxview.util.format import counted
from ctxview.util.json import byte_length
from ctxview.util.text_diff import Hunk

_INLINE_CONTEXT = 60  # The characters shown on each side of a change, within its line.
_LINE_CONTEXT = 120  # The characters shown of the line before and the line after.
_FIRST_PAGE_CHARACTERS = 400  # How much of a long text is shown at first.
_PAGE_CHARACTERS = 4000  # How much more is shown each time a fold is opened.
_END = "∎"


class DifferenceStop(NamedTuple):
    """A difference that the user can jump to with a key."""

    edit: Edit
    summary: str


class Excerpt(NamedTuple):
    source: str  # The same length as `text`, but with real line ends, for wrapping.
    text: Text
    highlight: int | None = None  # The index of the first character that differs.


@dataclass(frozen=True, eq=False)
class DiffLine:
    """One row of the diff. If `right` is None, `left` spans both panes."""

    left: Text
    right: Text | None = None
    opens: Callable[[], Iterable[Section]] | None = None
    stop: DifferenceStop | None = None
    hides_stops: bool = False


@dataclass(frozen=True, eq=False)
class Passage:
    left: Excerpt
    right: Excerpt
    stop: DifferenceStop | None = None

    @property
    def is_shared(self) -> bool:
        return self.left is self.right


Section = DiffLine | Passage


def fold(label: str, opens: Callable[[], Iterable[Section]], hides_stops: bool = False) -> DiffLine:
    return DiffLine(Text(f"▸ {label}", FAINT), opens=opens, hides_stops=hides_stops)


def edited_text(edit: Edit, changes: Iterable[TextChange]) -> Iterator[Section]:
    done = 0
    changes = iter(changes)
    change = next(changes, None)
    while change:
        following = next(changes, None)
        summary = change.named.summary if change.named else "Edited"
        stop: DifferenceStop | None = DifferenceStop(change.edit, summary)
        limit = following.hunks[0].new_start if following else len(edit.after)
        groups = _by_line(edit.after, change.hunks)
        next_starts = [*(each[0].new_start for each in groups[1:]), limit]
        for group, next_start in zip(groups, next_starts, strict=True):
            extent = _widened(edit, group, done, next_start)
            yield from _shared(
                edit.after, done, extent.new_start, after_change=bool(done), before_change=True
            )
            yield from _changed(edit, extent, group, stop, _FIRST_PAGE_CHARACTERS)
            done, stop = extent.new_end, None
        change = following
    yield from _shared(edit.after, done, len(edit.after), after_change=True, before_change=False)


def from_first_difference(stop: DifferenceStop) -> Iterator[Section]:
    """Yields two unrelated texts side by side, starting at the first byte that differs."""
    edit = stop.edit
    hunk = Hunk(edit.index, len(edit.before), edit.index, len(edit.after))
    extent = _widened(edit, [hunk], 0, len(edit.after))
    yield from _shared(edit.after, 0, extent.new_start, after_change=False, before_change=True)
    yield from _changed(edit, extent, [hunk], stop, _INLINE_CONTEXT)


def unrelated(left: str, right: str) -> Iterator[Section]:
    whole = Hunk(0, len(left), 0, len(right))
    return _changed(Edit(Location(()), left, right), whole, [], None, _PAGE_CHARACTERS)


def unfolded(text: str, start: int, end: int) -> Iterator[Section]:
    """Yields the text of an opened fold. If the text is long, its middle stays folded."""
    if end - start <= 3 * _PAGE_CHARACTERS:
        yield _same(text, start, end)
        return
    first = _line_end(text, start + _PAGE_CHARACTERS, end, _LINE_CONTEXT)
    last = _line_start(text, end - _PAGE_CHARACTERS, first, _LINE_CONTEXT)
    yield from (_same(text, start, first), _folded(text, first, last), _same(text, last, end))


def _by_line(text: str, hunks: list[Hunk]) -> list[list[Hunk]]:
    """Groups the hunks by line. Each line becomes one passage, so that the two sides stay aligned."""
    groups = [[hunks[0]]]
    for hunk in hunks[1:]:
        if "\n" in text[groups[-1][-1].new_end : hunk.new_start]:
            groups.append([])
        groups[-1].append(hunk)
    return groups


def _line_start(text: str, index: int, min_index: int, reach: int) -> int:
    """Returns where the line starts, or where a word starts if the line starts over `reach` further back."""
    earliest = max(index - reach, min_index)
    found = text.rfind("\n", max(earliest - 1, min_index), index) + 1
    if found or earliest == min_index:
        return found or min_index
    return text.find(" ", earliest, (earliest + index) // 2) + 1 or earliest


def _line_end(text: str, index: int, max_index: int, reach: int) -> int:
    latest = min(index + reach, max_index)
    found = text.find("\n", index, latest) + 1
    if found or latest == max_index:
        return found or max_index
    return text.rfind(" ", (index + latest) // 2, latest) + 1 or latest


def _widened(edit: Edit, hunks: list[Hunk], min_index: int, max_index: int) -> Hunk:
    """Widens the hunks to whole lines. The text around the hunks is the same on both sides."""
    first, last = hunks[0], hunks[-1]
    lead = first.new_start - _line_start(edit.after, first.new_start, min_index, _INLINE_CONTEXT)
    tail = _line_end(edit.after, last.new_end, max_index, _INLINE_CONTEXT) - last.new_end
    return Hunk(first.old_start - lead, last.old_end + tail, first.new_start - lead, last.new_end + tail)


def _same(text: str, start: int, end: int) -> Passage:
    source = text[start:end]
    excerpt = Excerpt(source, Text(visible(source.replace("\n", " ").replace("\t", " ")), FAINT))
    return Passage(excerpt, excerpt)


def _folded(text: str, start: int, end: int) -> DiffLine:
    size = counted(byte_length(text[start:end]), "unchanged byte")
    return fold(size, partial(unfolded, text, start, end))


def _shared(text: str, start: int, end: int, after_change: bool, before_change: bool) -> Iterator[Section]:
    """Yields unchanged text, folded except for one line beside each change that was not cut in mid-line."""
    first, last = start, end
    if after_change and text[start - 1 : start] == "\n":
        blank = len(ahead := text[start : min(start + 2, end)]) - len(ahead.lstrip("\n"))
        first = _line_end(text, start + blank, end, _LINE_CONTEXT)
    if before_change and end > first and text[end - 1] == "\n":
        blank = len(behind := text[max(end - 3, first) : end]) - len(behind.rstrip("\n"))
        last = _line_start(text, end - blank, first, _LINE_CONTEXT)
    if last - first <= _INLINE_CONTEXT and text.count("\n", first, last) <= 1:
        first = last = end
    if start < first:
        yield _same(text, start, first)
    if first < last:
        yield _folded(text, first, last)
    if last < end:
        yield _same(text, last, end)


def _cut(text: str, start: int, end: int, page_size: int) -> int:
    """Returns where to start a fold. Text that is only a little longer than a page is shown whole."""
    min_index = start + page_size + _INLINE_CONTEXT
    return end if end <= min_index + _INLINE_CONTEXT else _line_end(text, min_index, end, 20)


def _changed(
    edit: Edit, extent: Hunk, hunks: list[Hunk], stop: DifferenceStop | None, page_size: int
) -> Iterator[Section]:
    old_start, old_end, new_start, new_end = extent
    old_cut = _cut(edit.before, old_start, old_end, page_size)
    new_cut = _cut(edit.after, new_start, new_end, page_size)
    has_both = edit.in_string or (edit.before and edit.after)
    old_index, new_index = stop.edit.indexes if stop and has_both else (None, None)
    yield Passage(
        _excerpt(edit.before, old_start, old_cut, [hunk[:2] for hunk in hunks], old_index, REMOVED),
        _excerpt(edit.after, new_start, new_cut, [hunk[2:] for hunk in hunks], new_index, ADDED),
        stop,
    )
    if (old_cut, new_cut) != (old_end, new_end):
        size = max(byte_length(edit.before[old_cut:old_end]), byte_length(edit.after[new_cut:new_end]))
        rest = Hunk(old_cut, old_end, new_cut, new_end)
        yield fold(f"{size:,} more bytes", partial(_changed, edit, rest, hunks, None, _PAGE_CHARACTERS))


def _excerpt(
    text: str, start: int, end: int, changes: list[tuple[int, int]], highlight: int | None, style: str
) -> Excerpt:
    if highlight is not None:
        end = max(end, highlight + 1)
    source = list(text[start:end] + (_END if end > len(text) else ""))
    spans = [(max(a, start) - start, min(b, end) - start) for a, b in changes if a < end and b > start]
    for a, b in spans:
        blank = "".join(source[a:b]).isspace()
        source[a:b] = (_revealed(char, blank) for char in source[a:b])
    if highlight is not None:
        highlight -= start
        source[highlight] = _revealed(source[highlight], alone=True)
    shown = Text(visible("".join(source)))
    shown.highlight_regex("↵", FAINT)
    for a, b in spans:
        shown.stylize(style, a, b)
    if highlight is not None:
        shown.stylize(MARK, highlight, highlight + 1)
    return Excerpt("".join(source), shown, highlight)


def _revealed(char: str, alone: bool) -> str:
    """Returns a symbol for an invisible character. A space or a combining accent gets one only if `alone`."""
    if char == " ":
        return "·" if alone else char
    if char < " ":
        return char  # `visible` has a symbol for each control character.
    if is_invisible(char):
        return "␣" if unicodedata.category(char) == "Zs" else "◌"
    return "◌" if alone and not cell_len(char) else char
