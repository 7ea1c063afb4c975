"""The Diff tab, which compares the selected request with its parent or with a pinned request."""

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.diff.explain import Diff, diff_request
from ctxview.engine.report.summary import Summary
from ctxview.features.source.search import source_of_diff
from ctxview.output.text import diff_rows, diff_sections, diff_summary, links
from ctxview.output.text.diff_excerpts import Section
from ctxview.output.text.layout import ToWidth, place, visible
from ctxview.output.text.palette import FAINT
from ctxview.ui.tui.messages import Failed
from ctxview.ui.tui.screens.base import Selected, in_background
from ctxview.ui.tui.tabs.base import RequestTab, as_text
from ctxview.ui.tui.widgets.diff_panes import DiffPanes
from ctxview.ui.tui.widgets.request_list import RequestList
from ctxview.ui.tui.widgets.text_view import SelectableText
from ctxview.util.errors import CtxviewError
from ctxview.util.source_files import SourceLine

_FIRST = "This is the first request, so there is no earlier one to compare it with."
_NEXT_HINT = "Press ] to go to the next request."
_TWO_FILES_HINT = "To compare two requests, open both files: ctxview before.json after.json"
_PINNED = "This request is pinned as the left side. Select another one to compare them, or press p to unpin."
_SCROLLBAR = 1  # The scrollbar's width. The rows above and below the panes leave the same space.


class DiffTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "difference(1)", "change", tooltip="Diff: go to the next difference"),
        Binding("D", "difference(-1)", show=False, tooltip="Diff: go to the previous difference"),
        Binding("p", "pin", "pin", tooltip="Diff: pin this request as the left side, or unpin it"),
        Binding("escape", "fold", show=False, key_display="Esc", tooltip="Diff: collapse all sections"),
        Binding("h", "harmless", show=False, tooltip="Diff: show the harmless differences"),
    ]

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis
        self._pinned: int | None = None
        self._harmless = 0

    def compose(self) -> ComposeResult:
        self._verdict = SelectableText(Text("Comparing…", FAINT), id="verdict")
        self._names, self._bytes = Static(id="names"), SelectableText(id="bytes")
        self._panes = DiffPanes(classes="first-focus")
        self._list = RequestList(self._analysis)
        self._list.display = self._analysis.recording.sides is None
        yield from (self._verdict, self._names, self._panes, self._bytes, self._list)

    def fill(self, inspection: Inspection) -> None:
        self._list.pinned = self._pinned
        self._list.point_at(inspection.index)
        self._compare(self._analysis, inspection.index, self._pinned)

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis = analysis
        self._list.pinned = self._pinned = None if self._pinned is None else moved.get(self._pinned)
        self._list.show(analysis)
        super().grow(analysis, moved)

    def replayed(self, summary: Summary | None) -> None:
        self._list.refresh()

    @work(exclusive=True)
    async def _compare(self, analysis: Analysis, index: int, pinned: int | None) -> None:
        def compared() -> tuple[Diff | None, list[Section], SourceLine | None]:
            left = None if pinned is None else analysis[pinned]
            diff = None if pinned == index else diff_request(analysis[index], left)
            if diff is None:
                return None, [], None
            sections = [*diff_sections.differences(diff), *diff_sections.harmless(diff)]
            return diff, sections, source_of_diff(analysis, diff)

        try:
            self._show(*await in_background(compared), pinned == index)
        except CtxviewError as error:
            self.post_message(Failed(error))

    def _show(
        self, diff: Diff | None, sections: list[Section], source: SourceLine | None, is_pinned_one: bool
    ) -> None:
        self._names.display = bool(sections)
        self.lesson = lesson = diff.lesson if diff else None
        self.selected = Selected(
            as_text([*diff_summary.summary_lines(diff, source), *diff_summary.note_lines(diff)])
            if diff
            else None
        )
        if diff is None:
            hint = _NEXT_HINT if self._analysis.calls[1:] else _TWO_FILES_HINT
            first = Text.assemble((_FIRST, "bold"), f"\n{hint}")
            self._verdict.update(Text(_PINNED, "bold") if is_pinned_one else first)
            self._panes.show([])
            return
        self._verdict.update(
            ToWidth(
                lambda width: Group(
                    *links.with_link(diff_summary.summary_lines(diff, source), lesson),
                    *diff_summary.bar(diff, width),
                    *diff_summary.note_lines(diff),
                )
            )
        )
        self._names.update(
            ToWidth(lambda width: diff_rows.names(diff, width - _SCROLLBAR, self._pinned is not None))
        )
        self._harmless = len(diff.harmless)
        self._panes.show(sections)

    def on_diff_panes_moved(self, event: DiffPanes.Moved) -> None:
        self._bytes.display = event.difference is not None
        if event.difference is None:
            return
        edit, summary = event.difference
        self.selected = self.selected._replace(path=str(edit.field))
        self._bytes.border_title = Text.assemble(
            (f"{event.number} of {event.count}{'+' if event.more else ''}", "bold"),
            (f", and {self._harmless} harmless (h)", FAINT) if self._harmless else "",
            f"  {place(edit.location)}",
            f"  {visible(summary)}" if event.number > 1 else "",
        )
        self._bytes.update(ToWidth(lambda width: Group(*diff_rows.hex_rows(edit, width - _SCROLLBAR))))

    def action_difference(self, by: int) -> None:
        self._panes.step(by)

    def action_harmless(self) -> None:
        self._panes.scroll_end(animate=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "fold" or self._panes.is_unfolded

    def action_fold(self) -> None:
        if self.inspection:
            self.fill(self.inspection)

    def action_pin(self) -> None:
        if self.inspection:
            self._pinned = None if self._pinned == self.inspection.index else self.inspection.index
            self.fill(self.inspection)
