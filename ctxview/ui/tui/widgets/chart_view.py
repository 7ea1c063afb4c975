"""A column chart of requests. A click on a column selects its request."""

from bisect import bisect_right
from collections.abc import Sequence

from rich.text import Text
from textual.events import Click
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ctxview.engine.analysis import Analysis
from ctxview.engine.replay.results import CallResult
from ctxview.output.text.timeline_chart import ContextChart, Segments
from ctxview.ui.tui.widgets.request_list import RequestRows
from ctxview.ui.tui.widgets.text_view import strip_of


class ChartView(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._indexes: Sequence[int] = ()
        self._results: list[CallResult] = []
        self._segments: Sequence[Segments] | None = None
        self._chart: ContextChart | None = None
        self._cursor = 0

    def show(
        self, analysis: Analysis, indexes: Sequence[int], segments: Sequence[Segments] | None = None
    ) -> None:
        """Draws the calls at these indexes. By default, a column is divided by how it was billed."""
        results = analysis.replay.results()
        self._indexes, self._results, self._segments = indexes, [results[at] for at in indexes], segments
        self.on_resize()

    def point_at(self, index: int) -> None:
        self._cursor = index
        self.refresh(Region(0, self.size.height - 1, self.size.width, 1))

    def on_resize(self) -> None:
        self._chart = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if not self._results:
            return strip_of(Text(), self)
        if self._chart is None:
            self._chart = ContextChart(self._results, *self.size, self._segments, not self.app.no_color)
        rows, cursor = self._chart.rows, max(bisect_right(self._indexes, self._cursor) - 1, 0)
        return strip_of(rows[y] if y < len(rows) else self._chart.base(cursor), self)

    def on_click(self, event: Click) -> None:
        if self._chart and (at := self._chart.request_at(event.x)) is not None:
            self.post_message(RequestRows.Chosen(self._indexes[at]))
