"""A progress bar on standard error, once a load has taken long enough to need one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from ctxview.model.meter import Meter

_PATIENCE, _TICK = 0.4, 0.1  # Seconds.


@contextmanager
def shown() -> Iterator[Meter]:
    meter, ended = Meter(), Event()
    drawing = Thread(target=_draw, args=(meter, ended))
    drawing.start()
    try:
        yield meter
    finally:
        ended.set()
        drawing.join()


def _draw(meter: Meter, ended: Event) -> None:
    if ended.wait(_PATIENCE) or not meter.total:
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    with Progress(
        "Reading", BarColumn(), DownloadColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=meter.total, completed=meter.done)
        while not ended.wait(_TICK):
            bar.update(task, completed=meter.done)
