"""The first screen when no file is named: choose a recent session or a sample."""

from __future__ import annotations

from pathlib import Path
from threading import Thread
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Resize
from textual.message import Message
from textual.widgets import Footer, OptionList, Static
from textual.widgets.option_list import Option

from ctxview.catalog import Catalog
from ctxview.render.catalog import Row, header, rows

_MARGINS = 4  # The padding on both sides, the scrollbar, and a gap before it.


class Choice(NamedTuple):
    path: Path | None  # None for the course.
    follow: bool


class _Choices(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "open")]


class Picker(App[Choice]):
    TITLE = "ctxview"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "follow", "follow"),
        Binding("s", "samples", "samples"),
        Binding("l", "learn", "learn"),
        Binding("t", "toggle_dark", show=False),
        Binding("q,escape", "quit", "quit"),
    ]

    class Filled(Message):
        pass

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self._catalog = catalog
        self._rows: list[Row] = []
        # A daemon, unlike a worker, is not waited for: quitting must not hang on a large transcript.
        self.filling = Thread(target=self._fill, daemon=True)

    def compose(self) -> ComposeResult:
        self._header, self._list = Static(id="legend"), _Choices(id="choices", compact=True)
        self._header.display = bool(self._catalog.sessions)
        yield Static(Text.assemble(("ctxview", "bold"), "  Choose a session, or a sample"), id="title")
        yield from (self._header, self._list, Footer(show_command_palette=False))

    def on_mount(self) -> None:
        self._draw(self.size.width)
        self._list.action_first()
        self.call_after_refresh(self.filling.start)

    def _fill(self) -> None:
        for _ in self._catalog.fill():
            if not self.post_message(self.Filled()):
                return

    def on_picker_filled(self) -> None:
        self._draw(self.size.width)

    def on_resize(self, event: Resize) -> None:
        if self._rows:
            self._draw(event.size.width)

    def _draw(self, width: int) -> None:
        before, self._rows = self._rows, list(rows(self._catalog, width - _MARGINS))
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
        if any(each.file.path == path and each.requests == 0 for each in self._catalog.sessions):
            self.notify("This session has made no request. Press f to wait for one.")
        elif path:
            self.exit(Choice(path, follow=False))

    def action_follow(self) -> None:
        if (index := self._list.highlighted) is not None and (path := self._rows[index].path):
            self.exit(Choice(path, follow=True))

    def action_learn(self) -> None:
        self.exit(Choice(None, follow=False))

    def action_samples(self) -> None:
        self._list.scroll_end(animate=False, immediate=True)
        self._list.highlighted = max(index for index, row in enumerate(self._rows) if row.path is None) + 1
