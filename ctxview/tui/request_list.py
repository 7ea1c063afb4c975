"""Lists with a row for each request. Only the rows in view are worked out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ctxview.analysis import Analysis
from ctxview.render.palette import WARN
from ctxview.render.text import cell
from ctxview.render.verdict import brief
from ctxview.tui.text_view import strip_of


class RequestRows(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"request-list--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.step(-1)", show=False),
        Binding("down", "app.step(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "app.jump(0)", show=False),
        Binding("end", "app.jump(-1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self._cursor = 0
        self.show(analysis)

    def show(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.virtual_size = Size(0, len(analysis.calls))

    def row(self, index: int, width: int) -> Text:
        raise NotImplementedError

    def point_at(self, index: int) -> None:
        self._cursor = index
        self._follow_cursor()
        self.refresh()

    def on_resize(self) -> None:
        self.call_after_refresh(self._follow_cursor)

    def _follow_cursor(self) -> None:
        self.scroll_to_region(Region(0, self._cursor - 1, 1, 3), animate=False, immediate=True)

    async def action_page(self, by: int) -> None:
        await self.run_action(f"app.step({by * self.scrollable_content_region.height})")

    def on_click(self, event: Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < len(self.analysis.calls):
            self.post_message(self.Chosen(index))

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= len(self.analysis.calls):
            return strip_of(Text(), self)
        row = cell(Text.assemble("▸" if index == self._cursor else " ", self.row(index, width - 1)), width)
        if index == self._cursor:
            row.stylize_before(self.get_component_rich_style("request-list--cursor"))
        return strip_of(row, self)


class RequestList(RequestRows):
    """Where each request first differs from the one it continues."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.border_title = "Requests"
        self.pinned: int | None = None

    def show(self, analysis: Analysis) -> None:
        super().show(analysis)
        self._thread_width = min(max(map(len, analysis.threads.names)), 14)

    def row(self, index: int, width: int) -> Text:
        analysis = self.analysis
        time = analysis.calls[index].time
        return Text.assemble(
            f"{index + 1:>{len(str(len(analysis.calls))) + 1}}  ",
            f"{time:%H:%M:%S}  " if time else "",
            cell(analysis.threads.names[index], self._thread_width),
            "  ",
            ("pinned  ", WARN) if index == self.pinned else "",
            brief(analysis, index),
        )
