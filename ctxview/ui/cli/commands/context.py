"""`ctxview context`."""

from rich.console import Console

from ctxview.output.json.context import context_json
from ctxview.output.text.context_page import context_page
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_json, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar

_WIDEST_PAGE = 110


def print_context(options: InputOptions, request: int | None, as_json: bool) -> None:
    with progress_bar():
        analysis = analyse(options)
        view = analysis.request(request)
        analysis.replay.result(view.index)  # This is slow, so it runs while the bar is shown.
    if as_json:
        print_json(context_json(view))
    else:
        console = Console()
        width = min(console.width, _WIDEST_PAGE)
        for part in context_page(view, width):
            console.print(part, width=width)
    print_skipped(analysis.recording.skipped)
