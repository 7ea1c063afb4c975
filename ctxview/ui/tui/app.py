"""The app: the keys that work on every screen, and the navigation between screens.

Each screen is imported when it is opened, so the first paint does not wait for it.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.actions import SkipAction
from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import Provider
from textual.screen import Screen
from textual.worker import WorkerFailed

from ctxview.output.text.layout import visible
from ctxview.ui.tui.messages import Failed, OpenLessons, OpenRecording, OpenSandbox
from ctxview.ui.tui.screens.base import PAGE_KEYS, BaseScreen, Selected
from ctxview.util.errors import CtxviewError

_INTERRUPTED = 130


def _actions() -> type[Provider]:
    from ctxview.ui.tui.screens.help import Actions

    return Actions


class CtxviewApp(App[None]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    COMMANDS = {_actions}  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *PAGE_KEYS,
        Binding("y", "copy_text", "copy", show=False, tooltip="Copy the selected text"),
        Binding("Y", "copy_path", show=False, tooltip="Copy the path of the selected item"),
        Binding("ctrl+s", "save_view('.md')", show=False, tooltip="Save this view as Markdown or SVG"),
        Binding("ctrl+p", "command_palette", "menu", show=False, priority=True, tooltip="Search all actions"),
        Binding("t", "toggle_dark", show=False, tooltip="Switch between the dark and light themes"),
        Binding("q", "quit", "quit", tooltip="Quit"),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
    ]

    def __init__(self, first: Callable[[], Screen[None]], config: Path | None = None) -> None:
        # Without ansi_color, Textual handles NO_COLOR with shades of grey, and red becomes the faintest.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._first, self._config = first, config
        self.failure: BaseException | None = None

    def get_default_screen(self) -> Screen[None]:
        return self._first()

    def run_or_raise(self) -> int:
        """Runs the app and returns its exit status. Raises the error that ended the app, if there was one."""
        self.run()
        if self.failure:
            raise self.failure
        if self.return_code == _INTERRUPTED:
            raise KeyboardInterrupt
        return self.return_code or 0

    def _handle_exception(self, error: Exception) -> None:
        """Keeps the error for `run_or_raise`. Textual has no public hook for a crash."""
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Prints nothing, because Textual's traceback shows local variables, which contain prompts."""

    def _selected(self) -> Selected:
        return self.screen.selected() if isinstance(self.screen, BaseScreen) else Selected()

    def action_copy_text(self) -> None:
        from ctxview.ui.tui.export import copy

        copy(self, self.screen.get_selected_text() or self._selected().text, "text")
        self.screen.clear_selection()

    def action_copy_path(self) -> None:
        from ctxview.ui.tui.export import copy

        copy(self, self._selected().path, "path")

    def action_save_view(self, suffix: str) -> None:
        from ctxview.ui.tui.export import save_view

        save_view(self, suffix)

    def action_interrupt(self) -> None:
        """Handles Ctrl-C, which copies if text is selected and otherwise quits."""
        if self.screen.get_selected_text():
            self.action_copy_text()
        elif getattr(self.focused, "selected_text", ""):
            raise SkipAction
        else:
            self.exit(return_code=_INTERRUPTED)

    def on_failed(self, event: Failed) -> None:
        first, *others = self.screen_stack
        if others and isinstance(first, BaseScreen) and first.CATCHES_FAILURES:
            first.pop_until_active()
            self.notify(visible(str(event.error)), severity="error", timeout=10, markup=False)
        else:
            self.failure = event.error
            self.exit()

    def on_open_recording(self, event: OpenRecording) -> None:
        from ctxview.ui.tui.screens.recording import RecordingScreen

        self.push_screen(RecordingScreen(event.analysis, event.index, event.tab))

    def on_open_course(self) -> None:
        from ctxview.ui.tui.learn.course import CourseScreen

        self.push_screen(CourseScreen())

    def on_open_lessons(self, event: OpenLessons) -> None:
        from ctxview.features.learn.progress import Progress
        from ctxview.ui.tui.learn.lesson_screen import LessonScreen

        self.push_screen(LessonScreen(event.lessons, Progress()))

    def on_open_sandbox(self, event: OpenSandbox) -> None:
        from ctxview.features.learn.sandbox import Sandbox
        from ctxview.settings import load_settings
        from ctxview.ui.tui.learn.sandbox_screen import SandboxScreen

        try:
            sandbox = Sandbox.on(event.request) if event.request else Sandbox.new(load_settings(self._config))
        except CtxviewError as error:
            self.notify(visible(str(error)), severity="warning", markup=False)
            return
        if event.request is None:
            self.push_screen(SandboxScreen(sandbox))
            return
        view = event.request
        self.push_screen(SandboxScreen(sandbox, f"request {view.number} of {view.analysis.recording.name}"))
        if missing := view.call.request.missing:
            self.notify(f"{missing.value} The sandbox has only what is recorded.", severity="warning")
