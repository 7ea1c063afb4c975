"""The main screen on the start of a large recording, until all of it is read."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from textual.app import ComposeResult

from ctxview.analysis import Analysis
from ctxview.model.calls import Call
from ctxview.model.errors import CtxviewError
from ctxview.model.meter import Meter
from ctxview.tui.background import in_background
from ctxview.tui.going import Failed
from ctxview.tui.inspector import Inspector
from ctxview.tui.loading import LoadBar


class Previewing(Inspector):
    def __init__(self, start: Analysis, meter: Meter, load: Callable[[], tuple[Analysis, int]]) -> None:
        """`load` gives the whole, and the request to open it on."""
        super().__init__(start)
        self._bar, self._load = LoadBar(meter, "Only its start is shown so far"), load

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._bar

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._take_whole)

    async def _take_whole(self) -> None:
        start, opened_on = self.analysis, self.analysis.index_of(None)
        try:
            whole, index = await in_background(self._load)
        except CtxviewError as error:
            self.post_message(Failed(error))
            return
        shown = {_key(call): number for number, call in enumerate(start.calls)}
        moved = {shown.pop(key): now for now, call in enumerate(whole.calls) if (key := _key(call)) in shown}
        await self._bar.remove()
        self.view = None
        self.grow(whole, moved, index if self.index == opened_on else moved.get(self.index, index))
        self.replay()
        self.warn_of(whole.recording.skipped)


def _key(call: Call) -> Hashable:
    return call.where, call.reply_id, call.time
