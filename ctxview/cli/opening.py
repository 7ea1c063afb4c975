"""`ctxview [PATH...]`: the picker, the app, or their text forms when there is no terminal."""

from __future__ import annotations

import sys
from collections import deque
from functools import partial
from itertools import chain

from rich.console import Console

from ctxview.analysis import Analysis
from ctxview.catalog import Catalog
from ctxview.cli.given import paths_of, settings_from
from ctxview.cli.reporting import print_report
from ctxview.cli.telling import say, warn_of
from ctxview.formats.load import load
from ctxview.model.errors import CtxviewError
from ctxview.render.catalog import catalog_page
from ctxview.render.news import news_lines
from ctxview.watch import Watch

_LIST_WIDTH = 100


def open_app(
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
    request: int | None,
    window: int | None,
    buffer: int | None,
    follow: bool,
) -> None:
    is_terminal = sys.stdout.isatty() and sys.stdin.isatty()
    analyse = partial(
        Analysis, settings=settings_from(config), tokenizer=tokenizer, window=window, buffer=buffer
    )
    if paths or samples or (follow and not is_terminal):
        files = paths_of(paths, samples)
    elif is_terminal:
        from ctxview.tui.picker import Picker

        if (choice := Picker(Catalog()).run()) is None:
            return
        if choice.path is None:
            from ctxview.cli.learning import learn

            learn((), config)
            return
        files, follow = [choice.path], follow or choice.follow
    else:
        _print_catalog()
        return
    watch = Watch(files, analyse) if follow else None
    analysis = _first_call(watch) if watch else analyse(load(files))
    index = None if request is None else analysis.index_of(request)
    if is_terminal:
        _run(watch, analysis, index)
    elif watch:
        _print_news(watch, analysis)
    else:
        print_report(analysis, as_json=False)


def _run(watch: Watch | None, analysis: Analysis, index: int | None) -> None:
    from ctxview.tui.app import CtxviewApp
    from ctxview.tui.following import Following
    from ctxview.tui.inspector import Inspector

    first = partial(Following, watch) if watch else Inspector
    CtxviewApp(partial(first, analysis, index), analysis.settings).run_or_raise()


def _first_call(watch: Watch) -> Analysis:
    if analysis := watch.look():
        return analysis
    warn_of(watch.skipped)
    say("waiting for the first call; Ctrl-C stops")
    if analysis := next(iter(watch), None):
        return analysis
    raise CtxviewError(str(watch.skipped[0]) if watch.skipped else "the input ended before any call")


def _print_news(watch: Watch, first: Analysis) -> None:
    console = Console()
    for news in map(watch.news, chain([first], watch)):
        for line in news_lines(news):
            console.print(line, soft_wrap=True)
        warn_of(news.skipped)


def _print_catalog() -> None:
    catalog, console = Catalog(), Console()
    deque(catalog.fill(), maxlen=0)
    for line in catalog_page(catalog, _LIST_WIDTH):
        line.rstrip()
        console.print(line, soft_wrap=True)
