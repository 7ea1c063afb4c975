"""The help screen and the command palette. Both list the keys of the current screen."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from ctxview.domain.calls import Skipped
from ctxview.output.text.layout import visible
from ctxview.output.text.palette import WARN
from ctxview.ui.tui.screens.base import available_bindings

_MAX_SKIPPED = 200


class Actions(Provider):
    def _listed(self) -> Iterator[tuple[str, Callable[[], object]]]:
        app = self.app
        for node, binding, _, tooltip in available_bindings(self.screen):
            if binding.action != "command_palette":
                title = f"{tooltip} ({app.get_key_display(binding)})"
                yield title, partial(app.run_action, binding.action, node)
        yield "Save this view as SVG", partial(app.run_action, "save_view('.svg')")
        yield "Choose a theme", app.action_change_theme

    async def discover(self) -> Hits:
        for title, run in self._listed():
            yield DiscoveryHit(Content(title), run, title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, run in self._listed():
            if score := matcher.match(title):
                yield Hit(score, matcher.highlight(title), run, title)


class HelpScreen(ModalScreen[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "close")]

    def __init__(
        self,
        bindings: Sequence[BindingType],
        more: Sequence[tuple[str, str]] = (),
        skipped: Sequence[Skipped] = (),
    ) -> None:
        """`more` lists the keys that have no binding, each with a description."""
        super().__init__()
        described = (each for each in (*bindings, *self.app.BINDINGS) if isinstance(each, Binding))
        keys = dict.fromkeys(
            (self.app.get_key_display(each), each.tooltip) for each in described if each.tooltip
        )
        self._lines = []
        if skipped:
            problems = (Text(visible(str(problem)), WARN) for problem in skipped[:_MAX_SKIPPED])
            self._lines = [Text("Skipped", "bold"), *problems, Text()]
        self._lines += [
            Text.assemble((f"{key:>5}  ", "bold"), description) for key, description in (*keys, *more)
        ]
        self._lines.append(Text("\n~ marks an estimate. + means that the real number may be higher."))

    def on_click(self) -> None:
        if self.is_active:
            self.dismiss()

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Keys", "Press Escape or click to close"
            yield Static(Text("\n").join(self._lines))
