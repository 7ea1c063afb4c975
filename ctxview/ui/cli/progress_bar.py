"""Shows the progress of long work on standard error. It has no thread, so that the process can fork."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ctxview.util.progress import StepProgress, is_progress_shown, progress_to

if TYPE_CHECKING:
    import rich.progress

_DELAY, _TICK = 0.4, 0.1  # The seconds before the bar appears, and between its updates.


@contextmanager
def progress_bar() -> Iterator[None]:
    """The bar is removed at the end, so print the results after it."""
    if is_progress_shown() or not sys.stderr.isatty():
        yield
        return
    bar, due = None, time.monotonic() + _DELAY

    def draw(progress: StepProgress) -> None:
        nonlocal bar, due
        if time.monotonic() > due:
            bar, due = bar or _started_bar(), time.monotonic() + _TICK
            share, amount = progress.done / progress.total if progress.total else 0, _amount(progress)
            bar.update(
                bar.task_ids[0], completed=share, description=progress.step, amount=amount, refresh=True
            )

    try:
        with progress_to(draw):
            yield
    finally:
        if bar:
            bar.stop()


def _amount(progress: StepProgress) -> str:
    scale, unit = (1e6, "MB") if progress.unit == "bytes" else (1, progress.unit)
    done = f"{progress.done / scale:,.0f}"
    return f"{done} of {progress.total / scale:,.0f} {unit}" if progress.total else f"{done} {unit}"


def _started_bar() -> rich.progress.Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = ("{task.description}", BarColumn(bar_width=24), "{task.fields[amount]}")
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=1, amount="")
    bar.start()
    return bar
