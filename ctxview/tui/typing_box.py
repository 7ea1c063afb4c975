"""Types into a recorded text. What cannot be shown has a stand-in here, and is kept as it was."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from ctxview.cache.matching import common_ending, common_start
from ctxview.render.text import visible


class TypingBox(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "finish", "done", priority=True, key_display="Enter"),
        Binding("escape", "finish", show=False, priority=True),
        Binding("ctrl+j", "new_line", "new line"),
    ]

    @dataclass
    class Typed(Message):
        text: str

    class Finished(Message):
        pass

    _true = _shown = ""

    def open(self, name: str, text: str) -> None:
        self._true, self._shown = text, "\n".join(map(visible, text.split("\n")))
        self.border_title = Text(f"Typing into {visible(name)}")
        self.load_text(self._shown)
        self.display = True
        self.move_cursor((0, len(self.document[0])))
        self.focus()

    def on_text_area_changed(self) -> None:
        old, new = self._shown, self.text
        if new != old:
            start = common_start(old, new)
            kept = common_ending(old[start:], new[start:])
            typed = new[start : len(new) - kept]
            self._true, self._shown = self._true[:start] + typed + self._true[len(old) - kept :], new
            self.post_message(self.Typed(self._true))

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_finish(self) -> None:
        self.on_text_area_changed()
        self.post_message(self.Finished())

    def on_blur(self) -> None:
        if self.app.app_focus:
            self.action_finish()
