"""What each command does, once its options are parsed."""

from __future__ import annotations

import json
import sys
from importlib import resources
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from ctxview.analysis import Analysis, pair_of
from ctxview.formats.load import load, load_apart, side_names
from ctxview.model.errors import CtxviewError
from ctxview.render.documents import context_document, diff_document
from ctxview.render.pages import context_page, diff_page
from ctxview.render.report import report_page
from ctxview.render.report_document import report_document
from ctxview.render.text import visible
from ctxview.settings import Settings, load_settings

_MOST_WARNINGS = 10
_WIDEST_PAGE, _WIDEST_TABLE = 110, 200


def _sample_paths() -> dict[str, Path]:
    folder = Path(str(resources.files("ctxview.samples")))
    # A sample is a file, or a folder that holds a pair of requests.
    found = [*folder.glob("*.json*"), *(file.parent for file in folder.glob("*/*.json"))]
    return {path.stem: path for path in sorted(found)}


def _paths_of(paths: tuple[str, ...], samples: tuple[str, ...]) -> list[Path]:
    known = _sample_paths() if samples or not paths else {}
    if not (paths or samples) or not known.keys() >= set(samples):
        raise CtxviewError(f"give a PATH, or --sample with one of: {', '.join(known)}")
    return [*map(Path, paths), *(known[name] for name in samples)]


def _settings(config: str | None) -> Settings:
    return load_settings(Path(config) if config else None)


def analyse(
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
    window: int | None = None,
    buffer: int | None = None,
) -> Analysis:
    files, settings = _paths_of(paths, samples), _settings(config)
    return Analysis(load(files), settings, tokenizer, window, buffer)


def _warn_of_skipped(analysis: Analysis) -> None:
    skipped = analysis.recording.skipped
    for problem in skipped[:_MOST_WARNINGS]:
        click.echo(f"ctxview: skipped {visible(str(problem))}", err=True)
    if len(skipped) > _MOST_WARNINGS:
        click.echo(f"ctxview: skipped {len(skipped) - _MOST_WARNINGS} more; --json lists them all", err=True)


def print_context(analysis: Analysis, request: int | None, as_json: bool) -> None:
    view = analysis.inspect(analysis.index_of(request))
    if as_json:
        click.echo(json.dumps(context_document(analysis, view), indent=2))
    else:
        console = Console()
        width = min(console.width, _WIDEST_PAGE)
        for part in context_page(analysis, view, width):
            console.print(part, width=width)
    _warn_of_skipped(analysis)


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
    files, settings = _paths_of(paths, samples), _settings(config)
    if len(files) > 2:
        raise CtxviewError(f"diff takes two requests or one session, and was given {len(files)} paths")
    if len(files) == 2:
        numbers = (request if against is None else against, request)
        pair = pair_of(load_apart(files), side_names(*files), numbers)
        analysis = Analysis(pair, settings, tokenizer)
        diff = analysis.complete_diff(1)
    else:
        analysis = Analysis(load(files), settings, tokenizer)
        earlier = None if against is None else analysis.index_of(against)
        diff = analysis.complete_diff(analysis.index_of(request), earlier)
    if as_json:
        click.echo(json.dumps(diff_document(analysis, diff), indent=2))
    else:
        console = Console()
        width = min(console.width, _WIDEST_TABLE)
        for line in diff_page(diff, width, colour=console.color_system is not None):
            line.rstrip()
            console.print(line, soft_wrap=True)  # The answer stays whole for grep; the rest fits.
    _warn_of_skipped(analysis)
    return diff.diagnosis is not None


def print_report(analysis: Analysis, as_json: bool, everything: bool = False) -> None:
    analysis.ask_api_for = range(len(analysis.calls))
    if as_json:
        click.echo(json.dumps(report_document(analysis), indent=2))
    else:
        console = Console()
        lines = report_page(analysis, everything, console.width if console.is_terminal else _WIDEST_TABLE)
        console.print(Text("\n").join(lines), soft_wrap=True)
    _warn_of_skipped(analysis)


def open_app(analysis: Analysis, request: int | None) -> None:
    index = analysis.index_of(request)
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        print_report(analysis, as_json=False)
        return
    from ctxview.tui.app import CtxviewApp

    app = CtxviewApp(analysis, None if request is None else index)
    app.run()
    if app.failure:
        raise app.failure
