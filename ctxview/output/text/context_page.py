"""The text of `ctxview context`."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ctxview.engine.analysis import CallView
from ctxview.engine.context.inspection import inspect_request
from ctxview.engine.replay.results import breakpoint_uses
from ctxview.output.text import breakpoints, context, inferred_breakpoints
from ctxview.output.text.layout import cell
from ctxview.output.text.titles import title

_LARGEST_ITEMS = 10


def context_page(view: CallView, width: int) -> Iterator[RenderableType]:
    inspection = inspect_request(view)
    yield title(view, view.analysis.summary.totals, width)
    yield ""
    is_small = context.is_small(inspection.breakdown)
    legend = [
        context.headline(inspection),
        *context.legend(inspection, min(max(width - 22, 30), 40), is_small),
    ]
    legend += [context.scale_note(of_request=True)] * is_small
    grid = context.grid(inspection.breakdown, 10, 10, is_small)
    for left, right in zip_longest(grid, legend, fillvalue=Text()):
        yield cell(left, 22) + right if right else left
    yield from context.notes(inspection)
    yield Text("\nLargest items", "bold")
    for item in sorted(inspection.breakdown.items, key=lambda item: -item.tokens)[:_LARGEST_ITEMS]:
        yield context.item_row(item, width)
    yield Text("\nBreakpoints", "bold")
    if inspection.inferred:
        yield inferred_breakpoints.bar(inspection, None, width)
        yield from (inferred_breakpoints.summary(each, n) for n, each in enumerate(inspection.inferred))
        yield inferred_breakpoints.NOTE
        return
    yield breakpoints.bar(inspection, None, width)
    uses = list(breakpoint_uses(inspection.prompt, view.result))
    for index in range(len(inspection.shares)):
        yield breakpoints.summary(inspection, uses, index)
        for fact in breakpoints.new_facts(inspection, index):
            yield Padding(fact, (0, 0, 0, 4), expand=False)
    yield breakpoints.uncached_line(inspection)
