"""The Context tab: the grid and legend, beside a tree that drills down to the text."""

from __future__ import annotations

from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Static, Tree

from ctxview.context.items import Item
from ctxview.inspection import Inspection
from ctxview.render import context
from ctxview.render.figures import counted
from ctxview.render.text import ToWidth, visible
from ctxview.tui.page import Selected
from ctxview.tui.region_tree import Branch, RegionTree
from ctxview.tui.request_tab import EDIT, SEARCH, RequestTab
from ctxview.tui.selecting import Prose
from ctxview.tui.text_view import TextView

_GRID_ROWS = (20, 10, 5, 4)  # Round numbers, so that a row is a round share of the window.


class ContextTab(RequestTab):
    BINDINGS: ClassVar[list[BindingType]] = [
        EDIT,
        SEARCH,
        Binding("escape", "end_search", "clear", key_display="Esc"),
    ]

    _revealed: tuple[Item, str] | None = None  # With the words to light in it.

    def compose(self) -> ComposeResult:
        yield Prose(id="gist")
        with VerticalScroll(id="overview", can_focus=False):
            yield Prose("Counting…", id="window")
        with Vertical(id="drill"):
            yield Input(placeholder="Search names and text", compact=True)
            yield RegionTree()
            yield TextView()

    def tell(self, gist: ToWidth) -> None:
        self.query_one("#gist", Static).update(gist)

    def fill(self, view: Inspection) -> None:
        self._draw_window()
        self.query_one(RegionTree).fill(view.breakdown, self.query_one(Input).value)

    def reveal(self, view: Inspection, path: str, offset: int | None) -> None:
        self._revealed = view.breakdown.find(path, offset)
        if self._revealed:
            search = self.query_one(Input)
            with search.prevent(Input.Changed):
                self.action_end_search()
            self.query_one(RegionTree).fill(view.breakdown, "", self._revealed[0])

    def on_resize(self) -> None:
        self._draw_window()

    def _draw_window(self) -> None:
        if view := self.view:
            self.query_one("#window", Static).update(
                ToWidth(lambda width: _overview(view, width, self.query_one("#overview").size.height))
            )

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
        if self.view:
            self.query_one(RegionTree).fill(self.view.breakdown, event.value)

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
        if self._revealed and items == [self._revealed[0]]:
            query = query or self._revealed[1]
        heading = item.path or item.label.name
        if len(items) > 1:
            heading += f" (largest of {counted(len(items), 'item')})"
        text_view.show(Text(visible(heading)), item.text(), query)
        self.selected = Selected(text_view.text, item.path)


def _overview(view: Inspection, width: int, height: int) -> Group:
    legend = list(context.legend(view, width))
    notes = list(context.notes(view))
    room = height - len(legend) - sum(-(-note.cell_len // (width - 6)) for note in notes) - 2
    rows = next((rows for rows in _GRID_ROWS if rows <= room), _GRID_ROWS[-1])
    columns = max((width + 1) // 10 * 5, 5)
    return Group(context.headline(view), *context.grid(view.breakdown, columns, rows), "", *legend, *notes)
