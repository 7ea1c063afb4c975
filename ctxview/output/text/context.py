"""The grid of the context window, like Claude Code's `/context`, with its legend and notes."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxview.domain.calls import Correction
from ctxview.domain.regions import BUFFER, FREE_SPACE, Label
from ctxview.domain.request import MissingPart
from ctxview.engine.context.breakdown import Breakdown, Item, RegionRow
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.tokens.sizes import apportion
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.palette import FAINT, WARN, region_symbol, titled
from ctxview.util.format import amount, counted, shorten_middle

_SETUP_FROM_USAGE = "This transcript has no system prompt or tool list, so their size is from usage."
_SMALL_SHARE = 0.05
_SOURCES = {
    "reported": "reported usage",
    "api": "count_tokens",
    "planned": "the plan that wrote this file",
    "estimate": "the built-in estimator",
    "tiktoken": "tiktoken",
    "ctok": "ctok",
}
_WINDOW_SOURCES = {
    "claude_code": "The window is Claude Code's default for this model. Change it with --window.",
    "compaction": "The window size is from this session's automatic compaction.",
}


def distribute(cells: int, weights: Sequence[int]) -> list[int]:
    """Divides the cells in proportion. Every weight above zero gets a cell, if there are enough cells."""
    shares = apportion(cells, weights)
    for index in sorted(range(len(weights)), key=lambda index: -weights[index]):
        if weights[index] and not shares[index] and max(shares) > 1:
            shares[shares.index(max(shares))] -= 1
            shares[index] = 1
    return shares


def headline(inspection: Inspection) -> Text:
    used, window = inspection.breakdown.used, inspection.breakdown.window
    return Text.assemble(
        (amount(used, inspection.sizes.total_is_exact), "bold"),
        f" / {amount(window.size, exact=True)} tokens ({used / window.size:.0%})",
        (" assumed", WARN) if window.assumed else "",
    )


def is_small(breakdown: Breakdown) -> bool:
    """Returns whether a grid of the whole window would show little more than free space."""
    return 0 < breakdown.used < _SMALL_SHARE * breakdown.window.size


def _rows(breakdown: Breakdown, of_request: bool) -> list[RegionRow]:
    return [row for row in breakdown.rows if row.items or not of_request]


def grid(breakdown: Breakdown, columns: int, rows: int, of_request: bool = False) -> list[Text]:
    """With `of_request`, the grid shows the request alone, and not the whole window."""
    regions = _rows(breakdown, of_request)
    shares = distribute(columns * rows, [row.tokens for row in regions])
    cells = [
        Text(*region_symbol(row.region))
        for row, share in zip(regions, shares, strict=True)
        for _ in range(share)
    ]
    return [Text(" ").join(cells[start : start + columns]) for start in range(0, len(cells), columns)]


def item_amount(items: Sequence[Item], unknown: str = "unknown") -> str:
    """Formats the items' size, with a `+` if part of it is hidden. An unknown size is never shown as zero."""
    tokens = sum(item.tokens for item in items)
    if not any(item.hidden for item in items):
        return amount(tokens)
    return f"{amount(tokens)}+" if tokens else unknown


def item_name(label: Label, room: int) -> str:
    """Returns the name. A path is shortened to fit, and any other name is left for `cell` to cut."""
    return visible(shorten_middle(label.name, max(room, 1)) if label.is_path else label.name)


def item_row(item: Item, width: int) -> Text:
    path_width = min(36, width // 2 - 6)
    label, name_width = item.label, min(width - path_width - 10, 80)
    group = visible(label.groups[0] if label.groups else label.region.title)
    name = Text.assemble(region_symbol(label.region), f" {group}: ")
    file_name = label.name.replace("\\", "/").rpartition("/")[2] if label.is_path else ""
    figure = Text(f"{item_amount([item]):>8}  ")
    if item.location is None or name.cell_len + len(file_name) + 2 > name_width:
        whole = name_width + path_width  # The file name says more than the place in the request.
        return figure + cell(name + Text(item_name(label, whole - name.cell_len)), whole)
    name.append(item_name(label, name_width - name.cell_len))
    path = cell(f"  {item.location}", path_width, FAINT)
    return figure + cell(name, name_width) + path


def legend(inspection: Inspection, width: int, of_request: bool = False) -> Iterator[Text]:
    breakdown = inspection.breakdown
    exact = {BUFFER: True, FREE_SPACE: inspection.sizes.total_is_exact}
    whole = (breakdown.used or 1) if of_request else breakdown.window.size
    for region, tokens, items in _rows(breakdown, of_request):
        figure = item_amount(items) if items else amount(tokens, exact[region])
        yield cell(titled(region), width - 15) + f"{figure:>8} {tokens / whole:>6.1%}"
    if breakdown.deferred:
        tools = counted(len(breakdown.deferred), "deferred tool")
        size = item_amount(breakdown.deferred, unknown="size unknown")
        yield Text(f"Not loaded: {tools}, {size}", FAINT)


def scale_note(of_request: bool) -> Text:
    return Text(f"Shares of the {'request' if of_request else 'window'}.", FAINT)


def notes(inspection: Inspection) -> Iterator[Text]:
    sizes, window = inspection.sizes, inspection.breakdown.window
    if missing := inspection.prompt.request.missing:
        is_sized = missing is MissingPart.SETUP and sizes.unrecorded
        yield Text(_SETUP_FROM_USAGE, FAINT) if is_sized else Text(missing.value, WARN)
    if inspection.call.correction is Correction.HIDDEN_MARKERS:
        yield Text("The log lacks some cache_control, so the breakpoints are placed from the usage.", FAINT)
    if inspection.breakdown.used > window.size - window.buffer:
        is_over = inspection.breakdown.used > window.size
        problem = "is larger than the context window" if is_over else "uses part of the compaction buffer"
        yield Text(f"This request {problem}.", WARN)
    if window.source == "usage":
        yield Text("The window size is assumed, because a request was larger than the usual window.", WARN)
    elif window.assumed:
        yield Text("The window size is assumed. Set it with --window, or in ctxview.yaml (models:).", WARN)
    elif window.source in _WINDOW_SOURCES:
        yield Text(_WINDOW_SOURCES[window.source], FAINT)
    source = _SOURCES[sizes.counted_by]
    if sizes.total_is_exact:
        yield Text(f"The total is from {source}. The parts are from {_SOURCES[sizes.split_by]}.", FAINT)
    else:
        hidden = " Some sizes are hidden (+), so the real total is higher." if any(sizes.hidden) else ""
        yield Text(f"Sizes are from {source}.{hidden}", FAINT)
