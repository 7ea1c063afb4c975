"""What `ctxview [PATH...]` prints with no terminal: the report, the news, or the list to choose from."""

from __future__ import annotations

from collections import deque
from itertools import chain
from pathlib import Path
from typing import Any

from rich.console import Console

from ctxview.catalog import Catalog
from ctxview.cli.given import analyser, read
from ctxview.cli.reporting import print_report
from ctxview.cli.telling import say, warn_of
from ctxview.render.catalog import catalog_page
from ctxview.render.news import news_lines
from ctxview.sample_names import paths_of
from ctxview.watch import Watch

_LIST_WIDTH = 100


def print_instead(
    paths: tuple[str, ...], samples: tuple[str, ...], follow: bool, request: int | None, **options: Any
) -> None:
    analyse = analyser(**options)
    if follow:
        _print_news(Watch(paths_of(paths, samples), analyse))
    elif paths or samples:
        analysis = analyse(read(paths_of(paths, samples)))
        analysis.index_of(request)
        print_report(analysis, as_json=False)
    else:
        _print_catalog(Catalog(Path(options["config"]) if options["config"] else None))


def _print_news(watch: Watch) -> None:
    def wait() -> None:
        warn_of(watch.skipped)
        say("waiting for the first call; Ctrl-C stops")

    console = Console()
    for news in map(watch.news, chain([watch.first(wait)], watch)):
        for line in news_lines(news):
            console.print(line, soft_wrap=True)
        warn_of(news.skipped)


def _print_catalog(catalog: Catalog) -> None:
    console = Console()
    deque(catalog.fill(), maxlen=0)
    for line in catalog_page(catalog, _LIST_WIDTH):
        line.rstrip()
        console.print(line, soft_wrap=True)
