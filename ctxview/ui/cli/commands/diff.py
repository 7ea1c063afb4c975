"""`ctxview diff`."""

from rich.console import Console

from ctxview.engine.diff.explain import pair_of, required_diff
from ctxview.features.source.search import source_of_diff
from ctxview.ingest.loader import load, load_separately, side_names
from ctxview.output.json.diff import diff_json
from ctxview.output.text.diff_page import diff_page
from ctxview.ui.cli.inputs import analyser
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import WIDEST_TABLE, print_json, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.errors import CtxviewError


def print_diff(options: InputOptions, request: int | None, against: int | None, as_json: bool) -> bool:
    """Returns whether the two requests diverge."""
    files, analyse = options.files(), analyser(options)
    if len(files) > 2:
        raise CtxviewError(f"diff takes one or two paths, but you gave {len(files)}")
    with progress_bar():
        if len(files) == 2:
            numbers = (request if against is None else against, request)
            analysis = analyse(pair_of(load_separately(files), side_names(*files), numbers))
            diff = required_diff(analysis, 2, None)
        else:
            analysis = analyse(load(files))
            diff = required_diff(analysis, request, against)
    if as_json:
        print_json(diff_json(analysis, diff))
    else:
        console = Console()
        width = min(console.width, WIDEST_TABLE)
        for line in diff_page(
            diff, source_of_diff(analysis, diff), width, colour=console.color_system is not None
        ):
            line.rstrip()
            console.print(line, soft_wrap=True)  # The summary is not wrapped, so grep can find it.
    print_skipped(analysis.recording.skipped)
    return diff.diagnosis is not None
