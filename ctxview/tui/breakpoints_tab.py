"""The Breakpoints tab: choose a breakpoint, and see what it covers and who can share that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import OptionList, Static

from ctxview.analysis import Analysis
from ctxview.inspection import Inspection
from ctxview.render import breakpoints
from ctxview.render.text import ToWidth
from ctxview.replay.session import Replay
from ctxview.replay.summary import Summary
from ctxview.replay.uses import Use, uses_of
from ctxview.tui.page import Selected
from ctxview.tui.request_tab import EDIT, RequestTab, as_text
from ctxview.tui.selecting import Prose


class BreakpointsTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [EDIT]

    def __init__(self, title: str, replay: Replay, id: str) -> None:
        super().__init__(title, id=id)
        self._replay = replay
        self._uses: list[Use] = []  # Empty until the replay has reached this request.

    def compose(self) -> ComposeResult:
        yield Static(id="bar")
        yield OptionList(classes="first-focus", compact=True)
        yield Prose(id="tail")
        with VerticalScroll(id="explanation"), Horizontal():
            yield Prose(id="coverage")
            yield Prose(id="detail")

    def fill(self, view: Inspection) -> None:
        options, turn = self.query_one(OptionList), self._replay.peek(view.index)
        self._uses = list(uses_of(view.prompt, turn)) if turn else []
        chosen = options.highlighted or 0
        options.set_options(
            [breakpoints.summary(view, self._uses, index) for index in range(len(view.shares))]
        )
        options.highlighted = min(chosen, len(view.shares) - 1) if view.shares else None
        self.query_one("#tail", Static).update(breakpoints.tail(view))
        self._light(view, options.highlighted)

    def reveal(self, view: Inspection, path: str, offset: int | None) -> None:
        paths = [share.breakpoint.path for share in view.shares]
        if path in paths:
            self.query_one(OptionList).highlighted = paths.index(path)

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        super().grow(analysis, moved)
        self._replay = analysis.replay

    def replayed(self, summary: Summary | None) -> None:
        if self.view and not self._uses:
            self.fill(self.view)

    def on_option_list_option_highlighted(self) -> None:
        if self.view:
            self._light(self.view, self.query_one(OptionList).highlighted)

    def _light(self, view: Inspection, selected: int | None) -> None:
        self.query_one("#bar", Static).update(ToWidth(lambda width: breakpoints.bar(view, selected, width)))
        explanation = self.query_one("#explanation")
        explanation.display = selected is not None
        self.selected = Selected(breakpoints.tail(view).plain)
        if selected is not None:
            share = view.shares[selected]
            explanation.border_title = f"The prefix up to {breakpoints.number(selected)}"
            covered = ToWidth(lambda width: Group(*breakpoints.coverage(view, share, width)))
            self.query_one("#coverage", Static).update(covered)
            fate = map(breakpoints.fate, self._uses[selected : selected + 1])
            detail = [*fate, *breakpoints.detail(view, share)]
            self.query_one("#detail", Static).update(Group(*detail))
            self.selected = Selected(as_text(detail), share.breakpoint.path)
