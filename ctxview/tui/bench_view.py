"""Shows a draft's blocks, the requests that were sent, the cache and the bill."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from ctxview.learn.draft import Draft, Piece
from ctxview.learn.outcome import Outcome
from ctxview.learn.texts import text_in
from ctxview.render import bench, timeline
from ctxview.render.lanes import Lanes
from ctxview.render.text import ToWidth, visible
from ctxview.tui.cursor_rows import CursorRows
from ctxview.tui.text_view import TextView
from ctxview.tui.typing_box import TypingBox

_ROWS_FOR_EACH_OF_CACHE = 15
_MOST_SHOWN = 10_000  # Characters.


class Sight(NamedTuple):
    draft: Draft
    outcome: Outcome
    watched: int  # An index into the requests.
    heading: str
    sent: int  # How many of the outcome's requests have gone out.
    is_told: bool = True  # What is read and written shows.
    is_labelled: bool = True  # So do the causes.


class Blocks(CursorRows):
    class Opened(Message):
        pass

    @dataclass
    class Moved(Message):
        piece: Piece

    def show(self, sight: Sight) -> None:
        self._rows = bench.BlockRows(
            sight.draft, sight.outcome, sight.watched, sight.is_told, sight.is_labelled
        )
        self._pieces = sight.draft.pieces
        self.hold(len(self._rows))
        self.choose(self.cursor)

    def choose(self, index: int) -> None:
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


class Requests(CursorRows, can_focus=False):
    @dataclass
    class Watched(Message):
        index: int

    def show(self, sight: Sight) -> None:
        self._sight = sight
        self._laid_out: tuple[int, timeline.Rows] | None = None
        self.hold(len(sight.outcome.sent))
        self.point_at(sight.watched)

    def row(self, index: int, width: int) -> Text:
        analysis, sight = self._sight.outcome.analysis, self._sight
        if self._laid_out is None or self._laid_out[0] != width:
            largest = max(turn.tokens or 0 for turn in analysis.replay)
            self._laid_out = width, timeline.Rows(analysis, Lanes([0] * len(analysis.calls)), width, largest)
        note = "not sent yet" if index >= sight.sent else "keep-alive" * sight.outcome.sent[index].is_ping
        return self._laid_out[1].row(index, note, sight.is_labelled)

    def choose(self, index: int) -> None:
        self.post_message(self.Watched(index))


class BenchView(Container):
    def compose(self) -> ComposeResult:
        self._bar, self._result = Static(id="prefix"), Static(id="result")
        self._cache, self.blocks, self._requests = Static(id="cache"), Blocks(), Requests()
        self.typing = TypingBox(compact=True, highlight_cursor_line=False)
        self._text = TextView()
        self._text.can_focus = False
        self._request = Vertical(self._bar, self.blocks, self._result, self._text, self.typing, id="request")
        self._traffic = Vertical(self._requests, self._cache, id="traffic")
        yield from (self._request, self._traffic)

    def show(self, sight: Sight) -> None:
        _, outcome, index, heading, sent, is_told, is_labelled = sight
        settings = bench.settings(outcome.sent[index].draft)
        self._request.border_title = Text.assemble((f"{heading}  ", "bold"), settings)
        self._bar.update(ToWidth(lambda width: bench.bar(outcome, index, width, is_told)))
        self.blocks.show(sight)
        self._result.update(bench.result(outcome, index, is_labelled))
        self._result.display = self._traffic.display = is_told
        self._traffic.border_title = bench.totals(outcome, sent)
        self._requests.show(sight)
        held = outcome.held(index)
        self._cache.update(
            ToWidth(lambda width: Group(*bench.cache_lines(held, index >= sent, width, self._cache_rows())))
        )

    def on_blocks_moved(self, event: Blocks.Moved) -> None:
        self._text.show(Text(visible(event.piece.name)), text_in(event.piece)[:_MOST_SHOWN])

    def _cache_rows(self) -> int:
        return max(self.screen.size.height // _ROWS_FOR_EACH_OF_CACHE, 1)
