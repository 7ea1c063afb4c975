"""`ctxview context` and `ctxview diff`."""

from __future__ import annotations

from rich.console import Console

from ctxview.analysis import Analysis, pair_of
from ctxview.cli.given import read, settings_from
from ctxview.cli.telling import WIDEST_TABLE, print_json, warn_of
from ctxview.formats.load import load_apart, side_names
from ctxview.model.errors import CtxviewError
from ctxview.render.documents import context_document, diff_document
from ctxview.render.pages import context_page, diff_page
from ctxview.sample_names import paths_of

_WIDEST_PAGE = 110


def print_context(analysis: Analysis, request: int | None, as_json: bool) -> None:
    view = analysis.inspect(analysis.index_of(request))
    if as_json:
        print_json(context_document(analysis, view))
    else:
        console = Console()
        width = min(console.width, _WIDEST_PAGE)
        for part in context_page(analysis, view, width):
            console.print(part, width=width)
    warn_of(analysis.recording.skipped)


def print_diff(
    request: int | None,
    against: int | None,
    as_json: bool,
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
) -> bool:
    """Whether the two requests diverge."""
    files, settings = paths_of(paths, samples), settings_from(config)
    if len(files) > 2:
        raise CtxviewError(f"diff takes two requests or one session, and was given {len(files)} paths")
    if len(files) == 2:
        numbers = (request if against is None else against, request)
        pair = pair_of(load_apart(files), side_names(*files), numbers)
        analysis = Analysis(pair, settings, tokenizer)
        diff = analysis.complete_diff(1)
    else:
        analysis = Analysis(read(files), settings, tokenizer)
        earlier = None if against is None else analysis.index_of(against)
        diff = analysis.complete_diff(analysis.index_of(request), earlier)
    if as_json:
        print_json(diff_document(analysis, diff))
    else:
        console = Console()
        width = min(console.width, WIDEST_TABLE)
        for line in diff_page(diff, width, colour=console.color_system is not None):
            line.rstrip()
            console.print(line, soft_wrap=True)  # The answer stays whole for grep; the rest fits.
    warn_of(analysis.recording.skipped)
    return diff.diagnosis is not None
