"""What the commands print as text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.diff.explanation import Diff
from ctxview.inspection import Inspection
from ctxview.learn.syllabus import lesson_for_diff
from ctxview.render import breakpoints, context, diff_rows, diff_sections, links, verdict
from ctxview.render.figures import place
from ctxview.render.palette import FAINT
from ctxview.render.text import cell
from ctxview.render.title import title
from ctxview.replay.uses import uses_of

_LARGEST_ITEMS = 10
_MOST_SECTIONS = 24


def context_page(analysis: Analysis, view: Inspection, width: int) -> Iterator[RenderableType]:
    yield title(analysis, view.index, analysis.summary.totals, width)
    yield ""
    legend = [context.headline(view), *context.legend(view, min(max(width - 22, 30), 40))]
    for left, right in zip_longest(context.grid(view.breakdown, 10, 10), legend, fillvalue=Text()):
        yield cell(left, 22) + right if right else left
    yield from context.notes(view)
    yield Text("\nLargest items", "bold")
    for item in sorted(view.breakdown.items, key=lambda item: -item.tokens)[:_LARGEST_ITEMS]:
        yield context.item_row(item, width)
    yield Text("\nBreakpoints", "bold")
    yield breakpoints.bar(view, None, width)
    uses = list(uses_of(view.prompt, analysis.replay.turn(view.index)))
    for index in range(len(view.shares)):
        yield breakpoints.summary(view, uses, index)
        yield from (Padding(reason, (0, 0, 0, 4), expand=False) for reason in breakpoints.news(view, index))
    yield breakpoints.tail(view)


def diff_page(diff: Diff, width: int, colour: bool) -> Iterator[Text]:
    yield from verdict.answer(diff)
    yield from verdict.bar(diff, width)
    yield from verdict.remarks(diff)
    yield from links.command(lesson_for_diff(diff))
    yield from side_by_side(diff, width, colour)
    if diff.harmless:
        yield Text("\nDifferences that do no harm", "bold")
        yield from (Text("  ") + verdict.harmless(each) for each in diff.harmless)


def side_by_side(diff: Diff, width: int, colour: bool) -> Iterator[Text]:
    if divergence := diff.case.comparison.divergence:
        yield Text()
        yield diff_rows.names(diff, width)
        for section in diff_sections.differences(diff, _MOST_SECTIONS):
            for row in diff_rows.rows_of(section, width):
                yield row.text
                if row.marks and not colour:
                    yield diff_rows.carets(row)
        if divergence.edit.in_string:
            yield Text(f"\nThe bytes at {place(divergence.edit.path, divergence.edit.offset)}", FAINT)
        yield from diff_rows.hex_rows(divergence.edit, width)
