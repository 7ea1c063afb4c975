"""The Cost tab: a chart of the context over the session, above a tree of what each item cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.events import Click, Resize
from textual.message import Message
from textual.widgets import Static

from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.cost.groups import useful_keys
from ctxview.features.avoidable import Avoidable, avoidable_in
from ctxview.output.text import cost_chart, cost_page, cost_tree, costs, links
from ctxview.output.text.caveats import price_caveats
from ctxview.output.text.cost_tree import CostBranch
from ctxview.output.text.jump_target import JumpTarget
from ctxview.output.text.layout import ToWidth, visible
from ctxview.output.text.palette import FAINT, KEY
from ctxview.ui.tui.messages import Failed, Jump
from ctxview.ui.tui.screens.base import Selected, in_background
from ctxview.ui.tui.tabs.base import RequestTab
from ctxview.ui.tui.widgets.chart_view import ChartView
from ctxview.ui.tui.widgets.cursor_rows import CursorRows
from ctxview.ui.tui.widgets.text_view import SelectableText, TextView
from ctxview.util.errors import CtxviewError
from ctxview.util.format import counted

_MIN_WIDTH_FOR_COLUMNS = 130


class _Costs(NamedTuple):
    analysis: Analysis
    avoidable: list[Avoidable]
    chart: cost_chart.KindChart
    keys: list[str]

    @classmethod
    def of(cls, analysis: Analysis) -> "_Costs":
        return cls(
            analysis, avoidable_in(analysis), cost_chart.kind_chart(analysis), useful_keys(analysis.ledger)
        )


class CostTree(CursorRows):
    CURSOR = " "
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "activate", "open", tooltip="Cost: open a group, or show an item where it arrived"),
        Binding("right", "open(True)", show=False),
        Binding("left", "open(False)", show=False),
    ]

    @dataclass
    class Moved(Message):
        branch: CostBranch
        is_activated: bool = False

    def __init__(self) -> None:
        super().__init__(classes="first-focus")
        self._top: list[CostBranch] = []
        self._rows: list[CostBranch] = []
        self._opened: set[tuple[object, ...]] = set()
        self._total = 0.0

    def show(self, top: list[CostBranch], total: float) -> None:
        chosen = self._rows[self.cursor].key if self._rows else None
        first = int(not self._rows and bool(self._opened))  # `open_avoidable` was called before this.
        self._top, self._total = top, total
        self._list_rows()
        self.choose(next((at for at, row in enumerate(self._rows) if row.key == chosen), first))

    def open_avoidable(self) -> None:
        self._opened.add(cost_tree.AVOIDABLE)
        self._list_rows()
        self.choose(min(1, len(self._rows)))

    def close_avoidable(self) -> None:
        self._opened.discard(cost_tree.AVOIDABLE)

    def _list_rows(self) -> None:
        self._rows = list(cost_tree.visible_rows(self._top, self._opened))
        self.set_row_count(len(self._rows))

    def row(self, index: int, width: int) -> Text:
        branch = self._rows[index]
        largest = next(each.usd for each in self._top if each.key != cost_tree.AVOIDABLE)
        return cost_tree.row(branch, branch.key in self._opened, self._total, largest, width)

    def choose(self, index: int) -> None:
        self.point_at(index)
        if self._rows:
            self.post_message(self.Moved(self._rows[index]))

    def action_open(self, opens: bool) -> None:
        if not self._rows:
            return
        branch = self._rows[self.cursor]
        if branch.load and opens != (branch.key in self._opened):
            self._opened ^= {branch.key}
            self._list_rows()
        elif not opens and branch.depth:
            self.choose(max(at for at in range(self.cursor) if self._rows[at].depth < branch.depth))

    def action_activate(self) -> None:
        if self._rows and (branch := self._rows[self.cursor]).load:
            self.action_open(branch.key not in self._opened)
        elif self._rows:
            self.post_message(self.Moved(branch, is_activated=True))

    def on_click(self, event: Click) -> None:
        if event.chain == 2:
            self.action_activate()


class CostTab(RequestTab):
    """The cost of the whole recording. It is computed only while this tab is visible."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "regroup(1)", "group by", tooltip="Cost: group by the next key, such as tool or file"),
        Binding("G", "regroup(-1)", show=False, tooltip="Cost: group by the previous key"),
    ]
    lesson = cost_page.LESSON

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis, self._key, self._is_working = analysis, "kind", False
        self._costs: _Costs | None = None

    def compose(self) -> ComposeResult:
        self._heading = SelectableText(Text("Adding up the items…", FAINT), id="bill")
        self._chart, self._legend, self._tree, self._text = (
            ChartView(),
            Static(id="kinds"),
            CostTree(),
            TextView(),
        )
        yield from (self._heading, self._chart, self._legend, Container(self._tree, self._text, id="items"))

    def on_resize(self, event: Resize) -> None:
        self.set_class(event.size.width >= _MIN_WIDTH_FOR_COLUMNS, "wide")

    def fill(self, inspection: Inspection) -> None:
        self._start()

    def present(self, inspection: Inspection) -> None:
        if self.jump_target:  # The headline links here, to the first avoidable content.
            self._tree.open_avoidable()
        super().present(inspection)

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis = analysis
        self._start()

    def on_show(self) -> None:
        self._start()

    def _start(self) -> None:
        is_current = self._costs and self._costs.analysis is self._analysis
        if self.may_start and not (self._is_working or is_current):
            self._is_working = True
            self._add_up(self._analysis)

    @work
    async def _add_up(self, analysis: Analysis) -> None:
        try:
            self._costs = found = await in_background(partial(_Costs.of, analysis))
        except CtxviewError as error:
            self.post_message(Failed(error))
            return
        self._chart.show(analysis, found.chart.indexes, found.chart.segments)
        self._legend.update(ToWidth(partial(cost_chart.legend, found.chart.kinds)))
        self.action_regroup(0)
        self._is_working = False
        self._start()

    def action_regroup(self, step: int) -> None:
        if self._costs is None:
            return
        analysis, avoidable, _, keys = self._costs
        self._key = keys[(keys.index(self._key) + step) % len(keys)] if self._key in keys else keys[0]
        totals = analysis.summary.totals
        bill, extent = costs.bill(totals), f" in {counted(totals.requests, 'request')}, by "
        advice = links.to_action("What to change", "5", "screen.tab('advice')")
        self._heading.update(
            Text.assemble("Cost ", (bill, "bold"), extent, (visible(self._key), KEY), ". ", advice)
        )
        if step:
            self._tree.close_avoidable()  # It is the same for every key, and would hide the new groups.
        self._tree.show(cost_tree.top_branches(analysis, self._key, avoidable), totals.cost.usd or 0)
        if not totals.cost.usd:
            self._text.show(Text(), "\n".join(each.plain for each in price_caveats(analysis.summary)))

    def on_cost_tree_moved(self, event: CostTree.Moved) -> None:
        if self._costs is None:
            return
        analysis, branch = self._costs.analysis, event.branch
        heading, text = cost_tree.detail(analysis, branch)
        self._text.show(Text(heading), text)
        self.selected = Selected(text, branch.leaf.item.path if branch.leaf else None)
        if branch.avoidable:
            target = JumpTarget.of_avoidable(analysis, branch.avoidable)
        elif branch.leaf:
            target = JumpTarget.of_item(analysis, branch.leaf.item)
        else:
            return
        self._chart.point_at(target.call)
        if event.is_activated:
            self.post_message(Jump(target))

    def point_at(self, index: int) -> None:
        self._chart.point_at(index)
