"""The keys, and whatever could not be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from ctxview.model.calls import Skipped
from ctxview.render.palette import WARN
from ctxview.render.text import visible

_MOST_SKIPPED = 200


class HelpScreen(ModalScreen[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "close")]

    def __init__(
        self,
        bindings: Sequence[BindingType],
        more: Sequence[tuple[str, str]] = (),
        skipped: Sequence[Skipped] = (),
    ) -> None:
        """`more` has the keys that no binding describes, each with what it does."""
        super().__init__()
        described = (each for each in (*bindings, *self.app.BINDINGS) if isinstance(each, Binding))
        keys = dict.fromkeys(
            (self.app.get_key_display(each), each.tooltip) for each in described if each.tooltip
        )
        self._lines = []
        if skipped:
            problems = (Text(visible(str(problem)), WARN) for problem in skipped[:_MOST_SKIPPED])
            self._lines = [Text("Skipped", "bold"), *problems, Text()]
        self._lines += [Text.assemble((f"{key:>5}  ", "bold"), does) for key, does in (*keys, *more)]
        self._lines.append(Text("\n~ marks a count that is not exact, + one that hides more."))

    def on_click(self) -> None:
        if self.is_active:
            self.dismiss()

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Keys", "Escape or a click closes"
            yield Static(Text("\n").join(self._lines))
