"""Shows a draft's blocks, the requests that were sent, the cache and the bill."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from ctxview.features.learn.draft import Draft, Piece, text_in
from ctxview.features.learn.simulation import Simulation
from ctxview.output.text import learn_editor, timeline
from ctxview.output.text.layout import ToWidth, visible
from ctxview.output.text.timeline import Lanes
from ctxview.ui.tui.learn.typing_box import TypingBox
from ctxview.ui.tui.widgets.cursor_rows import CursorRows
from ctxview.ui.tui.widgets.text_view import TextView

_SCREEN_ROWS_PER_CACHE_ROW = 15
_CURSOR_AND_SCROLLBAR = 2  # Columns.
_MAX_SHOWN = 10_000  # Characters.


class EditorState(NamedTuple):
    draft: Draft
    simulation: Simulation
    watched: int  # The index of the request that is shown.
    heading: str
    sent: int  # How many of the simulation's requests have been sent.
    shows_result: bool = True  # Whether to show what is read and written.
    is_labelled: bool = True  # Whether to show the causes of misses.
    shows_titles: bool = True  # Whether there is room for the column titles of the requests.


class Blocks(CursorRows):
    class Opened(Message):
        pass

    @dataclass
    class Moved(Message):
        piece: Piece

    def show(self, state: EditorState) -> None:
        self._rows = learn_editor.BlockRows(
            state.draft, state.simulation, state.watched, state.shows_result, state.is_labelled
        )
        self._pieces = state.draft.pieces
        self.set_row_count(len(self._rows))
        self._select(self.cursor)

    def choose(self, index: int) -> None:
        if self._rows.added_count and index > self.cursor == len(self._pieces) - 1:
            self.app.clear_notifications()
            self.notify("Later turns add the rows below, so you cannot select them.", timeout=3)
        self._select(index)

    def _select(self, index: int) -> None:
        self.point_at(min(index, len(self._pieces) - 1))
        if index >= len(self._pieces):
            self.scroll_end(animate=False, immediate=True)

    def point_at(self, index: int) -> None:
        super().point_at(index)
        self.post_message(self.Moved(self._pieces[index]))

    def row(self, index: int, width: int) -> Text:
        return self._rows.row(index, width)

    def on_click(self, event: Click) -> None:
        if event.chain == 2:
            self.post_message(self.Opened())


class SentRequests(CursorRows, can_focus=False):
    DEFAULT_CSS = "SentRequests { scrollbar-gutter: stable; }"  # The rows keep the width of their header.

    @dataclass
    class Watched(Message):
        index: int

    def show(self, state: EditorState) -> None:
        self._state = state
        self._laid_out: tuple[int, timeline.TimelineLayout] | None = None
        self.set_row_count(len(state.simulation.sent))
        self.point_at(state.watched)

    def header(self, width: int) -> Text:
        """Returns the column titles, lined up with rows that have a cursor and may have a scrollbar."""
        return Text(" ") + self._layout_for(width - _CURSOR_AND_SCROLLBAR).header()

    def row(self, index: int, width: int) -> Text:
        state, simulation = self._state, self._state.simulation
        note = "keep-alive" if simulation.sent[index].is_ping else ""
        if index >= state.sent:
            note = "not sent yet"
        return self._layout_for(width).row(index, note, state.is_labelled, simulation.pause_before(index))

    def _layout_for(self, width: int) -> timeline.TimelineLayout:
        analysis = self._state.simulation.analysis
        if self._laid_out is None or self._laid_out[0] != width:
            largest = max(result.tokens or 0 for result in analysis.replay)
            lanes = Lanes([0] * len(analysis.calls))
            self._laid_out = (
                width,
                timeline.TimelineLayout(analysis, lanes, width, largest, for_learners=True),
            )
        return self._laid_out[1]

    def choose(self, index: int) -> None:
        self.post_message(self.Watched(index))


class EditorView(Container):
    def compose(self) -> ComposeResult:
        self._bar, self._result = Static(id="prefix"), Static(id="result")
        self._cache, self.blocks, self._requests = Static(id="cache"), Blocks(), SentRequests()
        self.typing = TypingBox(compact=True, highlight_cursor_line=False)
        self._text = TextView()
        self._text.can_focus = False
        self._request = Vertical(self._bar, self.blocks, self._result, self._text, self.typing, id="request")
        self._header = Static()
        self._sent_pane = Vertical(self._header, self._requests, self._cache, id="sent")
        yield from (self._request, self._sent_pane)

    def show(self, state: EditorState) -> None:
        _, simulation, index, heading, sent, shows_result, is_labelled, shows_titles = state
        settings = learn_editor.settings(simulation.sent[index].draft)
        self._request.border_title = Text.assemble((f"{heading}  ", "bold"), settings)
        self._bar.update(ToWidth(lambda width: learn_editor.bar(simulation, index, width, shows_result)))
        self.blocks.show(state)
        self._result.update(learn_editor.result_line(simulation, index, is_labelled))
        self._result.display = self._sent_pane.display = shows_result
        self._sent_pane.border_title = learn_editor.totals(simulation, sent)
        self._requests.show(state)
        self._header.update(ToWidth(self._requests.header))
        self._header.display = shows_titles
        before = index + 1 if index < sent else None
        cache_lines = partial(learn_editor.cache_lines, simulation.live_entries(index), before)
        self._cache.update(ToWidth(lambda width: Group(*cache_lines(width, self._cache_rows()))))

    def on_blocks_moved(self, event: Blocks.Moved) -> None:
        self._text.show(Text(visible(event.piece.name)), text_in(event.piece)[:_MAX_SHOWN])

    def _cache_rows(self) -> int:
        return max(self.screen.size.height // _SCREEN_ROWS_PER_CACHE_ROW, 1)
