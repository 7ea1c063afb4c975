"""Lists with a row for each request."""

from dataclasses import dataclass

from rich.text import Text
from textual.message import Message

from ctxview.engine.analysis import Analysis
from ctxview.output.text.diff_summary import list_row
from ctxview.output.text.layout import cell
from ctxview.output.text.palette import WARN
from ctxview.ui.tui.widgets.cursor_rows import CursorRows


class RequestRows(CursorRows):
    """A list of requests. The screen owns the selection, and the cursor follows it."""

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.show(analysis)

    def show(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.set_row_count(len(analysis.calls))

    def choose(self, index: int) -> None:
        self.post_message(self.Chosen(index))

    async def action_step(self, by: int) -> None:
        await self.run_action(f"screen.step({by})")


class RequestList(RequestRows):
    """A list that shows where each request first differs from its parent."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.border_title = "Requests"
        self.pinned: int | None = None

    def show(self, analysis: Analysis) -> None:
        super().show(analysis)
        self._thread_width = min(max(map(len, analysis.threads.names)), 14)

    def row(self, index: int, width: int) -> Text:
        view = self.analysis[index]
        time = view.call.time
        return Text.assemble(
            f"{view.number:>{len(str(len(self.analysis.calls))) + 1}}  ",
            f"{time:%H:%M:%S}  " if time else "",
            cell(view.thread, self._thread_width),
            "  ",
            ("pinned  ", WARN) if index == self.pinned else "",
            list_row(view),
        )
