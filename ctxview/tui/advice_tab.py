"""The Advice tab: findings and plans in one list, dearest first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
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

from ctxview.analysis import Analysis
from ctxview.inspection import Inspection
from ctxview.lint.check import Check, check
from ctxview.model.errors import CtxviewError
from ctxview.planner.plan import Plan, plan_for
from ctxview.render import advice
from ctxview.render.palette import FAINT
from ctxview.tui.background import in_background
from ctxview.tui.going import Failed
from ctxview.tui.page import Selected
from ctxview.tui.request_tab import RequestTab, as_text
from ctxview.tui.selecting import Prose


class AdviceList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go", "go there", tooltip="Advice: go to the place"),
    ]

    class Followed(Message):
        pass

    def action_go(self) -> None:
        self.post_message(self.Followed())

    def on_click(self, event: Click) -> None:
        """One click only chooses, so that the reasons can be read."""
        if event.chain == 2:
            self.action_go()


class AdviceTab(RequestTab):
    """It is about the whole recording, and is worked out only while it is in front."""

    @dataclass
    class Chosen(Message):
        spot: advice.Spot

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis
        self._begun: Analysis | None = None
        self._entries: list[advice.Entry] = []
        self._is_working = False

    def compose(self) -> ComposeResult:
        self._outlook = Prose(Text("Checking…", FAINT), id="outlook")
        self._list = AdviceList(classes="first-focus", compact=True)
        self._detail = Prose()
        self._pane = VerticalScroll(self._detail, id="reasons")
        yield from (self._outlook, self._list, self._pane)

    def fill(self, view: Inspection) -> None:
        self._begin()

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis = analysis
        self._begin()

    def _begin(self) -> None:
        if self.display and not self._is_working and self._begun is not self._analysis:
            self._begun, self._is_working = self._analysis, True
            self._advise(self._analysis)

    def on_show(self) -> None:
        self._begin()

    @work
    async def _advise(self, analysis: Analysis) -> None:
        try:
            checked = await in_background(partial(check, analysis))
            if not self._entries:  # While following, the list that is there stays until the next is whole.
                self._list_entries(checked, None)
            self._list_entries(checked, await in_background(partial(plan_for, analysis)))
        except CtxviewError as error:
            self.post_message(Failed(error))
            return
        self._is_working = False
        self._begin()

    def _list_entries(self, checked: Check, plan: Plan | None) -> None:
        chosen = self._entries[self._list.highlighted] if self._list.highlighted else None
        self._entries = advice.entries(checked, plan)
        self._outlook.update(Group(*advice.outlook(checked, plan)))
        self._list.set_options([entry.row for entry in self._entries])
        same = (
            n
            for n, each in enumerate(self._entries)
            if chosen and (each.name, each.spot) == (chosen.name, chosen.spot)
        )
        self._list.highlighted = next(same, 0) if self._entries else None
        if self._entries:
            self.on_option_list_option_highlighted()
        else:
            self._show("", advice.nothing_to_advise(checked, plan))

    def on_option_list_option_highlighted(self) -> None:
        if self._list.highlighted is not None:
            entry = self._entries[self._list.highlighted]
            self.lesson, self.selected = entry.lesson, Selected(as_text(entry.detail), entry.spot.path)
            self._show(entry.name, entry.detail)

    def _show(self, title: str, lines: list[Text]) -> None:
        self._pane.border_title = title
        self._detail.update(Group(*lines))
        self._pane.scroll_home(animate=False)

    def on_advice_list_followed(self) -> None:
        if self._list.highlighted is None:
            return
        self.post_message(self.Chosen(self._entries[self._list.highlighted].spot))
