"""Draws the two panes of a diff side by side, or one above the other in a narrow terminal."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.diff.classify_text import character_name
from ctxview.engine.diff.explain import Diff
from ctxview.output.text.diff_excerpts import DiffLine, Excerpt, Passage, Section
from ctxview.output.text.layout import cell, visible, wrap
from ctxview.output.text.palette import BAD, FAINT, GOOD, MARK, WARN

_STACK_BELOW = 72
_DIVIDER = Text(" │ ", FAINT)
_GUTTERS = (Text("- ", BAD), Text("+ ", GOOD))
_PLAIN_GUTTER = Text("  ")
_MAX_HEX = 16


class DiffRow(NamedTuple):
    text: Text
    marks: tuple[int, ...] = ()  # The columns of the highlighted characters.


def is_stacked(width: int) -> bool:
    return width < _STACK_BELOW


def _pane_width(width: int) -> int:
    return width if is_stacked(width) else (width - len(_DIVIDER)) // 2


def _side_by_side(left: DiffRow, right: DiffRow, width: int) -> DiffRow:
    pane = _pane_width(width)
    marks = (*left.marks, *(column + pane + len(_DIVIDER) for column in right.marks))
    return DiffRow(Text.assemble(cell(left.text, pane), _DIVIDER, cell(right.text, pane)), marks)


def names(diff: Diff, width: int, pinned: bool = False) -> Text:
    left, right = (
        Text.assemble(gutter, (visible(side.name), "bold"))
        for gutter, side in zip(_GUTTERS, (diff.left, diff.right), strict=True)
    )
    if pinned:
        left.append(" (pinned)", WARN)
    if is_stacked(width):
        return cell(left + "   " + right, width)
    return _side_by_side(DiffRow(left), DiffRow(right), width).text


def rows_of(section: Section, width: int) -> list[DiffRow]:
    if isinstance(section, Passage):
        return _passage(section, width)
    return _line(section, width)


def _line(line: DiffLine, width: int) -> list[DiffRow]:
    if line.right is None:
        return _wrapped(Excerpt(line.left.plain, line.left), Text(), width) or [DiffRow(Text())]
    if not is_stacked(width):
        return [_side_by_side(DiffRow(line.left), DiffRow(line.right), width)]
    sides = [line.right] if line.left.plain == line.right.plain else [line.left, line.right]
    return [DiffRow(cell(side, width)) for side in sides if side]


def _passage(passage: Passage, width: int) -> list[DiffRow]:
    pane = _pane_width(width)
    if passage.is_shared:
        left = right = _wrapped(passage.left, _PLAIN_GUTTER, pane)
    else:
        left, right = _wrapped(passage.left, _GUTTERS[0], pane), _wrapped(passage.right, _GUTTERS[1], pane)
    if is_stacked(width):
        return left if passage.is_shared else left + right
    return [_side_by_side(*sides, width) for sides in zip_longest(left, right, fillvalue=DiffRow(Text()))]


def _wrapped(excerpt: Excerpt, gutter: Text, width: int) -> list[DiffRow]:
    spans = list(wrap(excerpt.source, width - len(gutter)))
    rows = []
    for (start, end), part in zip(spans, excerpt.text.divide(end for _, end in spans[:-1]), strict=False):
        row, index = DiffRow(Text.assemble(gutter, part)), excerpt.highlight
        if index is not None and start <= index < end:
            row = DiffRow(row.text, (len(gutter) + cell_len(part.plain[: index - start]),))
        rows.append(row)
    return rows


def carets(row: DiffRow) -> Text:
    """Returns a line with `^` below each highlighted character, for output without colour."""
    return Text("".join("^" if column in row.marks else " " for column in range(row.marks[-1] + 1)))


def hex_rows(edit: Edit, width: int) -> Iterator[Text]:
    """Yields the bytes around the first byte that differs. Yields nothing for a change of structure."""
    if not edit.in_string:
        return
    left, right = (
        Text.assemble(gutter, _hex(text, index, edit.bytes_in, _pane_width(width) - len(gutter)))
        for gutter, text, index in zip(_GUTTERS, (edit.before, edit.after), edit.indexes, strict=True)
    )
    if is_stacked(width):
        yield from (cell(left, width), cell(right, width))
    else:
        yield _side_by_side(DiffRow(left), DiffRow(right), width).text


def _hex(text: str, index: int, bytes_in: int, width: int) -> Text:
    char = text[index : index + 1]
    name = character_name(char) if char else "the end"
    count = min(max((width - len("U+10FFFF") - 2) // 3, 3), _MAX_HEX)
    ahead = text[index : index + count].encode()
    behind = (text[max(index - count, 0) : index].encode() + ahead[:bytes_in])[-(count // 2) :]
    marked, rest = ahead[bytes_in : bytes_in + 1], ahead[bytes_in + 1 :][: count - count // 2 - 1]
    row = Text.assemble((behind.hex(" "), FAINT), "[", (marked.hex() or "--", MARK), "]", rest.hex(" "), "  ")
    return row.append(name if len(row) + len(name) <= width else name.split()[0] if char else "end", FAINT)
