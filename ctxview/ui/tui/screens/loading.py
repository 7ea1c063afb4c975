"""The screen that is shown while a recording loads. It imports no analysis code, so it appears quickly."""

import asyncio
from collections.abc import Callable

from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Static

from ctxview.output.text.layout import visible
from ctxview.ui.tui.messages import Failed
from ctxview.ui.tui.screens.base import BaseScreen, in_background
from ctxview.util.errors import CtxviewError
from ctxview.util.progress import LoadProgress

_TICK = 0.1  # Seconds.
_MIN_BYTES_FOR_BAR = 2_000_000


class LoadBar(Widget):
    def __init__(self, progress: LoadProgress, remark: str = "") -> None:
        super().__init__()
        self._load_progress, self._remark = progress, remark
        self.auto_refresh = _TICK

    def render(self) -> Table | Text:
        done, total = self._load_progress.done, self._load_progress.total
        if total < _MIN_BYTES_FOR_BAR:
            return Text(visible(self._load_progress.waiting_message) or f"Reading…  {self._remark}")
        words = f"Reading {done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if done < total else "Sorting the calls"
        line = Table.grid("", "", "", padding=(0, 2), expand=True)
        line.columns[1].ratio = 1
        line.add_row(words, ProgressBar(total, done, style="grey50", complete_style="blue"), self._remark)
        return line


class LoadingScreen(BaseScreen):
    CAN_RETURN_TO = False

    def __init__(
        self, name: str, progress: LoadProgress, load: Callable[[], Callable[[], Screen[None]]]
    ) -> None:
        """`load` runs in a thread, and returns a function that creates the next screen."""
        super().__init__()
        self._title, self._bar, self._load = name, LoadBar(progress), load

    def compose(self) -> ComposeResult:
        yield Static(Text(visible(self._title), "bold"), id="title")
        yield from (self._bar, Footer())

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._open)

    async def _open(self) -> None:
        try:
            screen = await in_background(self._load)
        except CtxviewError as error:
            self.post_message(Failed(error))
        else:
            self._bar.auto_refresh = None
            while not self.is_active:  # The help screen or the command palette is open on top.
                await asyncio.sleep(_TICK)
            is_first = self is self.app.screen_stack[0]  # Textual cannot replace the first screen.
            (self.app.push_screen if is_first else self.app.switch_screen)(screen())
