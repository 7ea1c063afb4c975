"""Makes recorded text safe to show, and fits it into cells, rows and tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

if TYPE_CHECKING:
    from ctxview.domain.location import Location
    from ctxview.util.source_files import SourceLine

_INVISIBLE = (
    *range(0x80, 0xA0),  # Terminals act on these control characters too.
    *(0xAD, 0x61C, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),  # From file names that are not UTF-8.
)
_REPLACEMENTS = {code: 0x2400 + code for code in range(0x20)} | {0x7F: 0x2421, 9: 0x21E5, 10: 0x21B5}
_REPLACEMENTS |= dict.fromkeys(_INVISIBLE, 0x25CC)
Cell = str | Text


def visible(text: str) -> str:
    """Replaces each unsafe character with one symbol, so offsets stay valid. Use it on all recorded text."""
    return text if text.isprintable() else text.translate(_REPLACEMENTS)


def cell(text: str | Text, width: int, style: str = "") -> Text:
    """Cuts or pads the text to exactly `width` columns."""
    fitted = text.copy() if isinstance(text, Text) else Text(visible(text), style)
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def wrap(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Yields the start and end index of each row. A row includes its newline."""
    start, width = 0, max(width, 2)
    while start < len(text):
        newline = text.find("\n", start, start + width)
        end = newline + 1 if newline >= 0 else min(start + width, len(text))
        while not text[start:end].isascii() and (excess := cell_len(visible(text[start:end])) - width) > 0:
            end -= (excess + 1) // 2
        if end < len(text) and text[end - 1] != "\n":
            end = text.rfind(" ", (start + end) // 2, end) + 1 or end
        yield start, end
        start = end


@dataclass(frozen=True)
class ToWidth:
    """A renderable that is drawn once the width is known."""

    draw: Callable[[int], RenderableType]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.draw(options.max_width)


def table(columns: Mapping[str, Sequence[Cell]], left: Sequence[str]) -> Iterator[Text]:
    """Yields a table without its empty columns. Columns are right-aligned unless they are named in `left`."""
    filled = [
        (name in left, [Text(name, "bold"), *map(Text.assemble, cells)])
        for name, cells in columns.items()
        if any(cells)
    ]
    for is_left, cells in filled:
        width = max(each.cell_len for each in cells)
        for each in cells:
            each.align("left" if is_left else "right", width)
    yield Text()
    for row in zip(*(cells for _, cells in filled), strict=True):
        line = Text("  ").join(row)
        line.rstrip()
        yield line


def place(location: Location) -> str:
    """Formats a path and its byte offset. A parameter gets no offset, since one in a model id is no help."""
    has_byte = location.offset is not None and not location.is_parameter
    return visible(str(location)) + (f", byte {location.offset:,}" if has_byte else "")


def source_text(source: SourceLine) -> Text:
    return Text(visible(str(source)), "bold underline")


def short_model(model: str) -> str:
    return visible(model.removeprefix("claude-") or "no model")


def fitted_table(
    columns: Mapping[str, Sequence[Cell]], left: Sequence[str], width: int, may_drop: Sequence[str]
) -> list[Text]:
    """Returns a table that leaves out the columns in `may_drop`, one by one, until it fits the width."""
    rows = list(table(columns, left))
    if not may_drop or max(row.cell_len for row in rows) <= width:
        return rows
    kept = {name: cells for name, cells in columns.items() if name != may_drop[0]}
    return fitted_table(kept, left, width, may_drop[1:])
