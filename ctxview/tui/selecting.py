"""Selection by mouse. Textual has it only for plain text, and not for Rich's layouts or for drawn rows."""

from __future__ import annotations

from collections.abc import Iterable

from rich.cells import cell_len
from rich.style import Style
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

_SELECTED = Style(reverse=True)


def selectable(strip: Strip, row: int, widget: Widget) -> Strip:
    if span := widget.text_selection and widget.text_selection.get_span(row):
        text = strip.text.rstrip()
        start, end = cell_len(text[: span[0]]), cell_len(text if span[1] < 0 else text[: span[1]])
        lit = strip.crop(start, end).apply_style(_SELECTED)
        strip = Strip.join([strip.crop(0, start), lit, strip.crop(end)])
    return strip.apply_offsets(0, row)


def selected_in(rows: Iterable[str], selection: Selection) -> tuple[str, str]:
    spans = ((row.rstrip(), selection.get_span(y)) for y, row in enumerate(rows))
    return "\n".join(row[span[0] : None if span[1] < 0 else span[1]] for row, span in spans if span), "\n"


class Prose(Static):
    def render_line(self, y: int) -> Strip:
        return selectable(super().render_line(y), y, self)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selected_in((self.render_line(y).text for y in range(self.size.height)), selection)
