"""The app: what all screens have in common, and the ways between them.

Each screen is imported when it is opened, so the first paint does not wait for it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ctxview.model.errors import CtxviewError
from ctxview.tui.going import Failed, ToInspector, ToLessons, ToSandbox

if TYPE_CHECKING:
    from ctxview.settings import Settings


class CtxviewApp(App[None]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "toggle_dark", show=False, tooltip="Dark or light"),
        Binding("q", "quit", "quit", tooltip="Quit"),
    ]

    def __init__(self, first: Callable[[], Screen[None]], settings: Settings | None = None) -> None:
        super().__init__()
        self._first, self._settings = first, settings
        self.failure: CtxviewError | None = None

    def get_default_screen(self) -> Screen[None]:
        return self._first()

    def run_or_raise(self) -> None:
        self.run()
        if self.failure:
            raise self.failure

    def on_failed(self, event: Failed) -> None:
        self.failure = event.error
        self.exit()

    def on_to_inspector(self, event: ToInspector) -> None:
        from ctxview.tui.inspector import Excursion

        self.push_screen(Excursion(event.analysis, event.index, event.tab))

    def on_to_lessons(self, event: ToLessons) -> None:
        from ctxview.learn.progress import Progress
        from ctxview.tui.lesson_screen import LessonScreen

        self.push_screen(LessonScreen(event.lessons, Progress()))

    def on_to_sandbox(self, event: ToSandbox) -> None:
        from ctxview.learn.sandbox import Sandbox
        from ctxview.tui.inspector import Inspector
        from ctxview.tui.sandbox_screen import SandboxScreen

        if event.request is None:
            opened = (each.analysis.settings for each in self.screen_stack if isinstance(each, Inspector))
            self.push_screen(SandboxScreen(Sandbox.new(next(opened, self._settings))))
            return
        analysis, index = event.request
        try:
            sandbox = Sandbox.on(analysis, index)
        except CtxviewError as error:
            self.notify(str(error), severity="warning")
            return
        self.push_screen(SandboxScreen(sandbox, f"request {index + 1} of {analysis.recording.name}"))
        if gap := analysis.calls[index].request.gap:
            self.notify(f"{gap.value} The sandbox has only what is recorded.", severity="warning")
