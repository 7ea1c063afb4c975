"""Makes recorded text safe to show, and fits it to a width."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

_UNSEEN = (
    *range(0x80, 0xA0),  # Terminals obey these controls too.
    *(0xAD, 0x61C, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),  # From file names that are not UTF-8.
)
_STAND_INS = {code: 0x2400 + code for code in range(0x20)} | {0x7F: 0x2421, 9: 0x21E5, 10: 0x21B5}
_STAND_INS |= dict.fromkeys(_UNSEEN, 0x25CC)


def visible(text: str) -> str:
    """Every recorded string passes through here. One character for one, so offsets still hold."""
    return text if text.isprintable() else text.translate(_STAND_INS)


def cell(text: str | Text, width: int, style: str = "") -> Text:
    """Cut or padded to exactly `width` columns."""
    fitted = text.copy() if isinstance(text, Text) else Text(visible(text), style)
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def wrap(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Where each row starts and ends. A row holds its newline."""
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
