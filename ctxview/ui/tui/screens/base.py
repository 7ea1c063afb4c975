"""The base of every full screen: help, going back, the selection to copy, and background work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any, ClassVar, NamedTuple, TypeVar

from textual.binding import ActiveBinding, Binding
from textual.screen import Screen

T = TypeVar("T")


async def in_background(job: Callable[[], T]) -> T:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


class Selected(NamedTuple):
    """The text and the path of the item under the cursor."""

    text: str | None = None
    path: str | None = None


# The app binds these, so that a footer shows them after the screen's own.
PAGE_KEYS = (
    Binding("escape", "screen.back", "back", tooltip="Go back", key_display="Esc"),
    Binding("question_mark", "screen.help", "keys", tooltip="List the keys"),
)


class BaseScreen(Screen[None]):
    CAN_RETURN_TO: ClassVar[bool] = True  # Whether Escape can lead back to this screen.
    CATCHES_FAILURES: ClassVar[bool] = False  # If true, an error in a later screen leads back here.

    def selected(self) -> Selected:
        return Selected()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        first = self.app.screen_stack[:2]
        is_first = (
            self in first
            and isinstance(first[0], BaseScreen)
            and (self is first[0] or not first[0].CAN_RETURN_TO)
        )
        return action != "back" or not is_first

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_help(self) -> None:
        from ctxview.ui.tui.screens.help import HelpScreen

        self.app.push_screen(HelpScreen([each.binding for each in available_bindings(self)]))


def available_bindings(screen: Screen[Any]) -> list[ActiveBinding]:
    """Returns the bindings that are active on the screen and have a tooltip, except system bindings."""
    active = screen.active_bindings.values()
    return [each for each in active if each.binding.tooltip and not each.binding.system]
