"""Loads the files that a command names, with a progress bar, and builds their analysis."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ctxview.domain.calls import Recording
from ctxview.ingest.loader import load
from ctxview.ui.cli.options import InputOptions
from ctxview.util.progress import LoadProgress

if TYPE_CHECKING:
    from rich.progress import Progress

    from ctxview.engine.analysis import Analysis

_BAR_DELAY, _TICK = 0.25, 0.1  # The seconds before the progress bar appears, and between its updates.


def analyser(options: InputOptions) -> Callable[[Recording], Analysis]:
    """Returns a function that analyses a recording. The engine, settings and model table are loaded now."""
    from ctxview.claude.api.model_table import table_date
    from ctxview.engine.analysis import Analysis
    from ctxview.settings import load_settings
    from ctxview.util.source_files import Project

    table_date()
    settings = load_settings(options.config_path)
    project = None if options.source is None else Project(Path(options.source))
    return lambda recording: Analysis.of(
        recording, settings, options.tokenizer, options.window, options.buffer, project
    )


def analyse(options: InputOptions, changed_since: datetime | None = None) -> Analysis:
    period, prepared = options.period, cache(partial(analyser, options))
    recording = read(options.files(), prepared, changed_since)
    return prepared()(recording).during(period)


def read(
    files: Sequence[Path],
    while_reading: Callable[[], object] | None = None,
    changed_since: datetime | None = None,
) -> Recording:
    with progress_bar() if sys.stderr.isatty() else nullcontext() as progress:
        return load(files, progress, while_reading, changed_since=changed_since)


@contextmanager
def progress_bar() -> Iterator[LoadProgress]:
    """Shows a progress bar. It is drawn between files and has no thread, so that the process can fork."""
    bar, due = None, time.monotonic() + _BAR_DELAY

    def draw(progress: LoadProgress) -> None:
        nonlocal bar, due
        if time.monotonic() > due and progress.done < progress.total:
            bar, due = bar or stack.enter_context(_new_bar()), time.monotonic() + _TICK
            bar.update(bar.task_ids[0], total=progress.total, completed=progress.done, refresh=True)

    with ExitStack() as stack:
        yield LoadProgress(draw)


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    columns, console = ("Reading", BarColumn(), DownloadColumn()), Console(stderr=True)
    bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
    bar.add_task("", total=None)
    return bar
