"""The first screen, while a recording is read. It imports none of the analysis, so it is drawn at once."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Static

from ctxview.model.errors import CtxviewError
from ctxview.model.meter import Meter
from ctxview.render.text import visible
from ctxview.tui.background import in_background
from ctxview.tui.going import Failed
from ctxview.tui.page import Page

_TICK = 0.1  # Seconds.
_WORTH_A_BAR = 2_000_000  # Bytes.


class LoadBar(Widget):
    def __init__(self, meter: Meter, remark: str = "") -> None:
        super().__init__()
        self._meter, self._remark = meter, remark
        self.auto_refresh = _TICK

    def render(self) -> Table | Text:
        done, total = self._meter.done, self._meter.total
        if total < _WORTH_A_BAR:
            return Text(visible(self._meter.waits_for) or f"Reading…  {self._remark}")
        words = f"Reading {done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if done < total else "Sorting the calls"
        line = Table.grid("", "", "", padding=(0, 2), expand=True)
        line.columns[1].ratio = 1
        line.add_row(words, ProgressBar(total, done, style="grey50", complete_style="blue"), self._remark)
        return line


class Loading(Page):
    IS_A_PLACE = False

    def __init__(self, name: str, meter: Meter, load: Callable[[], Callable[[], Screen[None]]]) -> None:
        """`load` runs in a thread, and gives the way to make the next screen."""
        super().__init__()
        self._title, self._bar, self._load = name, LoadBar(meter), load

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
            while not self.is_active:  # The keys or the palette are open over it.
                await asyncio.sleep(_TICK)
            is_first = self is self.app.screen_stack[0]  # Textual lets nothing replace that one.
            (self.app.push_screen if is_first else self.app.switch_screen)(screen())
