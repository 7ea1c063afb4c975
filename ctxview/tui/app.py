"""The app: what all screens have in common, and the ways between them.

Each screen is imported when it is opened, so the first paint does not wait for it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.actions import SkipAction
from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import Provider
from textual.screen import Screen

from ctxview.model.errors import CtxviewError
from ctxview.render.text import visible
from ctxview.tui.going import Failed, ToInspector, ToLessons, ToSandbox
from ctxview.tui.page import PAGE_KEYS, Page, Selected

_INTERRUPTED = 130


def _actions() -> type[Provider]:
    from ctxview.tui.actions import Actions

    return Actions


class CtxviewApp(App[None]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    COMMANDS = {_actions}  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *PAGE_KEYS,
        Binding("y", "copy_text", "copy", show=False, tooltip="Copy the selected text"),
        Binding("Y", "copy_path", show=False, tooltip="Copy the selected path"),
        Binding("ctrl+s", "save_view('.md')", show=False, tooltip="Save this view as Markdown, or SVG"),
        Binding(
            "ctrl+p", "command_palette", "menu", show=False, priority=True, tooltip="Every action, by name"
        ),
        Binding("t", "toggle_dark", show=False, tooltip="Dark or light theme"),
        Binding("q", "quit", "quit", tooltip="Quit"),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
    ]

    def __init__(self, first: Callable[[], Screen[None]], config: Path | None = None) -> None:
        # Otherwise Textual answers NO_COLOR with greys, of which red is the faintest.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._first, self._config = first, config
        self.failure: CtxviewError | None = None

    def get_default_screen(self) -> Screen[None]:
        return self._first()

    def run_or_raise(self) -> int:
        """Its exit status."""
        self.run()
        if self.failure:
            raise self.failure
        if self.return_code == _INTERRUPTED:
            raise KeyboardInterrupt
        return self.return_code or 0

    def _selected(self) -> Selected:
        return self.screen.selected() if isinstance(self.screen, Page) else Selected()

    def action_copy_text(self) -> None:
        from ctxview.tui.taking import copy

        copy(self, self.screen.get_selected_text() or self._selected().text, "text")
        self.screen.clear_selection()

    def action_copy_path(self) -> None:
        from ctxview.tui.taking import copy

        copy(self, self._selected().path, "path")

    def action_save_view(self, suffix: str) -> None:
        from ctxview.tui.taking import save_view

        save_view(self, suffix)

    def action_interrupt(self) -> None:
        """With a selection, it is the key for copying."""
        if self.screen.get_selected_text():
            self.action_copy_text()
        elif getattr(self.focused, "selected_text", ""):
            raise SkipAction
        else:
            self.exit(return_code=_INTERRUPTED)

    def on_failed(self, event: Failed) -> None:
        first, *others = self.screen_stack
        if others and isinstance(first, Page) and first.OPENS_OTHERS:
            first.pop_until_active()
            self.notify(visible(str(event.error)), severity="error", timeout=10, markup=False)
        else:
            self.failure = event.error
            self.exit()

    def on_to_inspector(self, event: ToInspector) -> None:
        from ctxview.tui.inspector import Inspector

        self.push_screen(Inspector(event.analysis, event.index, event.tab))

    def on_to_course(self) -> None:
        from ctxview.tui.course import CourseScreen

        self.push_screen(CourseScreen())

    def on_to_lessons(self, event: ToLessons) -> None:
        from ctxview.learn.progress import Progress
        from ctxview.tui.lesson_screen import LessonScreen

        self.push_screen(LessonScreen(event.lessons, Progress()))

    def on_to_sandbox(self, event: ToSandbox) -> None:
        from ctxview.learn.sandbox import Sandbox
        from ctxview.settings import load_settings
        from ctxview.tui.sandbox_screen import SandboxScreen

        try:
            sandbox = (
                Sandbox.on(*event.request) if event.request else Sandbox.new(load_settings(self._config))
            )
        except CtxviewError as error:
            self.notify(visible(str(error)), severity="warning", markup=False)
            return
        if event.request is None:
            self.push_screen(SandboxScreen(sandbox))
            return
        analysis, index = event.request
        self.push_screen(SandboxScreen(sandbox, f"request {index + 1} of {analysis.recording.name}"))
        if gap := analysis.calls[index].request.gap:
            self.notify(f"{gap.value} The sandbox has only what is recorded.", severity="warning")
