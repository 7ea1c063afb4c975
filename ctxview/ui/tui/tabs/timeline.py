"""The Timeline tab: what each request read from and wrote to the cache, and what the misses cost."""

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.report.summary import Summary
from ctxview.output.text import timeline, timeline_detail
from ctxview.output.text.caveats import all_caveats
from ctxview.output.text.layout import ToWidth
from ctxview.output.text.palette import FAINT
from ctxview.output.text.timeline import Lanes
from ctxview.ui.tui.screens.base import Selected
from ctxview.ui.tui.tabs.base import EDIT, RequestTab, as_text
from ctxview.ui.tui.widgets.chart_view import ChartView
from ctxview.ui.tui.widgets.request_list import RequestRows
from ctxview.ui.tui.widgets.text_view import SelectableText


class TimelineRows(RequestRows):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.add_class("first-focus")

    def show(self, analysis: Analysis) -> None:
        super().show(analysis)
        self._lanes = Lanes(analysis.threads.ids)
        self._largest = max(call.reported_tokens or 0 for call in analysis.calls)
        self._laid_out: tuple[int, timeline.TimelineLayout] | None = None

    def scale_to(self, largest: int) -> None:
        self._largest, self._laid_out = largest, None
        self.refresh()

    def rows(self, width: int) -> timeline.TimelineLayout:
        if self._laid_out is None or self._laid_out[0] != width:
            self._laid_out = width, timeline.TimelineLayout(self.analysis, self._lanes, width, self._largest)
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
        self._overview, self._chart = SelectableText(id="totals"), ChartView()
        self._rows, self._detail = TimelineRows(self._analysis), SelectableText()
        self._header = Static(id="columns")
        self._pane = VerticalScroll(self._detail, id="call")
        yield from (self._overview, self._chart, self._header, self._rows, self._pane)

    def point_at(self, index: int) -> None:
        """Selects a request. This tab needs only the replay, so it does not wait for an inspection."""
        self._index = index
        self._rows.point_at(index)
        self._chart.point_at(index)
        self._pane.border_title = timeline_detail.heading(self._analysis[index])
        caveats = all_caveats(self._summary) if self._summary else ()
        detail = list(timeline_detail.detail(self._analysis[index], self._summary))
        result = self._analysis[index].result_if_ready
        miss = result.detected_miss if result else None
        self._detail.update(Group(*detail, *caveats))
        self.selected = Selected(as_text(detail), str(miss.location or "") if miss else None)
        self._pane.scroll_home(animate=False)

    def fill(self, inspection: Inspection) -> None:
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
            self._summary, results = summary, replay.results()
            self._overview.update(ToWidth(lambda width: Group(*timeline.overview(summary, width))))
            self._chart.show(self._analysis, range(len(results)))
            self._rows.scale_to(max(each.tokens or 0 for each in results))
        self._header.update(ToWidth(lambda width: Text(" ") + self._rows.rows(width - 2).header()))
        self.point_at(self._index)
