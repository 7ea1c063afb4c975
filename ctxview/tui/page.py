"""What every full screen has: its keys, a way back, and something to copy."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

from textual.binding import ActiveBinding, Binding
from textual.screen import Screen


class Selected(NamedTuple):
    """What the cursor is on."""

    text: str | None = None
    path: str | None = None


# The app binds these, so that a footer shows them after the screen's own.
PAGE_KEYS = (
    Binding("escape", "screen.back", "back", tooltip="Back", key_display="Esc"),
    Binding("question_mark", "screen.help", "keys", tooltip="List the keys"),
)


class Page(Screen[None]):
    IS_A_PLACE: ClassVar[bool] = True  # One can go back to it.
    OPENS_OTHERS: ClassVar[bool] = False  # A failure in those leads back here, and does not end the app.

    def selected(self) -> Selected:
        return Selected()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        first = self.app.screen_stack[:2]
        is_first = (
            self in first and isinstance(first[0], Page) and (self is first[0] or not first[0].IS_A_PLACE)
        )
        return action != "back" or not is_first

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_help(self) -> None:
        from ctxview.tui.help_screen import HelpScreen

        self.app.push_screen(HelpScreen([each.binding for each in offered(self)]))


def offered(screen: Screen[Any]) -> list[ActiveBinding]:
    """What can be done here and now, and is worth naming."""
    active = screen.active_bindings.values()
    return [each for each in active if each.binding.tooltip and not each.binding.system]
