"""`ctxview report`, as text or JSON. Each form imports only what it needs, as start-up is timed too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxview.cli.telling import WIDEST_TABLE, print_json, warn_of

if TYPE_CHECKING:
    from ctxview.analysis import Analysis


def print_report(analysis: Analysis, as_json: bool, everything: bool = False) -> None:
    analysis = analysis.whole()
    if as_json:
        from ctxview.render.report_document import report_document

        print_json(report_document(analysis, streamed=True))
    else:
        from rich.console import Console
        from rich.text import Text

        from ctxview.render.report import report_page

        console = Console()
        lines = report_page(analysis, everything, console.width if console.is_terminal else WIDEST_TABLE)
        console.print(Text("\n").join(lines), soft_wrap=True)
    warn_of(analysis.recording.skipped)
