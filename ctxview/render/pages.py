"""What the commands print as text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ctxview.analysis import Analysis, Inspection
from ctxview.cache.threads import MAIN
from ctxview.diff.explanation import Diff
from ctxview.model.models import table_id
from ctxview.render import breakpoints, context, diff_rows, diff_sections, verdict
from ctxview.render.palette import FAINT
from ctxview.render.text import cell, counted, place, visible
from ctxview.tokens.sizes import EXACT_SOURCES

_LARGEST_ITEMS = 10
_MOST_SECTIONS = 24
_USAGE_TITLES = {
    "cache_read_input_tokens": "read",
    "cache_creation_input_tokens": "written",
    "input_tokens": "uncached",
    "output_tokens": "output",
}


def short_model(model: str) -> str:
    return visible(model.removeprefix("claude-") or "no model")


def title(analysis: Analysis, index: int, width: int) -> Text:
    """The file's name gives way to the rest."""
    thread, hit_rate = analysis.threads.names[index], analysis.totals.hit_rate
    facts = Text.assemble(
        (f"  request {index + 1}/{len(analysis.calls)}", "bold"),
        "" if thread == MAIN else f" ({visible(thread)[:14]})",
        f"  {short_model(analysis.calls[index].request.model)}",
        "" if hit_rate is None else f"  hit rate {hit_rate:.0%}",
    )
    name = Text(visible(analysis.recording.name), "bold")
    return cell(name, min(name.cell_len, max(width - facts.cell_len, 12))) + facts


def context_page(analysis: Analysis, view: Inspection, width: int) -> Iterator[RenderableType]:
    yield title(analysis, view.index, width)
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
    for index in range(len(view.shares)):
        yield breakpoints.summary(view, index)
        yield from (Padding(reason, (0, 0, 0, 4), expand=False) for reason in breakpoints.news(view, index))
    yield breakpoints.tail(view)


def diff_page(diff: Diff, width: int, colour: bool) -> Iterator[Text]:
    yield from verdict.answer(diff)
    yield from verdict.bar(diff, width)
    yield from verdict.notes(diff)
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
    if diff.harmless:
        yield Text("\nDifferences that do no harm", "bold")
        yield from (Text("  ") + verdict.harmless(each) for each in diff.harmless)


def report_page(analysis: Analysis) -> Iterator[Text]:
    totals = analysis.totals
    rate = "no usage recorded" if totals.hit_rate is None else f"hit rate {totals.hit_rate:.0%} as reported"
    yield Text(f"{visible(analysis.recording.name)}: {counted(totals.requests, 'request')}, {rate}\n", "bold")
    usage_titles = _USAGE_TITLES if totals.usage else {}
    table = [["#", "UTC", "model", "thread", "tokens", *usage_titles.values()]]
    for index, call in enumerate(analysis.calls):
        tokens, counted_by = analysis.size(index)
        table.append(
            [
                str(index + 1),
                f"{call.time:%H:%M:%S}" if call.time else "-",
                short_model(table_id(call.request.model)),
                visible(analysis.threads.names[index])[:14],
                f"{'' if counted_by in EXACT_SOURCES else '~'}{tokens:,}",
                *(f"{call.usage.counts()[name]:,}" if call.usage else "-" for name in usage_titles),
            ]
        )
    if totals.usage:
        table.append(["", "", "total", "", "", *(f"{totals.usage[name]:,}" for name in usage_titles)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (
            text.ljust(n) if 1 <= i <= 3 else text.rjust(n)
            for i, (text, n) in enumerate(zip(row, widths, strict=True))
        )
        yield Text("  ".join(cells), "" if row[0].isdigit() else "bold")
