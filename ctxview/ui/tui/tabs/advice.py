"""The Advice tab: findings, fixes and avoidable content in one list, with the most expensive first."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Click
from textual.message import Message
from textual.widgets import OptionList

from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.features.avoidable import Avoidable, avoidable_in
from ctxview.features.check.runner import CheckResult, check
from ctxview.features.plan.planner import Plan, plan_for
from ctxview.output.text import advice
from ctxview.output.text.palette import FAINT
from ctxview.ui.tui.messages import Failed, Jump
from ctxview.ui.tui.screens.base import Selected, in_background
from ctxview.ui.tui.tabs.base import RequestTab, as_text
from ctxview.ui.tui.widgets.text_view import SelectableText
from ctxview.util.errors import CtxviewError


class AdviceList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go", "go there", tooltip="Advice: show where this entry applies")
    ]

    class Followed(Message):
        pass

    def action_go(self) -> None:
        self.post_message(self.Followed())

    def on_click(self, event: Click) -> None:
        """Opens the entry on a double click. A single click only selects it, to show its explanation."""
        if event.chain == 2:
            self.action_go()


class AdviceTab(RequestTab):
    """Advice for the whole recording. It is computed only while this tab is visible."""

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis
        self._last_started: Analysis | None = None
        self._entries: list[advice.AdviceEntry] = []
        self._is_working = self._is_complete = False

    def compose(self) -> ComposeResult:
        self._outlook = SelectableText(Text("Checking…", FAINT), id="outlook")
        self._list = AdviceList(classes="first-focus", compact=True)
        self._detail = SelectableText()
        self._pane = VerticalScroll(self._detail, id="reasons")
        yield from (self._outlook, self._list, self._pane)

    def fill(self, inspection: Inspection) -> None:
        self._start()

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis = analysis
        self._start()

    def _start(self) -> None:
        if self.may_start and not self._is_working and self._last_started is not self._analysis:
            self._last_started, self._is_working = self._analysis, True
            self._advise(self._analysis)

    def on_show(self) -> None:
        self._start()

    @work
    async def _advise(self, analysis: Analysis) -> None:
        try:
            checked = await in_background(partial(check, analysis))
            if not self._is_complete:  # When following, keep the old list until the new one is complete.
                self._list_entries(checked, None)
            plan = await in_background(partial(plan_for, analysis))
            if not self._is_complete:
                self._list_entries(checked, plan)
            self._list_entries(checked, plan, await in_background(partial(avoidable_in, analysis)))
            self._is_complete = True
        except CtxviewError as error:
            self.post_message(Failed(error))
            return
        self._is_working = False
        self._start()

    def _list_entries(
        self, checked: CheckResult, plan: Plan | None, content: Sequence[Avoidable] = ()
    ) -> None:
        chosen = self._entries[self._list.highlighted] if self._list.highlighted else None
        self._entries = advice.entries(checked, plan, content)
        self._outlook.update(Group(*advice.summary_lines(checked, plan)))
        self._list.set_options([entry.row for entry in self._entries])
        same = (
            n
            for n, each in enumerate(self._entries)
            if chosen and (each.name, each.target) == (chosen.name, chosen.target)
        )
        self._list.highlighted = next(same, 0) if self._entries else None
        if self._entries:
            self.on_option_list_option_highlighted()
        else:
            self._show("", advice.nothing_to_advise(checked, plan))

    def on_option_list_option_highlighted(self) -> None:
        if self._list.highlighted is not None:
            entry = self._entries[self._list.highlighted]
            self.lesson = entry.lesson
            self.selected = Selected(as_text(entry.detail), str(entry.target.location or ""))
            self._show(entry.name, entry.detail)

    def _show(self, title: str, lines: list[Text]) -> None:
        self._pane.border_title = title
        self._detail.update(Group(*lines))
        self._pane.scroll_home(animate=False)

    def on_advice_list_followed(self) -> None:
        if self._list.highlighted is None:
            return
        self.post_message(Jump(self._entries[self._list.highlighted].target))
