"""The Context tab: the grid and legend, next to a tree that expands down to the text."""

from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Static, Tree

from ctxview.domain.location import Location
from ctxview.engine.context.breakdown import Item
from ctxview.engine.context.inspection import Inspection
from ctxview.output.text import context, links
from ctxview.output.text.layout import ToWidth, visible
from ctxview.ui.tui.screens.base import Selected
from ctxview.ui.tui.tabs.base import EDIT, SEARCH, RequestTab
from ctxview.ui.tui.widgets.region_tree import Branch, RegionTree
from ctxview.ui.tui.widgets.text_view import SelectableText, TextView
from ctxview.util.format import counted

_GRID_ROWS = (20, 10, 5, 4)  # Round numbers, so each row is a simple fraction of the window.


class ContextTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [
        EDIT,
        SEARCH,
        Binding("escape", "end_search", "clear", key_display="Esc"),
        Binding(
            "g", "screen.rescale", show=False, tooltip="Context: show shares of the request, or of the window"
        ),
    ]

    # Whether the grid shows shares of the request. Until the user chooses, it depends on the request's size.
    _of_request: bool | None = None
    _revealed: tuple[Item, str] | None = None  # The item to show, and the text to highlight in it.

    def compose(self) -> ComposeResult:
        yield SelectableText(id="headline")
        with VerticalScroll(id="overview", can_focus=False):
            yield SelectableText("Counting…", id="window")
        with Vertical(id="drill"):
            yield Input(placeholder="Search names and text", compact=True)
            yield RegionTree()
            yield TextView()

    def show_headline(self, headline: ToWidth | str) -> None:
        self.query_one("#headline", Static).update(headline)

    def fill(self, inspection: Inspection) -> None:
        self._draw_window()
        self.query_one(RegionTree).fill(inspection.breakdown, self.query_one(Input).value)

    def reveal(self, inspection: Inspection, location: Location) -> None:
        self._revealed = inspection.breakdown.find(location)
        if self._revealed:
            search = self.query_one(Input)
            with search.prevent(Input.Changed):
                self.action_end_search()
            self.query_one(RegionTree).fill(inspection.breakdown, "", self._revealed[0])

    def on_resize(self) -> None:
        self._draw_window()

    def _draw_window(self) -> None:
        if inspection := self.inspection:
            pane, of_request = self.query_one("#overview"), self._shows_request(inspection)
            self.query_one("#window", Static).update(
                ToWidth(lambda width: _overview(inspection, of_request, width, pane.size.height))
            )

    def _shows_request(self, inspection: Inspection) -> bool:
        return context.is_small(inspection.breakdown) if self._of_request is None else self._of_request

    def rescale(self) -> None:
        if self.inspection:
            self._of_request = not self._shows_request(self.inspection)
            self._draw_window()

    def start_search(self) -> None:
        self.query_one(Input).display = True

    def take_focus(self) -> None:
        search = self.query_one(Input)
        self.screen.set_focus(search if search.display else self.query_one(RegionTree))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "end_search" or self.query_one(Input).display

    def action_end_search(self) -> None:
        search = self.query_one(Input)
        search.value, search.display = "", False
        self.take_focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self.inspection:
            self.query_one(RegionTree).fill(self.inspection.breakdown, event.value)

    def on_input_submitted(self) -> None:
        self.query_one(RegionTree).focus()

    def on_tree_node_highlighted(self, event: Tree.NodeHighlighted[Branch]) -> None:
        text_view, query = self.query_one(TextView), self.query_one(Input).value
        items = event.node.data.items if event.node.data else []
        if not items:
            self.selected = Selected()
            text_view.show(Text(), "")
            return
        item = items[0]
        if self._revealed and len(items) == 1 and item.has_same_place(self._revealed[0]):
            query = query or self._revealed[1]
        heading = str(item.location or item.label.name)
        if len(items) > 1:
            heading += f" (largest of {counted(len(items), 'item')})"
        text_view.show(Text(visible(heading)), item.text(), query)
        self.selected = Selected(text_view.text, str(item.location or ""))


def _overview(inspection: Inspection, of_request: bool, width: int, height: int) -> Group:
    legend = list(context.legend(inspection, width, of_request))
    notes = list(context.notes(inspection))
    room = height - len(legend) - sum(-(-note.cell_len // (width - 6)) for note in notes) - 2
    rows = next((rows for rows in _GRID_ROWS if rows <= room), _GRID_ROWS[-1])
    columns = max((width + 1) // 10 * 5, 5)
    grid = context.grid(inspection.breakdown, columns, rows, of_request)
    switch = links.to_action("Switch", "g", "screen.rescale")
    scale = Text(" ").join([context.scale_note(of_request), switch])
    return Group(context.headline(inspection), *grid, scale, *legend, *notes)
