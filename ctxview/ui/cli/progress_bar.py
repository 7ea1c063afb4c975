"""Shows the progress of long work on standard error. It has no thread, so that the process can fork."""

import math
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ctxview.util.progress import LoadProgress, StepProgress, current_task, is_progress_shown, progress_to

_DELAY, _TICK = 0.4, 0.1  # The seconds before the bar appears, and between its updates.


@contextmanager
def progress_bar() -> Iterator[None]:
    """The bar is removed at the end, so print the results after it."""
    if is_progress_shown() or not sys.stderr.isatty():
        yield
        return
    bar = _Bar()
    try:
        with progress_to(bar.show), _on_every_tick(bar.draw):
            yield
    finally:
        bar.remove()


@contextmanager
def _on_every_tick(action: Callable[[], None]) -> Iterator[None]:
    """Keeps the bar moving during work that reports nothing. Windows has no such timer."""
    if sys.platform == "win32":
        yield
    else:
        usual = signal.signal(signal.SIGALRM, lambda *_: action())
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, usual)


class _Bar:
    def __init__(self) -> None:
        # Imported now, because the timer may interrupt another import.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        self._display = Progress(
            "{task.description}",
            BarColumn(bar_width=16),
            "{task.fields[amount]}",
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._display.add_task("", total=None, amount="")
        self._latest: StepProgress | LoadProgress | None = None
        self._due = time.monotonic() + _DELAY

    def show(self, progress: StepProgress | LoadProgress) -> None:
        self._latest = progress
        self.draw()

    def draw(self) -> None:
        if self._latest is None or time.monotonic() < self._due:
            return
        self._due = math.inf  # The timer must not draw in the middle of this.
        step, done, total = self._latest.step, self._latest.done, self._latest.total
        if 0 < total <= done:  # The work after a finished step has not reported yet.
            step, done, total = "Analysing", 0, 0
        (task,) = self._display.tasks
        task.description, task.completed, task.total = current_task() or step, done, total or None
        task.fields["amount"] = _amount(done, total, self._latest.unit)
        self._display.start()
        self._display.refresh()
        self._due = time.monotonic() + _TICK

    def remove(self) -> None:
        if self._display.live.is_started:
            self._display.stop()


def _amount(done: int, total: int, unit: str) -> str:
    scale, unit = (1e6, "MB") if unit == "bytes" else (1, unit)
    if total:
        return f"{done / scale:,.0f} of {total / scale:,.0f} {unit}"
    return f"{done / scale:,.0f} {unit}" if done else ""
