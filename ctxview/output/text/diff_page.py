"""The text of `ctxview diff`."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.engine.diff.explain import Diff
from ctxview.output.text import diff_rows, diff_sections, diff_summary, links
from ctxview.output.text.layout import place
from ctxview.output.text.palette import FAINT
from ctxview.util.source_files import SourceLine

_MAX_SECTIONS = 24


def diff_page(diff: Diff, source: SourceLine | None, width: int, colour: bool) -> Iterator[Text]:
    yield from diff_summary.summary_lines(diff, source)
    yield from diff_summary.bar(diff, width)
    yield from diff_summary.note_lines(diff)
    yield from links.command(diff.lesson)
    yield from side_by_side(diff, width, colour)
    if diff.harmless:
        yield Text(f"\n{diff_summary.HARMLESS_HEADING}", "bold")
        yield from (Text("  ") + diff_summary.harmless(each) for each in diff.harmless)


def side_by_side(diff: Diff, width: int, colour: bool) -> Iterator[Text]:
    if divergence := diff.requests.comparison.divergence:
        yield Text()
        yield diff_rows.names(diff, width)
        for section in diff_sections.differences(diff, _MAX_SECTIONS):
            for row in diff_rows.rows_of(section, width):
                yield row.text
                if row.marks and not colour:
                    yield diff_rows.carets(row)
        if divergence.edit.in_string:
            yield Text(f"\nThe bytes at {place(divergence.edit.location)}", FAINT)
        yield from diff_rows.hex_rows(divergence.edit, width)
