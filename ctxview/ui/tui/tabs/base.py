"""The base class and the shared keys of the tabs."""

from collections.abc import Iterable, Mapping

from rich.text import Text
from textual.binding import Binding
from textual.widgets import TabPane

from ctxview.domain.location import Location
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.report.summary import Summary
from ctxview.output.text.jump_target import JumpTarget
from ctxview.ui.tui.screens.base import Selected

TABS = ("context", "breakpoints", "diff", "timeline", "advice", "learn", "cost")
# These two keys work on every tab, but only some tabs have room for them in the footer.
EDIT = Binding("e", "screen.sandbox", "edit", tooltip="Open this request in the sandbox")
# A priority binding is handled before the next key, so fast typing reaches the search box.
SEARCH = Binding(
    "slash", "screen.search", "search", priority=True, tooltip="Search names and text; Escape ends the search"
)


def as_text(lines: Iterable[Text]) -> str:
    return "\n".join(line.plain for line in lines)


class RequestTab(TabPane):
    """A tab of the recording screen. Only the visible tab is filled, so changing the request is fast."""

    inspection: Inspection | None = None
    selected = Selected()
    jump_target: JumpTarget | None = None  # A location to show as soon as its request is shown.
    lesson: str | None = None  # The lesson for what the tab shows, which may not be the request's miss.
    is_preview = False  # Only the start of the recording is loaded.

    @property
    def may_start(self) -> bool:
        """Returns whether to work out an answer about the whole recording. The start alone would mislead."""
        return self.display and not self.is_preview

    def present(self, inspection: Inspection) -> None:
        if inspection is not self.inspection:
            self.inspection = inspection
            self.fill(inspection)
        if self.jump_target and self.jump_target.call == inspection.index:
            jump_target, self.jump_target = self.jump_target, None
            if jump_target.location:
                self.reveal(inspection, jump_target.location)

    def reveal(self, inspection: Inspection, location: Location) -> None:
        """Shows the location. A tab that already opens at that location does not override this."""

    def fill(self, inspection: Inspection) -> None:
        raise NotImplementedError

    def replayed(self, summary: Summary | None) -> None:
        """Updates the tab as the replay advances. `summary` is None until the replay has ended."""

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        """Switches to a longer recording. `moved` maps each remaining call's old index to its new one."""
        if self.inspection and moved.get(self.inspection.index) != self.inspection.index:
            self.inspection = None

    def on_tab_pane_focused(self, event: TabPane.Focused) -> None:
        """Stops focus from changing the tab. The tab already moves the focus, so fast keys could loop."""
        event.stop()

    def take_focus(self) -> None:
        self.query_one(".first-focus").focus()
