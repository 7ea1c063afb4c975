"""The items of every request in a recording, with their sizes.

Each request resends most of the one before it. So the items form a tree, in which a request is the path from
one node up to the root. A request adds nodes only for its new blocks.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct, field

from ctxview.engine.cost.items import CostItem, ItemKind

ROOT = 0  # The node before the first item of every request.
Sized = tuple[CostItem, float]  # An item and its tokens.


class Node(Struct, gc=False):
    earlier: int
    item: CostItem
    tokens: float


class RequestContent(Struct, gc=False):
    """The items of one request in order: `before`, the path that ends at the node `last`, and `after`."""

    before: list[Sized]  # The items that are not blocks, such as a system prompt that is not recorded.
    last: int
    after: list[Sized]
    reply: list[Sized]  # The items of its reply, if a later request contains them.


class Contents(Struct):
    # A node always comes after its `earlier` node.
    nodes: list[Node] = field(default_factory=lambda: [Node(ROOT, CostItem("", ItemKind.OTHER, 0), 0)])
    requests: dict[int, RequestContent] = {}  # By index. A call that failed or has no size is left out.

    def add(self, other: Contents) -> None:
        """Takes over the nodes and requests of `other`, which must not be used again."""
        shift = len(self.nodes) - 1
        for node in other.nodes:
            node.earlier += shift * (node.earlier != ROOT)
        for request in other.requests.values():
            request.last += shift * (request.last != ROOT)
        self.nodes += other.nodes[1:]
        self.requests |= other.requests

    def tokens_by_request(self, share_of: Callable[[CostItem], float]) -> dict[int, float]:
        """Adds up a share of each item's tokens in every request."""
        totals = [0.0]
        for node in self.nodes[1:]:
            totals.append(totals[node.earlier] + node.tokens * share_of(node.item))
        return {
            index: totals[each.last]
            + sum(size * share_of(item) for item, size in (*each.before, *each.after))
            for index, each in self.requests.items()
        }
