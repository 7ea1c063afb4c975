"""The Timeline tab: every request's way through the cache, and what the misses cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Click
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from ctxview.analysis import Analysis
from ctxview.inspection import Inspection
from ctxview.render import money, timeline, turn
from ctxview.render.growth import Growth
from ctxview.render.lanes import Lanes
from ctxview.render.palette import FAINT
from ctxview.render.text import ToWidth
from ctxview.replay.summary import Summary
from ctxview.replay.turns import Turn
from ctxview.tui.page import Selected
from ctxview.tui.request_list import RequestRows
from ctxview.tui.request_tab import EDIT, RequestTab, as_text
from ctxview.tui.selecting import Prose
from ctxview.tui.text_view import strip_of


class GrowthChart(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._turns: list[Turn] = []
        self._growth: Growth | None = None
        self._cursor = 0

    def show(self, turns: list[Turn]) -> None:
        self._turns = turns
        self.on_resize()

    def point_at(self, index: int) -> None:
        self._cursor = index
        self.refresh(Region(0, self.size.height - 1, self.size.width, 1))

    def on_resize(self) -> None:
        self._growth = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if not self._turns:
            return strip_of(Text(), self)
        growth = self._growth = self._growth or Growth(self._turns, *self.size)
        return strip_of(growth.rows[y] if y < len(growth.rows) else growth.base(self._cursor), self)

    def on_click(self, event: Click) -> None:
        if self._growth and (index := self._growth.request_at(event.x)) is not None:
            self.post_message(RequestRows.Chosen(index))


class TimelineRows(RequestRows):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.add_class("first-focus")

    def show(self, analysis: Analysis) -> None:
        super().show(analysis)
        self._lanes = Lanes(analysis.threads.ids)
        self._largest = max(call.reported_tokens or 0 for call in analysis.calls)
        self._laid_out: tuple[int, timeline.Rows] | None = None

    def scale_to(self, largest: int) -> None:
        self._largest, self._laid_out = largest, None
        self.refresh()

    def rows(self, width: int) -> timeline.Rows:
        if self._laid_out is None or self._laid_out[0] != width:
            self._laid_out = width, timeline.Rows(self.analysis, self._lanes, width, self._largest)
        return self._laid_out[1]

    def row(self, index: int, width: int) -> Text:
        return self.rows(width).row(index)


class TimelineTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.tab('diff')", "diff", tooltip="Timeline: open this request's diff"),
        EDIT,
    ]

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis
        self._summary: Summary | None = None
        self._index = 0

    def compose(self) -> ComposeResult:
        self._overview, self._chart = Prose(id="totals"), GrowthChart()
        self._rows, self._detail = TimelineRows(self._analysis), Prose()
        self._header = Static(id="columns")
        self._pane = VerticalScroll(self._detail, id="turn")
        yield from (self._overview, self._chart, self._header, self._rows, self._pane)

    def point_at(self, index: int) -> None:
        """It needs nothing but the replay, so it follows the cursor at once."""
        self._index = index
        self._rows.point_at(index)
        self._chart.point_at(index)
        self._pane.border_title = turn.heading(self._analysis, index)
        caveats = money.caveats(self._summary) if self._summary else ()
        detail, played = (
            list(turn.detail(self._analysis, index, self._summary)),
            self._analysis.replay.peek(index),
        )
        self._detail.update(Group(*detail, *caveats))
        self.selected = Selected(as_text(detail), played.loss.path if played and played.loss else None)
        self._pane.scroll_home(animate=False)

    def fill(self, view: Inspection) -> None:
        pass

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis, self._index = analysis, moved.get(self._index, 0)
        self._rows.show(analysis)

    def replayed(self, summary: Summary | None) -> None:
        replay = self._analysis.replay
        if summary is None:
            self._summary = None
            self._overview.update(Text(f"Replaying request {replay.done:,} of {len(replay.calls):,}…", FAINT))
        else:
            self._summary, turns = summary, list(replay)
            self._overview.update(ToWidth(lambda width: Group(*timeline.overview(summary, width))))
            self._chart.show(turns)
            self._rows.scale_to(max(each.tokens or 0 for each in turns))
        self._header.update(ToWidth(lambda width: Text(" ") + self._rows.rows(width - 2).header()))
        self.point_at(self._index)
