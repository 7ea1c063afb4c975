"""Every request, and where it first differs from the one it continues. Only rows in view are compared."""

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


class RequestList(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"request-list--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.step(-1)", show=False),
        Binding("down", "app.step(1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.border_title = "Requests"
        self.virtual_size = Size(0, len(analysis.calls))
        self._analysis = analysis
        self._cursor = 0
        self._pinned: int | None = None
        self._thread_width = min(max(map(len, analysis.threads.names)), 14)

    def point_at(self, index: int, pinned: int | None) -> None:
        self._cursor, self._pinned = index, pinned
        self.call_after_refresh(self.scroll_to_region, Region(0, index - 1, 1, 3), animate=False)
        self.refresh()

    def on_click(self, event: Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < len(self._analysis.calls):
            self.post_message(self.Chosen(index))

    def render_line(self, y: int) -> Strip:
        index, analysis = y + self.scroll_offset.y, self._analysis
        if index >= len(analysis.calls):
            return strip_of(Text(), self)
        time = analysis.calls[index].time
        row = Text.assemble(
            f"{'▸' if index == self._cursor else ' '}{index + 1:>{len(str(len(analysis.calls))) + 1}}  ",
            f"{time:%H:%M:%S}  " if time else "",
            cell(analysis.threads.names[index], self._thread_width),
            "  ",
            ("pinned  ", WARN) if index == self._pinned else "",
            brief(analysis, index),
        )
        row = cell(row, self.scrollable_content_region.width)
        if index == self._cursor:
            row.stylize_before(self.get_component_rich_style("request-list--cursor"))
        return strip_of(row, self)
