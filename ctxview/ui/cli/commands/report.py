"""`ctxview report`, as text or JSON. Each format imports only what it needs, to keep start-up fast."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from ctxview.ui.cli.inputs import analyse_any_length, rows_in
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import page_width, print_json, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis


def print_report(
    options: InputOptions, as_json: bool, everything: bool = False, request: int | None = None
) -> None:
    """Raises if `request` is given and the recording has no such request."""
    rows = _json_rows if as_json else partial(_table_rows, everything=everything)
    with progress_bar():
        analysis = analyse_any_length(options, rows, lists_all_misses=everything)
        if request is not None:
            analysis.recording.index_of(request, analysis.summary.totals.requests)
        listed = rows_in(analysis, rows)
    if as_json:
        from ctxview.output.json.report import streamed_report_json

        print_json(streamed_report_json(analysis, listed))
    else:
        from rich.console import Console
        from rich.text import Text

        from ctxview.output.text.report import report_page

        Console().print(
            Text("\n").join(report_page(analysis, listed, everything, page_width())), soft_wrap=True
        )
    print_skipped(analysis.recording.skipped)


# These two import the engine only when they run, so that a second process can start to read before that.
def _json_rows(analysis: Analysis) -> Iterator[Any]:
    from ctxview.output.json.report import requests_json

    return requests_json(analysis)


def _table_rows(analysis: Analysis, everything: bool) -> Iterator[Any]:
    from ctxview.output.text.report import table_rows

    return table_rows(analysis, everything)
