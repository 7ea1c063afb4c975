"""Loads the files that a command names and builds their analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ctxview.domain.calls import Recording
from ctxview.features.parts.reading import SpoolingLoader
from ctxview.ingest.loader import load
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis
    from ctxview.features.parts.analysing import RowMaker
    from ctxview.features.parts.merged import MergedParts


_Row = TypeVar("_Row")


def analyser(options: InputOptions) -> Callable[[Recording], Analysis]:
    """Returns a function that analyses a recording. The engine, settings and model table are loaded now."""
    from ctxview.claude.api.model_table import table_date
    from ctxview.engine.analysis import Analysis
    from ctxview.settings import load_settings

    table_date()
    settings = load_settings(options.config_path)
    project = None
    if options.source is not None:
        from ctxview.util.source_files import Project

        project = Project(Path(options.source))
    return lambda recording: Analysis.of(
        recording, settings, options.tokenizer, options.window, options.buffer, project
    )


def analyse(options: InputOptions, changed_since: datetime | None = None) -> Analysis:
    period, prepared = options.period, cache(partial(analyser, options))
    with progress_bar():
        recording = load(options.files(), while_reading=prepared, changed_since=changed_since)
    return prepared()(recording).during(period)


def analyse_any_length(
    options: InputOptions,
    rows: RowMaker | None = None,
    cost_key: str | None = None,
    lists_all_misses: bool = False,
    changed_since: datetime | None = None,
) -> Analysis | MergedParts:
    """Analyses a very long log in parts. The parts then work out only what the other arguments ask for."""
    if options.tokenizer == "api":
        if options.scheduler:
            raise CtxviewError("--scheduler and --tokenizer api cannot be used together")
        return analyse(options, changed_since).with_api_counts()
    period, prepared = options.period, cache(partial(analyser, options))
    with ExitStack() as stack:
        cluster = None
        if options.scheduler:
            from ctxview.features.parts.workers import dask_workers

            cluster = stack.enter_context(dask_workers(options.scheduler))
        loader = SpoolingLoader(options.files(), cluster)
        loader.state.while_reading = prepared
        recording = loader.load(changed_since=changed_since)
        if recording.calls:
            del loader  # This frees the tables that reading needed.
            return prepared()(recording).during(period)

        from ctxview.features.parts.analysing import Job
        from ctxview.features.parts.merged import analyse_in_parts
        from ctxview.features.parts.workers import local_workers
        from ctxview.settings import load_settings

        job = Job(
            load_settings(options.config_path), options.tokenizer, period, rows, cost_key, lists_all_misses
        )
        return analyse_in_parts(recording, loader.spool, job, cluster or stack.enter_context(local_workers()))


def rows_in(
    analysis: Analysis | MergedParts,
    rows: Callable[[Analysis], Iterator[_Row]],
    thread_text: Callable[[str], str] = str,
) -> Iterator[_Row]:
    """`rows` must be the function that `analyse_any_length` was given."""
    from ctxview.engine.analysis import Analysis

    if not isinstance(analysis, Analysis):
        return analysis.rows(thread_text)
    analysis.replay.results()  # The slow work is done now, and not while the rows are printed.
    return rows(analysis)
