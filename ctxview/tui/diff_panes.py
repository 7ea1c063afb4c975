"""The two panes, as one scrolling view. Only the rows in view are drawn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from ctxview.render.diff_rows import Row, rows_of
from ctxview.render.passages import Line, Section, Stop
from ctxview.render.text import cell
from ctxview.tui.selecting import selectable, selected_in
from ctxview.tui.text_view import strip_of

_ROWS_ABOVE = 4  # Kept in view over a difference, where there is room.


class DiffPanes(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"diff-panes--current"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "unfold", "open", tooltip="Diff: open the lit fold, or click any")
    ]

    @dataclass
    class Moved(Message):
        difference: Stop | None
        number: int
        count: int
        more: bool  # There are others, which have not been worked out yet.

    def __init__(self, classes: str) -> None:
        super().__init__(classes=classes)
        self._sections: list[Section] = []
        self._rows: list[tuple[Section, Row]] = []
        self._drawn: dict[Section, list[Row]] = {}
        self._width = 0
        self._current: Section | None = None
        self.is_unfolded = False

    def show(self, sections: list[Section]) -> None:
        self._sections, self._drawn = sections, {}
        self._note_unfolded(False)
        self._lay_out()
        self._go_to(next(iter(self._stops()), None))

    def step(self, by: int) -> None:
        """Goes round from the last difference to the first."""
        stops = self._stops()
        if self._current not in stops:
            return
        number = stops.index(self._current) + by
        while number == len(stops) and (more := self._more()):
            self._open(more)
            stops = self._stops()
        self._go_to(stops[number % len(stops)])

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self._drawn = {}
            self._lay_out()
        self.call_after_refresh(self._scroll_to_current)

    def on_click(self, event: Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (y := offset.y + self.scroll_offset.y) < len(self._rows):
            section = self._rows[y][0]
            if section.stop:
                self._go_to(section)
            elif isinstance(section, Line) and section.opens:
                self._open(section)

    def action_unfold(self) -> None:
        if fold := self._fold_in_view():
            self._open(fold)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self._rows):
            return strip_of(Text(), self)
        section, (row, _) = self._rows[y]
        if section is self._current:
            row = cell(row, self._width)
            row.stylize_before(self.get_component_rich_style("diff-panes--current"))
        elif isinstance(section, Line) and section.opens and section is self._fold_in_view():
            row = row.copy()
            start = len(row.plain) - len(row.plain.lstrip(" │"))
            row.stylize("reverse", start, start + 1)
        return selectable(strip_of(row, self), y, self)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selected_in((row.text.plain for _, row in self._rows), selection)

    def _note_unfolded(self, is_unfolded: bool) -> None:
        """Escape folds again if it can, and otherwise goes back."""
        if is_unfolded != self.is_unfolded:
            self.is_unfolded = is_unfolded
            self.refresh_bindings()

    def _fold_in_view(self) -> Line | None:
        """The one that Enter opens: the nearest to the middle of the view, or to the end that it is at."""
        top, height = self.scroll_offset.y, self.scrollable_content_region.height
        in_view = enumerate(self._rows[top : top + height])
        folds = {y: each for y, (each, _) in in_view if isinstance(each, Line) and each.opens}
        aim = 0 if not top else height if top >= self.max_scroll_y else height // 2
        return folds[min(folds, key=lambda y: abs(y - aim))] if folds else None

    def _stops(self) -> list[Section]:
        return [section for section in self._sections if section.stop]

    def _more(self) -> Line | None:
        return next((each for each in self._sections if isinstance(each, Line) and each.hides_stops), None)

    def _open(self, fold: Line) -> None:
        inside: Iterable[Section] = fold.opens() if fold.opens else ()
        index = self._sections.index(fold)
        self._sections[index : index + 1] = inside
        self._note_unfolded(True)
        self._lay_out()
        self._announce()

    def _lay_out(self) -> None:
        self._width = self.scrollable_content_region.width or 80
        for section in self._sections:
            if section not in self._drawn:
                self._drawn[section] = rows_of(section, self._width)
        self._rows = [(section, row) for section in self._sections for row in self._drawn[section]]
        self.virtual_size = Size(self._width, len(self._rows))
        self.refresh()

    def _go_to(self, section: Section | None) -> None:
        self._current = section
        self._announce()
        self.call_after_refresh(self._scroll_to_current)

    def _announce(self) -> None:
        stops, current = self._stops(), self._current
        number = stops.index(current) + 1 if current else 0
        self.post_message(
            self.Moved(current.stop if current else None, number, len(stops), self._more() is not None)
        )

    def _scroll_to_current(self) -> None:
        rows = [(y, row) for y, (section, row) in enumerate(self._rows) if section is self._current]
        marked = [y for y, row in rows if row.marks] or [y for y, _ in rows[:1]] or [0]
        height = self.scrollable_content_region.height
        room = max(height - (marked[-1] - marked[0]) - 2, 0)
        top = 0 if marked[-1] < height - 2 else marked[0] - min(max(_ROWS_ABOVE, height // 3), room)
        self.scroll_to(y=max(top, 0), animate=False, immediate=True)
