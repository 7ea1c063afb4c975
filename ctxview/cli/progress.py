"""A progress bar on standard error, once a folder has taken long enough to need one."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ctxview.model.meter import Meter

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE, _TICK = 0.25, 0.1  # Seconds.


@contextmanager
def shown() -> Iterator[Meter]:
    """It is drawn between files, with no thread of its own, so that the readers can be forked."""
    bar, due = None, time.monotonic() + _PATIENCE

    def draw(meter: Meter) -> None:
        nonlocal bar, due
        if time.monotonic() > due and meter.done < meter.total:
            bar, due = bar or stack.enter_context(_new_bar()), time.monotonic() + _TICK
            bar.update(bar.task_ids[0], total=meter.total, completed=meter.done, refresh=True)

    with ExitStack() as stack:
        yield Meter(draw)


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    columns, console = ("Reading", BarColumn(), DownloadColumn()), Console(stderr=True)
    bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
    bar.add_task("", total=None)
    return bar
