"""Small dialogs that ask the user to choose from a list or to type a line of text."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList

from ctxview.output.text.layout import visible


class _Dialog(ModalScreen[str]):
    AUTO_FOCUS = ".dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "cancel")]

    def __init__(self, title: str, box: Widget) -> None:
        super().__init__(classes="centred")
        self._box = box.add_class("dialog")
        box.border_title, box.border_subtitle = title, "Press Escape to cancel"

    def compose(self) -> ComposeResult:
        yield self._box

    def on_click(self, event: Click) -> None:
        if not self._box.region.contains(*event.screen_offset):
            self.answer(None)

    def answer(self, answer: str | None) -> None:
        if self.is_active:  # A second, quick answer would close the screen underneath.
            self.dismiss(answer)


class MenuDialog(_Dialog):
    def __init__(self, title: str, choices: Sequence[str], current: str = "") -> None:
        options = OptionList(*(Text(visible(choice)) for choice in choices))
        options.highlighted = choices.index(current) if current in choices else 0
        super().__init__(title, options)
        self._choices = choices

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._choices[event.option_index])


class InputDialog(_Dialog):
    def __init__(self, title: str, suggestion: str) -> None:
        super().__init__(title, Input(suggestion))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.answer(event.value)
