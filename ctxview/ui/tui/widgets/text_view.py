"""Text widgets that support mouse selection. `TextView` draws only the visible rows of a long text."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.geometry import Offset, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from ctxview.output.text.layout import visible, wrap
from ctxview.output.text.palette import MATCH

_SELECTED = Style(reverse=True)


def selectable(strip: Strip, row: int, widget: Widget) -> Strip:
    if span := widget.text_selection and widget.text_selection.get_span(row):
        text = strip.text.rstrip()
        start, end = cell_len(text[: span[0]]), cell_len(text if span[1] < 0 else text[: span[1]])
        highlighted = strip.crop(start, end).apply_style(_SELECTED)
        strip = Strip.join([strip.crop(0, start), highlighted, strip.crop(end)])
    return strip.apply_offsets(0, row)


def selected_in(rows: Iterable[str], selection: Selection) -> tuple[str, str]:
    spans = ((row.rstrip(), selection.get_span(y)) for y, row in enumerate(rows))
    return "\n".join(row[span[0] : None if span[1] < 0 else span[1]] for row, span in spans if span), "\n"


class SelectableText(Static):
    def render_line(self, y: int) -> Strip:
        return selectable(super().render_line(y), y, self)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selected_in((self.render_line(y).text for y in range(self.size.height)), selection)


class TextView(ScrollView, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self._query: re.Pattern[str] | None = None
        self._rows: list[tuple[int, int]] = []
        self._wrapped_to = 0

    def show(self, heading: Text, text: str, query: str = "") -> None:
        self.border_title = heading
        pattern = re.compile(re.escape(query), re.IGNORECASE) if query else None
        if (text, pattern) != (self.text, self._query):
            self.text, self._query = text, pattern
            self._lay_out()

    def on_resize(self) -> None:
        if self._wrapped_to != self.scrollable_content_region.width:
            self._lay_out()

    def _lay_out(self) -> None:
        self._wrapped_to = self.scrollable_content_region.width or 80
        self._rows = list(wrap(self.text, self._wrapped_to))
        self.virtual_size = Size(self._wrapped_to, len(self._rows))
        found = self._query.search(self.text) if self._query else None
        row = bisect_right(self._rows, found.start(), key=lambda row: row[1]) if found else 0
        self.call_after_refresh(self.scroll_to, y=max(row - 2, 0), animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        start, end = self._rows[y] if y < len(self._rows) else (0, 0)
        row = Text(visible(self.text[start:end].removesuffix("\n").replace("\t", " ")))
        if self._query:
            reach = len(self._query.pattern)  # A match can continue across the edge of the row.
            for found in self._query.finditer(self.text, max(start - reach, 0), end + reach):
                row.stylize(MATCH, max(found.start() - start, 0), max(found.end() - start, 0))
        return selectable(strip_of(row, self), y, self)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """Returns the selected part of the original text, without the line breaks that wrapping adds."""

        def index(at: Offset | None, default: int) -> int:
            if at is None or at.y >= len(self._rows):
                return default
            start, end = self._rows[at.y]
            return min(start + at.x, end)

        return self.text[index(selection.start, 0) : index(selection.end, len(self.text))], "\n"


def strip_of(row: Text, widget: Widget) -> Strip:
    segments = Text.assemble(row).render(widget.app.console)  # `render` alone drops the base style.
    strip = Strip(segments).adjust_cell_length(widget.scrollable_content_region.width)
    return strip.apply_style(widget.rich_style)
