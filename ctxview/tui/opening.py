"""Reads as much of a recording as its main screen needs to open."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ctxview.analysis import Analysis
from ctxview.formats.load import load, load_start
from ctxview.model.calls import Recording
from ctxview.model.meter import Meter
from ctxview.tui.following import Following
from ctxview.tui.inspector import Inspector
from ctxview.tui.previewing import Previewing
from ctxview.watch import Watch


def main_screen(
    files: list[Path],
    analyse: Callable[[Recording], Analysis],
    meter: Meter,
    follow: bool,
    request: int | None,
) -> Callable[[], Inspector]:
    def whole() -> tuple[Analysis, int]:
        analysis = analyse(load(files, meter))
        return analysis, analysis.index_of(request)

    def wait() -> None:
        meter.waits_for = "Waiting for the first call." + "".join(
            f" Skipped {each}" for each in watch.skipped[:1]
        )

    if follow:
        watch = Watch(files, analyse)
        first = watch.first(wait)
        return partial(Following, watch, first, None if request is None else first.index_of(request))
    if start := load_start(files):
        return partial(Previewing, analyse(start), meter, whole)
    return partial(Inspector, *whole())
