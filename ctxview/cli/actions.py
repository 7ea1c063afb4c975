"""What each command does, once its options are parsed."""

from __future__ import annotations

import json
import sys
from importlib import resources
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.formats.load import load
from ctxview.model.errors import CtxviewError
from ctxview.render.documents import context_document, report_document
from ctxview.render.pages import context_page, report_page
from ctxview.render.text import visible
from ctxview.settings import load_settings

_MOST_WARNINGS = 10
_WIDEST_PAGE = 110


def _sample_files() -> dict[str, Path]:
    folder = Path(str(resources.files("ctxview.samples")))
    return {path.stem: path for path in sorted(folder.glob("*.json*"))}


def analyse(
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
    window: int | None = None,
    buffer: int | None = None,
) -> Analysis:
    known = _sample_files() if samples or not paths else {}
    if not (paths or samples) or not known.keys() >= set(samples):
        raise CtxviewError(f"give a PATH, or --sample with one of: {', '.join(known)}")
    settings = load_settings(Path(config) if config else None)
    recording = load([*map(Path, paths), *(known[name] for name in samples)])
    return Analysis(recording, settings, tokenizer, window, buffer)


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


def print_report(analysis: Analysis, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(report_document(analysis), indent=2))
    else:
        Console().print(Text("\n").join(report_page(analysis)), soft_wrap=True)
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
