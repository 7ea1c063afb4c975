"""The app: what all screens have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ctxview.model.errors import CtxviewError
from ctxview.tui.request_tab import RequestTab


class CtxviewApp(App[None]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "toggle_dark", show=False, tooltip="Dark or light"),
        Binding("q", "quit", "quit", tooltip="Quit"),
    ]

    def __init__(self, first: Callable[[], Screen[None]]) -> None:
        super().__init__()
        self._first = first
        self.failure: CtxviewError | None = None

    def get_default_screen(self) -> Screen[None]:
        return self._first()

    def run_or_raise(self) -> None:
        self.run()
        if self.failure:
            raise self.failure

    def on_request_tab_failed(self, event: RequestTab.Failed) -> None:
        self.failure = event.error
        self.exit()
