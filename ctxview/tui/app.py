"""The app: tabs over one selected request."""

from __future__ import annotations

from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Input, Static, TabbedContent

from ctxview.analysis import Analysis, Inspection
from ctxview.model.errors import CtxviewError
from ctxview.render.pages import title
from ctxview.render.text import ToWidth, counted
from ctxview.tui.breakpoints_tab import BreakpointsTab
from ctxview.tui.context_tab import ContextTab
from ctxview.tui.diff_panes import DiffPanes
from ctxview.tui.diff_tab import DiffTab
from ctxview.tui.help_screen import HelpScreen
from ctxview.tui.request_list import RequestList
from ctxview.tui.request_tab import RequestTab

_STEP = Binding.Group("request", compact=True)


class CtxviewApp(App[None]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "step(-1)", "prev", tooltip="Previous request", group=_STEP),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Next request", group=_STEP),
        Binding("left_curly_bracket", "jump(0)", show=False, tooltip="First request"),
        Binding("right_curly_bracket", "jump(-1)", show=False, tooltip="Last request"),
        Binding("n", "next_break", "break", tooltip="Next request that breaks a prefix"),
        Binding("1", "tab('context')", show=False, tooltip="Context"),
        Binding("2", "tab('breakpoints')", show=False, tooltip="Breakpoints"),
        Binding("3", "tab('diff')", show=False, tooltip="Diff"),
        # With priority it is handled before the next key, so quick typing lands in the search box.
        Binding("slash", "search", "search", priority=True, tooltip="Search names and text; Escape clears"),
        Binding("t", "toggle_dark", show=False, tooltip="Dark or light"),
        Binding("question_mark", "help", "keys", tooltip="This list"),
        Binding("q", "quit", "quit", tooltip="Quit"),
    ]

    def __init__(self, analysis: Analysis, index: int | None = None) -> None:
        super().__init__()
        self.analysis = analysis
        self.index = analysis.index_of(None) if index is None else index
        self.view: Inspection | None = None
        self.failure: CtxviewError | None = None
        self._inspecting = False

    def compose(self) -> ComposeResult:
        self._title = Static(id="title")
        self._tabs = TabbedContent(initial="diff" if self.analysis.recording.sides else "context")
        yield self._title
        with self._tabs:
            yield ContextTab("1 Context", id="context")
            yield BreakpointsTab("2 Breakpoints", id="breakpoints")
            yield DiffTab("3 Diff", self.analysis, id="diff")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self.select(self.index)
        if skipped := self.analysis.recording.skipped:
            self.notify(f"Skipped {counted(len(skipped), 'part')}. Press ? to see why.", severity="warning")

    def select(self, index: int) -> None:
        self.index = index
        self._title.update(ToWidth(lambda width: title(self.analysis, index, width)))
        # One at a time: a held key then skips requests instead of queueing them.
        if not self._inspecting:
            self._inspecting = True
            self._inspect(index)

    @work(thread=True)
    def _inspect(self, index: int) -> None:
        try:
            view = self.analysis.inspect(index)
        except CtxviewError as error:
            self.post_message(RequestTab.Failed(error))
        else:
            self.call_from_thread(self._inspected, view)

    def _inspected(self, view: Inspection) -> None:
        self.view, self._inspecting = view, False
        self._fill_active_tab()
        if view.index != self.index:
            self.select(self.index)

    def _fill_active_tab(self) -> None:
        tab = self._tabs.active_pane
        if self.view and isinstance(tab, RequestTab):
            tab.present(self.view)

    def on_tabbed_content_tab_activated(self, event: TabbedContent.TabActivated) -> None:
        self._fill_active_tab()
        if isinstance(event.pane, RequestTab):
            event.pane.take_focus()

    def on_request_tab_failed(self, event: RequestTab.Failed) -> None:
        self.failure = event.error
        self.exit()

    def on_request_list_chosen(self, event: RequestList.Chosen) -> None:
        self.select(event.index)

    def action_step(self, by: int) -> None:
        self.select(min(max(self.index + by, 0), len(self.analysis.calls) - 1))

    def action_jump(self, index: int) -> None:
        self.select(index % len(self.analysis.calls))

    @work(thread=True)
    def action_next_break(self) -> None:
        self.call_from_thread(self._show_break, self.analysis.next_break(self.index))

    def _show_break(self, index: int | None) -> None:
        if index is None:
            self.notify("No request breaks the prefix of the one it continues.")
        else:
            self.select(index)
            self.action_tab("diff")

    def action_tab(self, name: str) -> None:
        self.set_focus(None)  # A focused widget would pull its own tab back to the front.
        self._tabs.active = name
        self._tabs.query_one(f"#{name}", RequestTab).take_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "search" or not (isinstance(self.focused, Input) or self.screen.is_modal)

    def action_search(self) -> None:
        self._tabs.query_one(ContextTab).start_search()
        self.action_tab("context")

    def action_help(self) -> None:
        bindings = Binding.make_bindings([*self.BINDINGS, *DiffTab.BINDINGS, *DiffPanes.BINDINGS])
        keys = [(self.get_key_display(key), key.tooltip) for key in bindings]
        self.push_screen(HelpScreen(keys, self.analysis.recording.skipped))
