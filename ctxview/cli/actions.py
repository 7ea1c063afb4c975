"""What each command does, once its options are parsed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from ctxview.analysis import Analysis, pair_of
from ctxview.catalog import no_such_sample, sample_path
from ctxview.cli.telling import say
from ctxview.formats.load import load, load_apart, side_names
from ctxview.model.calls import Skipped
from ctxview.model.errors import CtxviewError
from ctxview.render.documents import context_document, diff_document
from ctxview.render.pages import context_page, diff_page
from ctxview.render.report import report_page
from ctxview.render.report_document import report_document
from ctxview.settings import Settings, load_settings

_MOST_WARNINGS = 10
_WIDEST_PAGE, _WIDEST_TABLE = 110, 200


def paths_of(paths: tuple[str, ...], samples: tuple[str, ...]) -> list[Path]:
    if not (paths or samples):
        raise no_such_sample()
    return [*map(Path, paths), *map(sample_path, samples)]


def settings_from(config: str | None) -> Settings:
    return load_settings(Path(config) if config else None)


def analyse(
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
    window: int | None = None,
    buffer: int | None = None,
) -> Analysis:
    files, settings = paths_of(paths, samples), settings_from(config)
    return Analysis(load(files), settings, tokenizer, window, buffer)


def warn_of(skipped: Sequence[Skipped]) -> None:
    for problem in skipped[:_MOST_WARNINGS]:
        say(f"skipped {problem}")
    if len(skipped) > _MOST_WARNINGS:
        say(f"skipped {len(skipped) - _MOST_WARNINGS:,} more; --json lists them all")


def print_context(analysis: Analysis, request: int | None, as_json: bool) -> None:
    view = analysis.inspect(analysis.index_of(request))
    if as_json:
        click.echo(json.dumps(context_document(analysis, view), indent=2))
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
    warn_of(analysis.recording.skipped)
    return diff.diagnosis is not None


def print_report(analysis: Analysis, as_json: bool, everything: bool = False) -> None:
    analysis = analysis.whole()
    if as_json:
        click.echo(json.dumps(report_document(analysis), indent=2))
    else:
        console = Console()
        lines = report_page(analysis, everything, console.width if console.is_terminal else _WIDEST_TABLE)
        console.print(Text("\n").join(lines), soft_wrap=True)
    warn_of(analysis.recording.skipped)
