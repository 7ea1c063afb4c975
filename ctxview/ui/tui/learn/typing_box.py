"""A box for editing a block's text. Control characters are shown as symbols, but are kept in the text."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from ctxview.output.text.layout import visible
from ctxview.util.text_diff import common_ending, common_start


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

    _actual = _shown = ""

    def open(self, name: str, text: str) -> None:
        self._actual, self._shown = text, "\n".join(map(visible, text.split("\n")))
        self.border_title = Text(f"Editing {visible(name)}")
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
            self._actual, self._shown = self._actual[:start] + typed + self._actual[len(old) - kept :], new
            self.post_message(self.Typed(self._actual))

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_finish(self) -> None:
        self.on_text_area_changed()
        self.post_message(self.Finished())

    def on_blur(self) -> None:
        if self.app.app_focus:
            self.action_finish()
