"""The main screen: tabs over one selected request."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Input, Static, TabbedContent

from ctxview.analysis import Analysis
from ctxview.gist import Gist, gist_of
from ctxview.inspection import Inspection
from ctxview.learn.reading import built_in
from ctxview.learn.syllabus import LESSON_FOR_KIND
from ctxview.model.calls import Skipped
from ctxview.model.errors import CtxviewError
from ctxview.render.advice import Spot
from ctxview.render.figures import counted
from ctxview.render.gist import gist_line, spot_of
from ctxview.render.text import ToWidth
from ctxview.render.title import title
from ctxview.replay.summary import Summary
from ctxview.tui.advice_tab import AdviceList, AdviceTab
from ctxview.tui.background import in_background
from ctxview.tui.breakpoints_tab import BreakpointsTab
from ctxview.tui.context_tab import ContextTab
from ctxview.tui.course import LearnTab
from ctxview.tui.diff_panes import DiffPanes
from ctxview.tui.diff_tab import DiffTab
from ctxview.tui.going import Failed, ToLessons, ToSandbox
from ctxview.tui.help_screen import HelpScreen
from ctxview.tui.page import Page, Selected
from ctxview.tui.request_list import RequestRows
from ctxview.tui.request_tab import EDIT, SEARCH, TABS, RequestTab
from ctxview.tui.timeline_tab import TimelineTab

T = TypeVar("T")
_PROGRESS_SECONDS = 0.25
_STEP = Binding.Group("request", compact=True)
_WIDGET_KEYS = (
    ("↑ ↓", "Move in a list, or scroll"),
    ("← →", "Close or open a branch"),
    ("tab", "Next pane, to scroll it"),
)


class Inspector(Page):
    FOLLOWS: ClassVar[bool] = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "step(-1)", "prev", tooltip="Previous request", group=_STEP),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Next request", group=_STEP),
        Binding("left_curly_bracket", "jump(0)", show=False, tooltip="First request"),
        Binding("right_curly_bracket", "jump(-1)", show=False, tooltip="Last request"),
        Binding("n", "next_miss", "miss", tooltip="Next miss"),
        Binding(
            "w",
            "why",
            show=False,
            tooltip="Show why: the dearest miss, the worst fault or the largest request",
        ),
        *(
            Binding(str(n), f"tab('{tab}')", show=False, tooltip=f"Go to {tab.title()}")
            for n, tab in enumerate(TABS, 1)
        ),
        Binding("l", "learn", show=False, tooltip="Open the lesson for this miss or finding"),
        *(replace(each, show=False) for each in (EDIT, SEARCH)),
    ]

    def __init__(self, analysis: Analysis, index: int | None = None, tab: str = "") -> None:
        super().__init__()
        self.analysis = analysis
        self.index = analysis.index_of(None) if index is None else index
        self._first = tab or (
            "timeline" if self.FOLLOWS else "diff" if analysis.recording.sides else "context"
        )
        self.view: Inspection | None = None
        self._inspecting = False
        self._summary: Summary | None = None
        self._why: Spot | None = None

    def compose(self) -> ComposeResult:
        self._title = Static(id="title")
        self._tabs = TabbedContent(initial=self._first)
        self._timeline = TimelineTab("4 Timeline", self.analysis, id="timeline")
        self._context_tab = ContextTab("1 Context", id="context")
        yield self._title
        with self._tabs:
            yield self._context_tab
            yield BreakpointsTab("2 Breakpoints", self.analysis.replay, id="breakpoints")
            yield DiffTab("3 Diff", self.analysis, id="diff")
            yield self._timeline
            yield AdviceTab("5 Advice", self.analysis, id="advice")
            yield LearnTab("6 Learn", id="learn")
        yield Footer()

    def on_mount(self) -> None:
        self._progress = self.set_interval(_PROGRESS_SECONDS, lambda: self.replayed(self.analysis, None))
        self.replay()
        self.warn_of(self.analysis.recording.skipped)

    def warn_of(self, skipped: Sequence[Skipped]) -> None:
        if skipped:
            self.notify(f"Skipped {counted(len(skipped), 'part')}. Press ? to see why.", severity="warning")

    def on_unmount(self) -> None:
        self.analysis.replay.abandon()

    def grow(self, analysis: Analysis, moved: Mapping[int, int], index: int) -> None:
        """More of the recording is read. `moved` has the new index of each call that it still holds."""
        self.analysis, self.index = analysis, index
        for tab in self._tabs.query(RequestTab):
            tab.grow(analysis, moved)

    def replay(self) -> None:
        self._summary = None
        self._progress.resume()
        self._hand_over(lambda analysis: analysis.summary, self.replayed)
        self.select(self.index)

    @work
    async def _hand_over(self, job: Callable[[Analysis], T], take: Callable[[Analysis, T], None]) -> None:
        """By the time that the job is done, the recording may have grown."""
        analysis = self.analysis
        try:
            take(analysis, await in_background(partial(job, analysis)))
        except CtxviewError as error:
            self.post_message(Failed(error))

    def replayed(self, analysis: Analysis, summary: Summary | None) -> None:
        if summary and analysis is self.analysis:
            self._summary = summary
            self._progress.pause()
            self._hand_over(gist_of, self._tell)
            self.select(self.index)
        for tab in self._tabs.query(RequestTab):
            tab.replayed(self._summary)

    def _tell(self, analysis: Analysis, gist: Gist) -> None:
        if analysis is self.analysis:
            self._why = spot_of(gist)
            self._context_tab.tell(ToWidth(partial(gist_line, analysis, gist)))

    def select(self, index: int) -> None:
        self.index = index
        totals = self._summary.totals if self._summary else None
        line = partial(title, self.analysis, index, totals, follows=self.FOLLOWS)
        self._title.update(ToWidth(line), layout=False)
        if self._tabs.active_pane is self._timeline:
            self._timeline.point_at(index)
        # One at a time: a held key then skips requests instead of queueing them.
        elif not self._inspecting and (self.view is None or self.view.index != index):
            self._inspecting = True
            self._hand_over(
                lambda analysis: analysis.inspect(min(index, len(analysis.calls) - 1)), self._inspected
            )

    def _inspected(self, analysis: Analysis, view: Inspection) -> None:
        self.view, self._inspecting = view if analysis is self.analysis else None, False
        self._fill_active_tab()
        if self.view is None or view.index != self.index:
            self.select(self.index)

    def _fill_active_tab(self) -> None:
        tab = self._tabs.active_pane
        if self.view and isinstance(tab, RequestTab):
            tab.present(self.view)

    def on_tabbed_content_tab_activated(self, event: TabbedContent.TabActivated) -> None:
        self.select(self.index)
        if not self._inspecting:
            self._fill_active_tab()
        if isinstance(event.pane, RequestTab) and event.pane is self._tabs.active_pane:
            event.pane.take_focus()

    def on_request_rows_chosen(self, event: RequestRows.Chosen) -> None:
        self.select(event.index)

    def on_advice_tab_chosen(self, event: AdviceTab.Chosen) -> None:
        self._go_to(event.spot)

    def action_why(self) -> None:
        if self._why:
            self._go_to(self._why)

    def _go_to(self, spot: Spot) -> None:
        self._tabs.query_one(f"#{spot.view}", RequestTab).aim = spot
        self.action_tab(spot.view)
        self.select(min(spot.call, len(self.analysis.calls) - 1))
        if spot.view == self._tabs.active and not self._inspecting:
            self._fill_active_tab()

    def selected(self) -> Selected:
        tab = self._tabs.active_pane
        return tab.selected if isinstance(tab, RequestTab) else Selected()

    def action_step(self, by: int) -> None:
        self.select(min(max(self.index + by, 0), len(self.analysis.calls) - 1))

    def action_jump(self, index: int) -> None:
        self.select(index % len(self.analysis.calls))

    def action_next_miss(self) -> None:
        self._hand_over(lambda analysis: analysis.next_miss(self.index), self._show_miss)

    def _show_miss(self, analysis: Analysis, index: int | None) -> None:
        if index is None:
            self.notify("No request misses the cache.")
            return
        self.select(min(index, len(self.analysis.calls) - 1))
        if self._tabs.active_pane is not self._timeline:
            self.action_tab("diff")

    def action_tab(self, name: str) -> None:
        self._tabs.active = name
        self._tabs.query_one(f"#{name}", RequestTab).take_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_typing = action == "search" and isinstance(self.focused, Input)
        return not is_typing and super().check_action(action, parameters)

    def action_search(self) -> None:
        self._context_tab.start_search()
        self.action_tab("context")

    def action_learn(self, lesson: str = "") -> None:
        tab, turn = self._tabs.active_pane, self.analysis.replay.peek(self.index)
        of_miss = LESSON_FOR_KIND.get(turn.loss.kind) if turn and turn.loss else None
        if chosen := lesson or (tab.lesson if isinstance(tab, RequestTab) else None) or of_miss:
            self.post_message(ToLessons([built_in(chosen)]))
        else:
            self.action_tab("learn")

    def action_sandbox(self) -> None:
        self.post_message(ToSandbox((self.analysis, self.index)))

    def on_screen_resume(self) -> None:
        if isinstance(tab := self._tabs.active_pane, LearnTab):
            tab.take_focus()

    def action_help(self) -> None:
        owners = (Inspector, DiffTab, DiffPanes, TimelineTab, AdviceList)
        bindings = [binding for owner in owners for binding in owner.BINDINGS]
        self.app.push_screen(HelpScreen(bindings, _WIDGET_KEYS, self.analysis.recording.skipped))
