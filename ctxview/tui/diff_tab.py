"""The Diff tab: the first divergence of the selected request, over a list of them all."""

from __future__ import annotations

from rich.console import Group
from textual.app import ComposeResult
from textual.widgets import Static

from ctxview.analysis import Analysis, Inspection
from ctxview.render import diff
from ctxview.render.text import ToWidth
from ctxview.tui.request_list import RequestList
from ctxview.tui.request_tab import RequestTab


class DiffTab(RequestTab):
    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis

    def compose(self) -> ComposeResult:
        yield Static(id="verdict")
        yield Static(id="panes")
        yield RequestList(self._analysis, classes="first-focus")

    def fill(self, view: Inspection) -> None:
        self.query_one("#verdict", Static).update(Group(*diff.verdict(view)))
        panes = self.query_one("#panes", Static)
        panes.update(ToWidth(lambda width: diff.panes(view, width, panes.size.height)))
        self.query_one(RequestList).point_at(view.index)
