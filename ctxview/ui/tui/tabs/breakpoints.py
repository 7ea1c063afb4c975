"""The Breakpoints tab, which shows what each breakpoint covers and who can share that prefix."""

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import OptionList, Static

from ctxview.domain.location import Location
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.replay.replay import Replay
from ctxview.engine.replay.results import BreakpointUse, breakpoint_uses
from ctxview.engine.report.summary import Summary
from ctxview.output.text import breakpoints, inferred_breakpoints
from ctxview.output.text.layout import ToWidth
from ctxview.ui.tui.screens.base import Selected
from ctxview.ui.tui.tabs.base import EDIT, RequestTab, as_text
from ctxview.ui.tui.widgets.text_view import SelectableText


class BreakpointsTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [EDIT]

    def __init__(self, title: str, replay: Replay, id: str) -> None:
        super().__init__(title, id=id)
        self._replay = replay
        self._uses: list[BreakpointUse] = []  # Empty until the replay has reached this request.

    def compose(self) -> ComposeResult:
        yield Static(id="bar")
        yield OptionList(classes="first-focus", compact=True)
        yield SelectableText(id="tail")
        with VerticalScroll(id="explanation"), Horizontal():
            yield SelectableText(id="coverage")
            yield SelectableText(id="detail")

    def fill(self, inspection: Inspection) -> None:
        options, result = self.query_one(OptionList), self._replay.peek(inspection.index)
        self._uses = list(breakpoint_uses(inspection.prompt, result)) if result else []
        chosen = options.highlighted or 0
        rows = [breakpoints.summary(inspection, self._uses, index) for index in range(len(inspection.shares))]
        rows += [inferred_breakpoints.summary(each, index) for index, each in enumerate(inspection.inferred)]
        options.set_options(rows)
        options.highlighted = min(chosen, len(rows) - 1) if rows else None
        tail = inferred_breakpoints.NOTE if inspection.inferred else breakpoints.uncached_line(inspection)
        self.query_one("#tail", Static).update(tail)
        self._highlight(inspection, options.highlighted)

    def reveal(self, inspection: Inspection, location: Location) -> None:
        paths = [share.breakpoint.location for share in inspection.shares]
        if location in paths:
            self.query_one(OptionList).highlighted = paths.index(location)

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        super().grow(analysis, moved)
        self._replay = analysis.replay

    def replayed(self, summary: Summary | None) -> None:
        if self.inspection and not self._uses:
            self.fill(self.inspection)

    def on_option_list_option_highlighted(self) -> None:
        if self.inspection:
            self._highlight(self.inspection, self.query_one(OptionList).highlighted)

    def _highlight(self, inspection: Inspection, selected: int | None) -> None:
        draw = inferred_breakpoints.bar if inspection.inferred else breakpoints.bar
        self.query_one("#bar", Static).update(ToWidth(lambda width: draw(inspection, selected, width)))
        self.query_one("#coverage").display = not inspection.inferred
        explanation = self.query_one("#explanation")
        explanation.display = selected is not None
        self.selected = Selected(breakpoints.uncached_line(inspection).plain)
        if selected is None:
            return
        explanation.border_title = f"The prefix up to {breakpoints.number(selected)}"
        if inspection.inferred:
            detail = list(inferred_breakpoints.detail(inspection.inferred[selected]))
            self.query_one("#detail", Static).update(Group(*detail))
            self.selected = Selected(as_text(detail))
        else:
            share = inspection.shares[selected]
            covered = ToWidth(lambda width: Group(*breakpoints.coverage(inspection, share, width)))
            self.query_one("#coverage", Static).update(covered)
            use_lines = map(breakpoints.use_sentence, self._uses[selected : selected + 1])
            detail = [*use_lines, *breakpoints.detail(inspection, share)]
            self.query_one("#detail", Static).update(Group(*detail))
            self.selected = Selected(as_text(detail), str(share.breakpoint.location))
