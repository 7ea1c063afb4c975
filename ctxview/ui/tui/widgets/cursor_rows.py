"""A list of any length with a cursor. Only the visible rows are computed."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ctxview.output.text.layout import cell
from ctxview.ui.tui.widgets.text_view import strip_of


class CursorRows(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    CURSOR = "▸"
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "end(-1)", show=False),
        Binding("end", "end(1)", show=False),
    ]

    cursor = 0

    def row(self, index: int, width: int) -> Text:
        raise NotImplementedError

    def choose(self, index: int) -> None:
        """Handles the user's choice of a row."""
        self.point_at(index)

    def set_row_count(self, count: int) -> None:
        self.virtual_size = Size(0, count)
        self.refresh()

    def point_at(self, index: int) -> None:
        self.cursor = index
        self._follow_cursor()
        self.refresh()

    def on_resize(self) -> None:
        self.call_after_refresh(self._follow_cursor)

    def _follow_cursor(self) -> None:
        self.scroll_to_region(Region(0, self.cursor - 1, 1, 3), animate=False, immediate=True)

    async def action_step(self, by: int) -> None:
        self.choose(max(min(self.cursor + by, self.virtual_size.height - 1), 0))

    async def action_page(self, by: int) -> None:
        await self.action_step(by * self.scrollable_content_region.height)

    async def action_end(self, by: int) -> None:
        await self.action_step(by * self.virtual_size.height)

    def on_click(self, event: Click) -> None:
        if (index := self.row_at(event)) is not None:
            self.choose(index)

    def row_at(self, event: Click) -> int | None:
        offset = event.get_content_offset(self)
        index = offset.y + self.scroll_offset.y if offset else None
        return index if index is not None and index < self.virtual_size.height else None

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= self.virtual_size.height:
            return strip_of(Text(), self)
        row = cell(
            Text.assemble(self.CURSOR if index == self.cursor else " ", self.row(index, width - 1)), width
        )
        if index == self.cursor:
            row.stylize_before(self.get_component_rich_style("rows--cursor"))
        return strip_of(row, self)
