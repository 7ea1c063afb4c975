"""The two sides of a diff as one scrolling view. Only the visible rows are drawn."""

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

from ctxview.output.text.diff_excerpts import DifferenceStop, DiffLine, Section
from ctxview.output.text.diff_rows import DiffRow, rows_of
from ctxview.output.text.layout import cell
from ctxview.ui.tui.widgets.text_view import selectable, selected_in, strip_of

_ROWS_ABOVE = 4  # Rows to keep visible above a difference, if there is room.


class DiffPanes(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"diff-panes--current"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "unfold", "open", tooltip="Diff: expand the highlighted section (or click one)")
    ]

    @dataclass
    class Moved(Message):
        difference: DifferenceStop | None
        number: int
        count: int
        more: bool  # Whether there are more differences that have not been computed yet.

    def __init__(self, classes: str) -> None:
        super().__init__(classes=classes)
        self._sections: list[Section] = []
        self._rows: list[tuple[Section, DiffRow]] = []
        self._drawn: dict[Section, list[DiffRow]] = {}
        self._width = 0
        self._current: Section | None = None
        self.is_unfolded = False

    def show(self, sections: list[Section]) -> None:
        self._sections, self._drawn = sections, {}
        self._set_unfolded(False)
        self._lay_out()
        self._go_to(next(iter(self._stops()), None))

    def step(self, by: int) -> None:
        """Moves to the next or previous difference, and wraps around at the ends."""
        stops = self._stops()
        if self._current not in stops:
            return
        number = stops.index(self._current) + by
        while number == len(stops) and (more := self._fold_with_more_stops()):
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
            elif isinstance(section, DiffLine) and section.opens:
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
        elif isinstance(section, DiffLine) and section.opens and section is self._fold_in_view():
            row = row.copy()
            start = len(row.plain) - len(row.plain.lstrip(" │"))
            row.stylize("reverse", start, start + 1)
        return selectable(strip_of(row, self), y, self)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selected_in((row.text.plain for _, row in self._rows), selection)

    def _set_unfolded(self, is_unfolded: bool) -> None:
        """Updates the bindings, because Escape collapses expanded sections and otherwise goes back."""
        if is_unfolded != self.is_unfolded:
            self.is_unfolded = is_unfolded
            self.refresh_bindings()

    def _fold_in_view(self) -> DiffLine | None:
        """Returns the collapsed section that Enter expands.

        It is the one closest to the middle of the view, or to the top or bottom when scrolled to that end.
        """
        top, height = self.scroll_offset.y, self.scrollable_content_region.height
        in_view = enumerate(self._rows[top : top + height])
        folds = {y: each for y, (each, _) in in_view if isinstance(each, DiffLine) and each.opens}
        target_row = 0 if not top else height if top >= self.max_scroll_y else height // 2
        return folds[min(folds, key=lambda y: abs(y - target_row))] if folds else None

    def _stops(self) -> list[Section]:
        return [section for section in self._sections if section.stop]

    def _fold_with_more_stops(self) -> DiffLine | None:
        folds = (each for each in self._sections if isinstance(each, DiffLine) and each.hides_stops)
        return next(folds, None)

    def _open(self, fold: DiffLine) -> None:
        inside: Iterable[Section] = fold.opens() if fold.opens else ()
        index = self._sections.index(fold)
        self._sections[index : index + 1] = inside
        self._set_unfolded(True)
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
        has_more = self._fold_with_more_stops() is not None
        self.post_message(self.Moved(current.stop if current else None, number, len(stops), has_more))

    def _scroll_to_current(self) -> None:
        rows = [(y, row) for y, (section, row) in enumerate(self._rows) if section is self._current]
        marked = [y for y, row in rows if row.marks] or [y for y, _ in rows[:1]] or [0]
        height = self.scrollable_content_region.height
        room = max(height - (marked[-1] - marked[0]) - 2, 0)
        top = 0 if marked[-1] < height - 2 else marked[0] - min(max(_ROWS_ABOVE, height // 3), room)
        self.scroll_to(y=max(top, 0), animate=False, immediate=True)
