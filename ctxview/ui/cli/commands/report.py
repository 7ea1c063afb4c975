"""`ctxview report`, as text or JSON. Each format imports only what it needs, to keep start-up fast."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ctxview.ui.cli.inputs import analyse_any_length, rows_in
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import page_width, print_json, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar

if TYPE_CHECKING:
    pass


def print_report(
    options: InputOptions, as_json: bool, everything: bool = False, request: int | None = None
) -> None:
    """Raises if `request` is given and the recording has no such request."""
    if as_json:
        from ctxview.output.json.report import requests_json, streamed_report_json

        with progress_bar():
            analysis = analyse_any_length(options, requests_json)
            document = streamed_report_json(analysis, rows_in(analysis, requests_json))
        print_json(document)
    else:
        from rich.console import Console
        from rich.text import Text

        from ctxview.output.text.report import report_page, table_rows

        with progress_bar():
            rows = partial(table_rows, everything=everything)
            analysis = analyse_any_length(options, rows, lists_all_misses=everything)
            if request is not None:
                analysis.recording.index_of(request, analysis.summary.totals.requests)
            page = Text("\n").join(report_page(analysis, rows_in(analysis, rows), everything, page_width()))
        Console().print(page, soft_wrap=True)
    print_skipped(analysis.recording.skipped)
