"""Draws the panes to a width: side by side, or one over the other where it is narrow."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxview.cache.difference import Edit
from ctxview.diff.explanation import Diff
from ctxview.diff.text_kinds import name_of
from ctxview.render.palette import BAD, FAINT, GOOD, MARK, WARN
from ctxview.render.passages import Excerpt, Line, Passage, Section
from ctxview.render.text import cell, visible, wrap

_STACK_BELOW = 72
_DIVIDER = Text(" │ ", FAINT)
_GUTTERS = (Text("- ", BAD), Text("+ ", GOOD))
_PLAIN_GUTTER = Text("  ")
_MOST_HEX = 16


class Row(NamedTuple):
    text: Text
    marks: tuple[int, ...] = ()  # The columns of the marked characters.


def is_stacked(width: int) -> bool:
    return width < _STACK_BELOW


def _pane_width(width: int) -> int:
    return width if is_stacked(width) else (width - len(_DIVIDER)) // 2


def _side_by_side(left: Row, right: Row, width: int) -> Row:
    pane = _pane_width(width)
    marks = (*left.marks, *(mark + pane + len(_DIVIDER) for mark in right.marks))
    return Row(Text.assemble(cell(left.text, pane), _DIVIDER, cell(right.text, pane)), marks)


def names(diff: Diff, width: int, pinned: bool = False) -> Text:
    left, right = (
        Text.assemble(gutter, (visible(side.name), "bold"))
        for gutter, side in zip(_GUTTERS, (diff.left, diff.right), strict=True)
    )
    if pinned:
        left.append(" (pinned)", WARN)
    return (
        cell(left + "   " + right, width)
        if is_stacked(width)
        else _side_by_side(Row(left), Row(right), width).text
    )


def rows_of(section: Section, width: int) -> list[Row]:
    if isinstance(section, Passage):
        return _passage(section, width)
    return _line(section, width)


def _line(line: Line, width: int) -> list[Row]:
    if line.right is None:
        return _wrapped(Excerpt(line.left.plain, line.left), Text(), width) or [Row(Text())]
    if not is_stacked(width):
        return [_side_by_side(Row(line.left), Row(line.right), width)]
    sides = [line.right] if line.left.plain == line.right.plain else [line.left, line.right]
    return [Row(cell(side, width)) for side in sides if side]


def _passage(passage: Passage, width: int) -> list[Row]:
    pane = _pane_width(width)
    if passage.is_shared:
        left = right = _wrapped(passage.left, _PLAIN_GUTTER, pane)
    else:
        left, right = (
            _wrapped(*side, pane) for side in zip((passage.left, passage.right), _GUTTERS, strict=True)
        )
    if is_stacked(width):
        return left if passage.is_shared else left + right
    return [_side_by_side(*sides, width) for sides in zip_longest(left, right, fillvalue=Row(Text()))]


def _wrapped(excerpt: Excerpt, gutter: Text, width: int) -> list[Row]:
    spans = list(wrap(excerpt.source, width - len(gutter)))
    rows = []
    for (start, end), part in zip(spans, excerpt.text.divide(end for _, end in spans[:-1]), strict=False):
        mark = excerpt.mark
        marks = (
            (len(gutter) + cell_len(part.plain[: mark - start]),)
            if mark is not None and start <= mark < end
            else ()
        )
        rows.append(Row(Text.assemble(gutter, part), marks))
    return rows


def carets(row: Row) -> Text:
    """For output that has no colour to mark the byte with."""
    return Text("".join("^" if column in row.marks else " " for column in range(row.marks[-1] + 1)))


def hex_rows(edit: Edit, width: int) -> Iterator[Text]:
    """The bytes around the first that differs. A change of structure has none."""
    if not edit.in_string:
        return
    left, right = (
        Text.assemble(gutter, _hex(text, index, edit.bytes_in, _pane_width(width) - len(gutter)))
        for gutter, text, index in zip(_GUTTERS, (edit.before, edit.after), edit.indexes, strict=True)
    )
    if is_stacked(width):
        yield from (cell(left, width), cell(right, width))
    else:
        yield _side_by_side(Row(left), Row(right), width).text


def _hex(text: str, index: int, bytes_in: int, width: int) -> Text:
    char = text[index : index + 1]
    name = name_of(char) if char else "the end"
    count = min(max((width - len("U+10FFFF") - 2) // 3, 3), _MOST_HEX)
    ahead = text[index : index + count].encode()
    behind = (text[max(index - count, 0) : index].encode() + ahead[:bytes_in])[-(count // 2) :]
    marked, rest = ahead[bytes_in : bytes_in + 1], ahead[bytes_in + 1 :][: count - count // 2 - 1]
    row = Text.assemble((behind.hex(" "), FAINT), "[", (marked.hex() or "--", MARK), "]", rest.hex(" "), "  ")
    return row.append(name if len(row) + len(name) <= width else name.split()[0] if char else "end", FAINT)
