"""The list of recent sessions and samples, which is the first screen when no file is named."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Resize
from textual.screen import Screen
from textual.widgets import Footer, OptionList, Static
from textual.widgets.option_list import Option

from ctxview.features.sessions import SessionList
from ctxview.output.text.sessions import SessionRow, header, rows
from ctxview.ui.tui.messages import Failed, OpenCourse
from ctxview.ui.tui.screens.base import BaseScreen, Selected, in_background
from ctxview.util.errors import CtxviewError

_MARGINS = 4  # The padding on both sides, the scrollbar, and a gap before it.
_FOOTER_DELAY = 0.1  # Seconds to wait for the footer to be drawn, because a busy thread would delay it.


class _Choices(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "open", tooltip="Open the session")]


class SessionListScreen(BaseScreen):
    CATCHES_FAILURES = True
    AUTO_FOCUS = "#choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "follow", "follow", tooltip="Follow this session as it grows"),
        Binding("s", "samples", "samples", tooltip="Go to the samples"),
        Binding("l", "learn", "learn", tooltip="Open the course"),
    ]

    def __init__(self, session_list: SessionList, opening: Callable[[Path, bool], Screen[None]]) -> None:
        """`opening(path, follow)` returns the screen that opens or follows the path."""
        super().__init__()
        self._session_list, self._opening = session_list, opening
        self._rows: list[SessionRow] = []
        self._steps, self._is_filling = session_list.fill(), False

    def compose(self) -> ComposeResult:
        self._header, self._list = Static(id="legend"), _Choices(id="choices", compact=True)
        self._header.display = bool(self._session_list.sessions)
        yield Static(Text.assemble(("ctxview", "bold"), "  Choose a session or a sample"), id="title")
        yield from (self._header, self._list, Footer())

    def on_mount(self) -> None:
        self._draw(self.app.size.width)
        self._list.action_first()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.run_worker, self._fill)

    async def _fill(self) -> None:
        """Fills in the rows. It pauses while a session is open, because that session needs the CPU."""
        if self._is_filling:
            return
        self._is_filling = True
        await asyncio.sleep(_FOOTER_DELAY)
        try:
            while self.is_active and await in_background(lambda: next(self._steps, False)):
                self._draw(self.app.size.width)
        except CtxviewError as error:
            self.post_message(Failed(error))
        self._is_filling = False

    def on_resize(self, event: Resize) -> None:
        if self._rows:
            self._draw(event.size.width)

    def _draw(self, width: int) -> None:
        before, self._rows = self._rows, list(rows(self._session_list, width - _MARGINS))
        self._header.update(header(width - _MARGINS))
        if not before:
            self._list.set_options([Option(row.text, disabled=row.path is None) for row in self._rows])
        for index, (old, new) in enumerate(zip(before, self._rows, strict=False)):
            if old.text != new.text:
                self._list.replace_option_prompt_at_index(index, new.text)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if not any(row.path for row in self._rows[: event.option_index]):
            self._list.scroll_home(animate=False)  # The heading above the first choice stays in view.

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        path = self._rows[event.option_index].path
        if any(each.file.path == path and each.requests == 0 for each in self._session_list.sessions):
            self.notify("This session has no requests yet. Press f to follow it and wait for one.")
        elif path and self.is_active:
            self.app.push_screen(self._opening(path, False))

    def selected(self) -> Selected:
        path = self._rows[self._list.highlighted or 0].path
        prompts = (each.prompt for each in self._session_list.sessions if each.file.path == path)
        return Selected(next(prompts, None), str(path) if path else None)

    def action_follow(self) -> None:
        if path := self._rows[self._list.highlighted or 0].path:
            self.app.push_screen(self._opening(path, True))

    def action_learn(self) -> None:
        self.post_message(OpenCourse())

    def action_samples(self) -> None:
        self._list.scroll_end(animate=False, immediate=True)
        self._list.highlighted = max(index for index, row in enumerate(self._rows) if row.path is None) + 1
