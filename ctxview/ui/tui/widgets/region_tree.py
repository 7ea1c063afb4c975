"""The tree of regions, groups and items, each sorted with the largest first."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import ClassVar, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from ctxview.engine.context.breakdown import Breakdown, Item
from ctxview.output.text.context import item_amount, item_name
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.palette import FAINT, titled

_Key = tuple[str, ...]
_MIN_WIDTH_FOR_PATHS = 70


class Branch(NamedTuple):
    key: _Key  # It is the same in every request, so the tree stays as the user left it.
    items: list[Item]  # Largest first.
    depth: int  # 0 for a region, and one more for each level below it.


class RegionTree(Tree[Branch]):
    ICON_NODE, ICON_NODE_EXPANDED = "▸ ", "▾ "
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "open", show=False),
        Binding("left", "close", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("")
        self.show_root = self.show_guides = False
        self.guide_depth = 2
        self._searched = ""
        self._revealed: Item | None = None
        self._open_keys: set[_Key] = set()

    def fill(self, breakdown: Breakdown, query: str, reveal: Item | None = None) -> None:
        self._revealed = reveal
        cursor = self.cursor_node.data.key if self.cursor_node and self.cursor_node.data else ()
        if not self._searched:
            self._open_keys = {node.data.key for node in _walk(self.root) if node.data and node.is_expanded}
        new_search = bool(query) and query != self._searched
        self._searched = query
        self.clear()
        rows = sorted(breakdown.rows, key=lambda row: -row.tokens)
        regions = [(titled(row.region), row.items) for row in rows]
        deferred = sorted(breakdown.deferred, key=lambda item: -item.tokens)
        for title, items in [*regions, (Text("  Deferred tools", FAINT), deferred)]:
            if found := [item for item in items if not query or item.matches(query)]:
                self._add_branch(self.root, title, Branch((title.plain,), found, 0))
        if not self.root.children:
            self.root.add_leaf(Text("Nothing matches.", FAINT))
        nodes = list(_walk(self.root))
        wanted = (n for n in nodes if (not n.allow_expand if new_search else n.data and n.data.key == cursor))
        revealed = (n for n in nodes if not n.allow_expand and n.data and n.data.items == [reveal])
        target = next(chain(revealed, wanted), nodes[0])
        self.move_cursor_to_line(nodes.index(target))
        self.post_message(self.NodeHighlighted(target))

    def _add_branch(self, parent: TreeNode[Branch], title: Text, branch: Branch) -> None:
        node = parent.add(title, branch)
        if self._searched or branch.key in self._open_keys or self._revealed in branch.items:
            self._populate(node)
            node.expand()

    def _populate(self, node: TreeNode[Branch]) -> None:
        """Adds a node's children when it is first expanded, because a request can have thousands of items."""
        if node.children or node.data is None:
            return
        key, items, depth = node.data
        children: dict[str | Item, list[Item]] = defaultdict(list)
        for item in items:
            groups = item.label.groups
            children[groups[depth] if depth < len(groups) else item].append(item)
        largest_first = sorted(children.items(), key=lambda pair: -sum(item.tokens for item in pair[1]))
        for child, members in largest_first:
            if isinstance(child, str):
                self._add_branch(node, Text(visible(child)), Branch((*key, child), members, depth + 1))
            else:
                leaf_key = (*key, child.label.name, str(child.slot.location()) if child.slot else "")
                node.add_leaf(Text(f"  {visible(child.label.name)}"), Branch(leaf_key, members, depth + 1))

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Branch]) -> None:
        self._populate(event.node)

    def render_label(self, node: TreeNode[Branch], base_style: Style, style: Style) -> Text:
        label = super().render_label(node, base_style, style)
        if node.data is None:
            return label
        figure = f" {item_amount(node.data.items)} "
        room = self.scrollable_content_region.width - self.guide_depth * node.data.depth - len(figure)
        if not node.allow_expand:
            item = node.data.items[0]
            path = Text(f"  {item.location or ''} " if room >= _MIN_WIDTH_FOR_PATHS else "", FAINT)
            name = Text(f"  {item_name(item.label, room - len(path) - 2)}")
            label = cell(name, room - len(path)) + path
        row = cell(label, room) + figure
        row.stylize(style, 2)
        return row

    def action_open(self) -> None:
        if self.cursor_node and self.cursor_node.allow_expand:
            self.cursor_node.expand()

    def action_close(self) -> None:
        if self.cursor_node and self.cursor_node.is_expanded:
            self.cursor_node.collapse()
        elif self.cursor_node and self.cursor_node.parent is not self.root:
            self.action_cursor_parent()


def _walk(node: TreeNode[Branch]) -> Iterator[TreeNode[Branch]]:
    """Yields the nodes that are not inside a collapsed branch, from top to bottom."""
    for child in node.children:
        yield child
        if child.is_expanded:
            yield from _walk(child)
