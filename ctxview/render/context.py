"""The `/context` grid, its legend, and what should be known about the figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxview.context.breakdown import Breakdown
from ctxview.context.items import Item
from ctxview.context.regions import BUFFER, FREE_SPACE
from ctxview.inspection import Inspection
from ctxview.render.figures import amount, counted
from ctxview.render.palette import FAINT, WARN, look, titled
from ctxview.render.text import cell, visible
from ctxview.tokens.sizes import apportion

_SOURCES = {
    "reported": "reported usage",
    "api": "count_tokens",
    "estimate": "the built-in estimator",
    "tiktoken": "tiktoken",
    "ctok": "ctok",
}


def share_out(cells: int, weights: Sequence[int]) -> list[int]:
    """In proportion, but with a cell for everything that has any weight, as far as the cells go."""
    shares = apportion(cells, weights)
    for index in sorted(range(len(weights)), key=lambda index: -weights[index]):
        if weights[index] and not shares[index] and max(shares) > 1:
            shares[shares.index(max(shares))] -= 1
            shares[index] = 1
    return shares


def headline(view: Inspection) -> Text:
    used, window = view.breakdown.used, view.breakdown.window
    return Text.assemble(
        (amount(used, view.sizes.total_is_exact), "bold"),
        f" / {amount(window.size, exact=True)} tokens ({used / window.size:.0%})",
        (" assumed", WARN) if window.assumed else "",
    )


def grid(breakdown: Breakdown, columns: int, rows: int) -> list[Text]:
    shares = share_out(columns * rows, [row.tokens for row in breakdown.rows])
    cells = [
        Text(*look(row.region))
        for row, share in zip(breakdown.rows, shares, strict=True)
        for _ in range(share)
    ]
    return [Text(" ").join(cells[start : start + columns]) for start in range(0, len(cells), columns)]


def item_amount(items: Sequence[Item]) -> str:
    """A `+` means that some of the size is hidden. Unknown is never shown as zero."""
    tokens = sum(item.tokens for item in items)
    if not any(item.hidden for item in items):
        return amount(tokens)
    return f"{amount(tokens)}+" if tokens else "unknown"


def item_row(item: Item, width: int) -> Text:
    path_width = min(36, width // 2 - 6)
    label = item.label
    name = Text.assemble(
        look(label.region),
        f" {visible(label.groups[0] if label.groups else label.region.title)}: {visible(label.name)}",
    )
    path = cell(f"  {item.path or ''}", path_width, FAINT)
    return Text(f"{item_amount([item]):>8}  ") + cell(name, min(width - path_width - 10, 80)) + path


def legend(view: Inspection, width: int) -> Iterator[Text]:
    breakdown = view.breakdown
    exact = {BUFFER: True, FREE_SPACE: view.sizes.total_is_exact}
    for region, tokens, items in breakdown.rows:
        figure = item_amount(items) if items else amount(tokens, exact[region])
        yield cell(titled(region), width - 15) + f"{figure:>8} {tokens / breakdown.window.size:>6.1%}"
    if breakdown.deferred:
        name = Text(f"  {counted(len(breakdown.deferred), 'deferred tool')}", FAINT)
        yield cell(name, width - 15) + Text(f"{item_amount(breakdown.deferred):>8}  aside", FAINT)


def notes(view: Inspection) -> Iterator[Text]:
    sizes, window = view.sizes, view.breakdown.window
    if gap := view.prompt.request.gap:
        yield Text(gap.value, WARN)
    if view.breakdown.used > window.size - window.buffer:
        where = "past the window" if view.breakdown.used > window.size else "into the buffer"
        yield Text(f"This request has run {where}.", WARN)
    if window.assumed:
        yield Text("Window assumed. Set it with --window, or under models: in ctxview.yaml.", WARN)
    if sizes.total_is_exact:
        yield Text(f"Total from {_SOURCES[sizes.counted_by]}, split by {_SOURCES[sizes.split_by]}.", FAINT)
    else:
        unseen = " Some sizes are hidden (+), so the total is higher." if any(sizes.hidden) else ""
        yield Text(f"Counted by {_SOURCES[sizes.counted_by]}.{unseen}", FAINT)
