"""Lists with a row for each request."""

from __future__ import annotations

from dataclasses import dataclass

from rich.text import Text
from textual.message import Message

from ctxview.analysis import Analysis
from ctxview.render.palette import WARN
from ctxview.render.text import cell
from ctxview.render.verdict import brief
from ctxview.tui.cursor_rows import CursorRows


class RequestRows(CursorRows):
    """The screen keeps the selected request, and the cursor follows that."""

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.show(analysis)

    def show(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.hold(len(analysis.calls))

    def choose(self, index: int) -> None:
        self.post_message(self.Chosen(index))

    async def action_step(self, by: int) -> None:
        await self.run_action(f"screen.step({by})")


class RequestList(RequestRows):
    """Where each request first differs from the one it continues."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.border_title = "Requests"
        self.pinned: int | None = None

    def show(self, analysis: Analysis) -> None:
        super().show(analysis)
        self._thread_width = min(max(map(len, analysis.threads.names)), 14)

    def row(self, index: int, width: int) -> Text:
        analysis = self.analysis
        time = analysis.calls[index].time
        return Text.assemble(
            f"{index + 1:>{len(str(len(analysis.calls))) + 1}}  ",
            f"{time:%H:%M:%S}  " if time else "",
            cell(analysis.threads.names[index], self._thread_width),
            "  ",
            ("pinned  ", WARN) if index == self.pinned else "",
            brief(analysis, index),
        )
