"""What the tabs have in common."""

from collections.abc import Iterable, Mapping

from rich.text import Text
from textual.binding import Binding
from textual.widgets import TabPane

from ctxview.analysis import Analysis
from ctxview.inspection import Inspection
from ctxview.render.advice import Spot
from ctxview.replay.summary import Summary
from ctxview.tui.page import Selected

TABS = ("context", "breakpoints", "diff", "timeline", "advice", "learn")
# They work on every tab, and the footer has room for them on some.
EDIT = Binding("e", "screen.sandbox", "edit", tooltip="Open this request in the sandbox")
# With priority it is handled before the next key, so quick typing lands in the search box.
SEARCH = Binding(
    "slash", "screen.search", "search", priority=True, tooltip="Search names and text; Escape clears"
)


def as_text(lines: Iterable[Text]) -> str:
    return "\n".join(line.plain for line in lines)


class RequestTab(TabPane):
    """A tab is filled only while it is in front, so stepping costs one tab's work."""

    view: Inspection | None = None
    selected = Selected()
    aim: Spot | None = None  # To be shown as soon as its request is.
    lesson: str | None = None  # For what it shows, where that may be other than the request's miss.

    def present(self, view: Inspection) -> None:
        if view is not self.view:
            self.view = view
            self.fill(view)
        if self.aim and self.aim.call == view.index:
            aim, self.aim = self.aim, None
            if aim.path:
                self.reveal(view, aim.path, aim.offset)

    def reveal(self, view: Inspection, path: str, offset: int | None) -> None:
        """For a tab that does not open on the place anyway."""

    def fill(self, view: Inspection) -> None:
        raise NotImplementedError

    def replayed(self, summary: Summary | None) -> None:
        """The replay has gone further. With a summary, it has ended."""

    def grow(self, analysis: Analysis, moved: Mapping[int, int]) -> None:
        """The recording has grown. `moved` has the new index of each call that it still holds."""
        if self.view and moved.get(self.view.index) != self.view.index:
            self.view = None

    def on_tab_pane_focused(self, event: TabPane.Focused) -> None:
        """Focus follows the tab. If the tab followed focus too, quick keys could start an endless chase."""
        event.stop()

    def take_focus(self) -> None:
        self.query_one(".first-focus").focus()
