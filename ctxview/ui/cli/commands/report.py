"""`ctxview report`, as text or JSON. Each format imports only what it needs, to keep start-up fast."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxview.ui.cli.output import page_width, print_json, print_skipped

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis


def print_report(analysis: Analysis, as_json: bool, everything: bool = False) -> None:
    analysis = analysis.with_api_counts()
    if as_json:
        from ctxview.output.json.report import streamed_report_json

        print_json(streamed_report_json(analysis))
    else:
        from rich.console import Console
        from rich.text import Text

        from ctxview.output.text.report import report_page

        Console().print(Text("\n").join(report_page(analysis, everything, page_width())), soft_wrap=True)
    print_skipped(analysis.recording.skipped)
