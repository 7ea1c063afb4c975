"""The main screen, whose tabs show the selected request of a recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Input, Static, TabbedContent

from ctxview.domain.calls import Skipped
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection, best_counter, inspect_request, recount
from ctxview.engine.report.summary import Summary
from ctxview.features.headline import Headline, headline_of
from ctxview.features.learn.loader import built_in
from ctxview.output.text.headline import headline_line, target_of
from ctxview.output.text.jump_target import JumpTarget
from ctxview.output.text.layout import ToWidth
from ctxview.output.text.titles import title
from ctxview.ui.tui.learn.course import LearnTab
from ctxview.ui.tui.messages import Failed, Jump, OpenLessons, OpenSandbox
from ctxview.ui.tui.screens.base import BaseScreen, Selected, in_background
from ctxview.ui.tui.screens.help import HelpScreen
from ctxview.ui.tui.tabs.advice import AdviceList, AdviceTab
from ctxview.ui.tui.tabs.base import EDIT, SEARCH, TABS, RequestTab
from ctxview.ui.tui.tabs.breakpoints import BreakpointsTab
from ctxview.ui.tui.tabs.context import ContextTab
from ctxview.ui.tui.tabs.cost import CostTab, CostTree
from ctxview.ui.tui.tabs.diff import DiffTab
from ctxview.ui.tui.tabs.timeline import TimelineTab
from ctxview.ui.tui.widgets.diff_panes import DiffPanes
from ctxview.ui.tui.widgets.request_list import RequestRows
from ctxview.util.errors import CtxviewError
from ctxview.util.format import counted

T = TypeVar("T")
_PROGRESS_SECONDS = 0.25
_INSTANT_BYTES = 20_000  # Once ctok is loaded, it counts this much in under 0.1 s.
_STEP = Binding.Group("request", compact=True)
KEY_OWNERS = (ContextTab, DiffTab, DiffPanes, TimelineTab, AdviceList, CostTab, CostTree)  # For the help.
_WIDGET_KEYS = (
    ("↑ ↓", "Move in a list, or scroll"),
    ("← →", "Collapse or expand a branch of the tree"),
    ("tab", "Go to the next pane, so that you can scroll it"),
)


class RecordingScreen(BaseScreen):
    FOLLOWS: ClassVar[bool] = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "step(-1)", "prev", tooltip="Go to the previous request", group=_STEP),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Go to the next request", group=_STEP),
        Binding("left_curly_bracket", "jump(0)", show=False, tooltip="Go to the first request"),
        Binding("right_curly_bracket", "jump(-1)", show=False, tooltip="Go to the last request"),
        Binding("n", "next_miss", "miss", tooltip="Go to the next miss"),
        Binding("w", "why", show=False, tooltip="Show why: open what the top line of Context describes"),
        *(
            Binding(str(n), f"tab('{tab}')", show=False, tooltip=f"Open the {tab.title()} tab")
            for n, tab in enumerate(TABS, 1)
        ),
        # The list of sessions opens these two tabs with the same keys.
        Binding("c", "tab('cost')", show=False),
        Binding("a", "tab('advice')", show=False),
        Binding("l", "learn", show=False, tooltip="Open the lesson for this miss or finding"),
        *(replace(each, show=False) for each in (EDIT, SEARCH)),
    ]

    def __init__(self, analysis: Analysis, index: int | None = None, tab: str = "") -> None:
        super().__init__()
        self.analysis = analysis
        self.index = analysis.request().index if index is None else index
        self._first = tab or (
            "timeline" if self.FOLLOWS else "diff" if analysis.recording.sides else "context"
        )
        self.inspection: Inspection | None = None
        self._inspecting = self._recounting = self._has_recounted = self._has_headline = False
        self._summary: Summary | None = None
        self._headline_target: JumpTarget | None = None
        self._way_back: dict[str, str] = {}  # Maps the tab that a link opened to the tab that has the link.

    def compose(self) -> ComposeResult:
        self._title = Static(id="title")
        self._tabs = TabbedContent(initial=self._first)
        self._timeline = TimelineTab("4 Timeline", self.analysis, id="timeline")
        self._context_tab = ContextTab("1 Context", id="context")
        self._cost_tab = CostTab("7 Cost", self.analysis, id="cost")
        yield self._title
        with self._tabs:
            yield self._context_tab
            yield BreakpointsTab("2 Breakpoints", self.analysis.replay, id="breakpoints")
            yield DiffTab("3 Diff", self.analysis, id="diff")
            yield self._timeline
            yield AdviceTab("5 Advice", self.analysis, id="advice")
            yield LearnTab("6 Learn", id="learn")
            yield self._cost_tab
        yield Footer()

    def on_mount(self) -> None:
        self._progress = self.set_interval(_PROGRESS_SECONDS, lambda: self.replayed(self.analysis, None))
        self.replay()
        self.show_skipped(self.analysis.recording.skipped)

    def show_skipped(self, skipped: Sequence[Skipped]) -> None:
        if skipped:
            parts = counted(len(skipped), "part")
            self.notify(f"Skipped {parts} of the input. Press ? to see why.", severity="warning")

    def on_unmount(self) -> None:
        self.analysis.replay.abandon()
        self.inspection = None  # This stops a recount.

    def grow(self, analysis: Analysis, moved: Mapping[int, int], index: int) -> None:
        """Switches to a longer recording. `moved` maps each remaining call's old index to its new one."""
        self.analysis, self.index = analysis, index
        for tab in self._tabs.query(RequestTab):
            tab.grow(analysis, moved)

    def replay(self) -> None:
        self._summary = None
        self._progress.resume()
        self._run_job(lambda analysis: analysis.summary, self.replayed)
        self.select(self.index)

    @work
    async def _run_job(self, job: Callable[[Analysis], T], on_done: Callable[[Analysis, T], None]) -> None:
        """Runs a job in the background. `on_done` gets the analysis that it used, which may be outdated."""
        analysis = self.analysis
        try:
            on_done(analysis, await in_background(partial(job, analysis)))
        except CtxviewError as error:
            self.post_message(Failed(error))

    def replayed(self, analysis: Analysis, summary: Summary | None) -> None:
        if summary and analysis is self.analysis:
            self._summary = summary
            self._progress.pause()
            self._run_job(headline_of, self._show_headline)
            self.select(self.index)
        for tab in self._tabs.query(RequestTab):
            tab.replayed(self._summary)

    def clear_headline(self) -> None:
        self._headline_target, self._has_headline = None, False
        self._context_tab.show_headline("")

    def _show_headline(self, analysis: Analysis, headline: Headline) -> None:
        if analysis is self.analysis:
            self._headline_target, self._has_headline = target_of(headline), True
            self._context_tab.show_headline(ToWidth(partial(headline_line, analysis, headline)))
            self.call_after_refresh(self._start_recount)

    def select(self, index: int) -> None:
        self.index = index
        totals = self._summary.totals if self._summary else None
        line = partial(title, self.analysis[index], totals, follows=self.FOLLOWS)
        self._title.update(ToWidth(line), layout=False)
        self._cost_tab.point_at(index)
        if self._tabs.active_pane is self._timeline:
            self._timeline.point_at(index)
        # Only one inspection runs at a time, so holding a key skips requests instead of queueing them.
        elif not self._inspecting and (self.inspection is None or self.inspection.index != index):
            self._inspecting = True
            self._run_job(partial(self._inspect, index), self._inspected)

    def _inspect(self, index: int, analysis: Analysis) -> Inspection:
        view = analysis[min(index, len(analysis.calls) - 1)]
        counter = best_counter(view, _INSTANT_BYTES) if self._has_recounted else analysis.config.counter
        return inspect_request(view, counter)

    def _inspected(self, analysis: Analysis, inspection: Inspection) -> None:
        self.inspection, self._inspecting = inspection if analysis is self.analysis else None, False
        self._fill_active_tab()
        if self.inspection is None or inspection.index != self.index:
            self.select(self.index)
        self.call_after_refresh(self._start_recount)

    def is_busy(self) -> bool:
        """Returns whether the user is waiting for something, which a recount would delay."""
        return self._inspecting or self._recounting or not self._has_headline

    def _is_shown(self, inspection: Inspection) -> bool:
        return self.inspection is inspection and self._tabs.active in ("context", "breakpoints")

    def _start_recount(self) -> None:
        """Counts the request on screen again with ctok. Draw first, because loading ctok delays a draw."""
        slow, shown = self.analysis.config.slow_counter, self.inspection
        if (
            slow
            and shown
            and shown.sizes.split_by != slow.name
            and self._is_shown(shown)
            and not self.is_busy()
        ):
            self._recounting, is_wanted = True, partial(self._is_shown, shown)
            self._run_job(lambda analysis: recount(analysis[shown.index], slow, is_wanted), self._recounted)

    def _recounted(self, analysis: Analysis, inspection: Inspection | None) -> None:
        self._recounting = False
        self._has_recounted |= inspection is not None
        if inspection and inspection.index == self.index and not self._inspecting:
            self._inspected(analysis, inspection)
        else:
            self._start_recount()

    def _fill_active_tab(self) -> None:
        tab = self._tabs.active_pane
        if self.inspection and isinstance(tab, RequestTab):
            tab.present(self.inspection)

    def on_tabbed_content_tab_activated(self, event: TabbedContent.TabActivated) -> None:
        self.select(self.index)
        if not self._inspecting:
            self._fill_active_tab()
        self._start_recount()
        if isinstance(event.pane, RequestTab) and event.pane is self._tabs.active_pane:
            event.pane.take_focus()

    def on_request_rows_chosen(self, event: RequestRows.Chosen) -> None:
        self.select(event.index)

    def on_jump(self, event: Jump) -> None:
        self._go_to(event.target)

    def action_why(self) -> None:
        if self._headline_target:
            self._go_to(self._headline_target)

    def _go_to(self, target: JumpTarget) -> None:
        self._tabs.query_one(f"#{target.tab}", RequestTab).jump_target = target
        start = self._tabs.active
        self.action_tab(target.tab)
        self._way_back = {target.tab: start} if start != target.tab else {}
        self.refresh_bindings()
        self.select(min(target.call, len(self.analysis.calls) - 1))
        if target.tab == self._tabs.active and not self._inspecting:
            self._fill_active_tab()

    def selected(self) -> Selected:
        tab = self._tabs.active_pane
        return tab.selected if isinstance(tab, RequestTab) else Selected()

    def action_step(self, by: int) -> None:
        self.select(min(max(self.index + by, 0), len(self.analysis.calls) - 1))

    def action_jump(self, index: int) -> None:
        self.select(index % len(self.analysis.calls))

    def action_next_miss(self) -> None:
        self._run_job(lambda analysis: analysis.next_miss(self.index), self._show_miss)

    def _show_miss(self, analysis: Analysis, index: int | None) -> None:
        if index is None:
            self.notify("No request misses the cache.")
            return
        self.select(min(index, len(self.analysis.calls) - 1))
        if self._tabs.active_pane is not self._timeline:
            self.action_tab("diff")

    def action_back(self) -> None:
        if start := self._way_back.get(self._tabs.active):
            self.action_tab(start)
        else:
            super().action_back()

    def action_tab(self, name: str) -> None:
        self._way_back = {}
        self._tabs.active = name
        self._tabs.query_one(f"#{name}", RequestTab).take_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back" and self._way_back and self._tabs.active in self._way_back:
            return True
        is_typing = action == "search" and isinstance(self.focused, Input)
        return not is_typing and super().check_action(action, parameters)

    def action_search(self) -> None:
        self._context_tab.start_search()
        self.action_tab("context")

    def action_rescale(self) -> None:
        self._context_tab.rescale()

    def action_learn(self, lesson: str = "") -> None:
        tab, result = self._tabs.active_pane, self.analysis[self.index].result_if_ready
        miss_lesson = result.detected_miss.kind.lesson if result and result.detected_miss else None
        if chosen := lesson or (tab.lesson if isinstance(tab, RequestTab) else None) or miss_lesson:
            self.post_message(OpenLessons([built_in(chosen)]))
        else:
            self.action_tab("learn")

    def action_sandbox(self) -> None:
        self.post_message(OpenSandbox(self.analysis[self.index]))

    def on_screen_resume(self) -> None:
        if isinstance(tab := self._tabs.active_pane, LearnTab):
            tab.take_focus()

    def action_help(self) -> None:
        bindings = [binding for owner in (RecordingScreen, *KEY_OWNERS) for binding in owner.BINDINGS]
        self.app.push_screen(HelpScreen(bindings, _WIDGET_KEYS, self.analysis.recording.skipped))
