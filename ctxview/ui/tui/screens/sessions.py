"""The overview of all sessions and the samples, which is the first screen when no file is named."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.screen import Screen
from textual.widgets import Footer, Input, Static

from ctxview.features.sessions import ORDERS, ListedSession, SessionList
from ctxview.output.text.layout import ToWidth
from ctxview.output.text.sessions import SessionRow, header, rows, total_line
from ctxview.ui.tui.messages import Failed, OpenCourse
from ctxview.ui.tui.screens.base import BaseScreen, Selected, in_background
from ctxview.ui.tui.widgets.cursor_rows import CursorRows
from ctxview.util.errors import CtxviewError

_FOOTER_DELAY = 0.1  # Seconds to wait for the footer to be drawn, because a busy thread would delay it.
_SECONDS_PER_DRAW = 0.1
Opening = Callable[[list[Path], bool, str], Screen[None]]  # It takes the paths, whether to follow, and a tab.


class _Choices(CursorRows):
    CURSOR = " "
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.open", "open", tooltip="Open the session")
    ]
    listed: Sequence[SessionRow] = ()

    @property
    def chosen(self) -> SessionRow:
        return self.listed[self.cursor]

    def show(self, listed: list[SessionRow], keeps_choice: bool) -> None:
        path = self.chosen.path if self.listed and keeps_choice else None
        self.listed = listed
        self.set_row_count(len(listed))
        at = next((at for at, row in enumerate(listed) if path and row.path == path), None)
        if at is None:
            self.cursor = 0
            self.choose(0)
        elif at != self.cursor:
            self.point_at(at)

    def row(self, index: int, width: int) -> Text:
        return self.listed[index].draw(width - 1)

    def choose(self, index: int) -> None:
        """A heading cannot be chosen, so the cursor moves on in the same direction."""
        choices = [at for at, row in enumerate(self.listed) if row.path]
        later, earlier = [at for at in choices if at >= index], [at for at in choices if at <= index]
        self.point_at(earlier[-1] if earlier and (index < self.cursor or not later) else later[0])
        if self.cursor == choices[0]:
            self.scroll_home(animate=False)  # The lines above the first choice stay in view.

    def on_click(self, event: Click) -> None:
        event.prevent_default()
        if (index := self.row_at(event)) is not None and self.listed[index].path:
            self.choose(index)
            self.call_next(self.run_action, "screen.open")


class SessionListScreen(BaseScreen):
    CATCHES_FAILURES = True
    AUTO_FOCUS = "#choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "open_all('cost')", "cost", tooltip="Show where the money of the listed sessions went"),
        Binding("a", "open_all('advice')", "advice", tooltip="Show what to change, for the listed sessions"),
        Binding("o", "sort", "sort", tooltip="Sort by time, cost, waste or project"),
        # A priority binding is handled before the next key, so fast typing reaches the box.
        Binding("slash", "filter", "filter", priority=True, tooltip="Filter by title, project or id"),
        Binding("escape", "end_filter", show=False),
        Binding("down", "leave_filter", show=False),
        Binding("f", "follow", "follow", tooltip="Follow this session as it grows"),
        Binding("s", "samples", "samples", show=False, tooltip="Go to the samples"),
        Binding("l", "learn", "learn", show=False, tooltip="Open the course"),
    ]

    def __init__(self, session_list: SessionList, opening: Opening) -> None:
        super().__init__()
        self._session_list, self._opening = session_list, opening
        self._listed: list[ListedSession] = []
        self._steps, self._is_filling, self._order = session_list.fill(), False, "latest"

    def compose(self) -> ComposeResult:
        self._title, self._header, self._list = (
            Static(id="title"),
            Static(id="legend"),
            _Choices(id="choices"),
        )
        self._filter = Input(
            placeholder="Filter by title, project or id. Esc clears it.", compact=True, id="filter"
        )
        self._header.display, self._filter.display = bool(self._session_list.sessions), False
        yield from (self._title, self._filter, self._header, self._list, Footer())

    def on_mount(self) -> None:
        self._draw()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.run_worker, self._fill)

    async def _fill(self) -> None:
        """Fills in the rows. It pauses while a session is open, because that session needs the CPU."""
        if self._is_filling:
            return
        self._is_filling = True
        await asyncio.sleep(_FOOTER_DELAY)
        try:
            while self.is_active and await in_background(self._fill_for_a_while):
                self._draw(keeps_choice=self._list.cursor > 0)
        except CtxviewError as error:
            self.post_message(Failed(error))
        self._draw(keeps_choice=self._list.cursor > 0)
        self._is_filling = False

    def _fill_for_a_while(self) -> bool:
        """Returns whether there is more to read. Sorting a long list after every session would be slow."""
        until = time.monotonic() + _SECONDS_PER_DRAW
        return any(time.monotonic() > until for _ in self._steps)

    def _draw(self, keeps_choice: bool = False) -> None:
        everything = len(self._session_list.sessions)
        self._listed = self._session_list.listed(self._order, self._filter.value)
        total = total_line(self._listed, everything) if everything else Text("Choose a sample")
        self._title.update(Text.assemble(("ctxview  ", "bold"), total), layout=False)
        self._header.update(ToWidth(partial(header, order=self._order)), layout=False)
        self._list.show(list(rows(self._session_list, self._listed)), keeps_choice)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "filter" and self._filter.has_focus:
            return False
        if action in ("open_all", "sort", "filter"):
            return bool(self._session_list.sessions)
        return self._filter.display if action == "end_filter" else super().check_action(action, parameters)

    def selected(self) -> Selected:
        _, path, session = self._list.chosen
        return Selected(session.title if session else None, str(path))

    def action_open(self) -> None:
        _, path, session = self._list.chosen
        if session and session.requests == 0:
            self.notify("This session has no requests yet. Press f to follow it and wait for one.")
        elif path and self.is_active:
            self.app.push_screen(self._opening([path], False, ""))

    def action_follow(self) -> None:
        if path := self._list.chosen.path:
            self.app.push_screen(self._opening([path], True, ""))

    def action_open_all(self, tab: str) -> None:
        filtered = [each.file.path for each in self._listed if each.requests != 0]
        if paths := filtered if self._filter.value else [self._session_list.folder]:
            self.app.push_screen(self._opening(paths, False, tab))

    def action_sort(self) -> None:
        names = list(ORDERS)
        self._order = names[(names.index(self._order) + 1) % len(names)]
        self._draw()

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_leave_filter(self) -> None:
        self.set_focus(self._list)

    def action_end_filter(self) -> None:
        self._filter.value, self._filter.display = "", False
        self.action_leave_filter()

    def on_input_changed(self) -> None:
        self._draw()

    def on_input_submitted(self) -> None:
        self.action_leave_filter()

    def action_learn(self) -> None:
        self.post_message(OpenCourse())

    def action_samples(self) -> None:
        self._list.scroll_end(animate=False, immediate=True)
        self._list.point_at(max(at for at, row in enumerate(self._list.listed) if row.path is None) + 1)
