"""The Diff tab: the selected request against its parent, or against a pinned one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from ctxview.analysis import Analysis
from ctxview.diff.explanation import Diff
from ctxview.inspection import Inspection
from ctxview.learn.syllabus import lesson_for_diff
from ctxview.model.errors import CtxviewError
from ctxview.render import diff_rows, diff_sections, links, verdict
from ctxview.render.figures import place
from ctxview.render.palette import FAINT
from ctxview.render.passages import Section
from ctxview.render.text import ToWidth, visible
from ctxview.replay.summary import Summary
from ctxview.tui.background import in_background
from ctxview.tui.diff_panes import DiffPanes
from ctxview.tui.going import Failed
from ctxview.tui.page import Selected
from ctxview.tui.request_list import RequestList
from ctxview.tui.request_tab import RequestTab, as_text
from ctxview.tui.selecting import Prose

_FIRST = "This is the first request: there is nothing before it to compare with."
_LATER, _ALONE = "Press ] for the next.", "Open two at once to compare them: ctxview before.json after.json"
_PINNED = "Pinned as the left side. Go to another request to compare it with this one; p here unpins."
_SCROLLBAR = 1  # Columns that the panes give up, which the rows above and below them must match.


class DiffTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "difference(1)", "change", tooltip="Diff: next difference"),
        Binding("D", "difference(-1)", show=False, tooltip="Diff: previous difference"),
        Binding("p", "pin", "pin", tooltip="Diff: pin this request as the left side, or unpin"),
        Binding("escape", "fold", show=False, key_display="Esc", tooltip="Diff: fold everything again"),
        Binding("h", "harmless", show=False, tooltip="Diff: the differences that do no harm"),
    ]

    def __init__(self, title: str, analysis: Analysis, id: str) -> None:
        super().__init__(title, id=id)
        self._analysis = analysis
        self._pinned: int | None = None
        self._harmless = 0

    def compose(self) -> ComposeResult:
        self._verdict = Prose(Text("Comparing…", FAINT), id="verdict")
        self._names, self._bytes = Static(id="names"), Prose(id="bytes")
        self._panes = DiffPanes(classes="first-focus")
        self._list = RequestList(self._analysis)
        self._list.display = self._analysis.recording.sides is None
        yield from (self._verdict, self._names, self._panes, self._bytes, self._list)

    def fill(self, view: Inspection) -> None:
        self._list.pinned = self._pinned
        self._list.point_at(view.index)
        self._compare(self._analysis, view.index, self._pinned)

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        self._analysis = analysis
        self._list.pinned = self._pinned = None if self._pinned is None else moved.get(self._pinned)
        self._list.show(analysis)
        super().grow(analysis, moved)

    def replayed(self, summary: Summary | None) -> None:
        self._list.refresh()

    @work(exclusive=True)
    async def _compare(self, analysis: Analysis, index: int, pinned: int | None) -> None:
        def compared() -> tuple[Diff | None, list[Section]]:
            diff = None if pinned == index else analysis.diff(index, pinned)
            return diff, [*diff_sections.differences(diff), *diff_sections.harmless(diff)] if diff else []

        try:
            self._show(*await in_background(compared), pinned == index)
        except CtxviewError as error:
            self.post_message(Failed(error))

    def _show(self, diff: Diff | None, sections: list[Section], is_pinned_one: bool) -> None:
        self._names.display = bool(sections)
        self.lesson = lesson = lesson_for_diff(diff) if diff else None
        self.selected = Selected(as_text([*verdict.answer(diff), *verdict.remarks(diff)]) if diff else None)
        if diff is None:
            way_on = _LATER if self._analysis.calls[1:] else _ALONE
            first = Text.assemble((_FIRST, "bold"), f"\n{way_on}")
            self._verdict.update(Text(_PINNED, "bold") if is_pinned_one else first)
            self._panes.show([])
            return
        self._verdict.update(
            ToWidth(
                lambda width: Group(
                    *links.with_link(verdict.answer(diff), lesson),
                    *verdict.bar(diff, width),
                    *verdict.remarks(diff),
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
        self.selected = self.selected._replace(path=edit.path)
        self._bytes.border_title = Text.assemble(
            (f"{event.number} of {event.count}{'+' if event.more else ''}", "bold"),
            (f", and {self._harmless} harmless (h)", FAINT) if self._harmless else "",
            f"  {place(edit.path, edit.offset)}",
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
        if self.view:
            self.fill(self.view)

    def action_pin(self) -> None:
        if self.view:
            self._pinned = None if self._pinned == self.view.index else self.view.index
            self.fill(self.view)
