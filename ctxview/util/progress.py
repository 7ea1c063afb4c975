"""Tracks the progress of long work, so that it can be shown to the user."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple


class StepProgress(NamedTuple):
    step: str
    done: int
    total: int
    unit: str = "requests"


ProgressListener = Callable[["StepProgress | LoadProgress"], None]
_listeners: dict[int, ProgressListener] = {}  # By process id, so that a forked process has none.
_tasks: list[str] = []


def report_progress(progress: StepProgress | LoadProgress) -> None:
    if _listeners and (listener := _listeners.get(os.getpid())):
        listener(progress)


def is_progress_shown() -> bool:
    return bool(_listeners)


@contextmanager
def progress_to(listener: ProgressListener) -> Iterator[None]:
    _listeners[os.getpid()] = listener
    try:
        yield
    finally:
        del _listeners[os.getpid()]


@contextmanager
def working_on(task: str) -> Iterator[None]:
    """Shows the progress of the steps inside under this name."""
    _tasks.append(task)
    try:
        yield
    finally:
        _tasks.remove(task)


def current_task() -> str | None:
    return _tasks[-1] if _tasks else None


class LoadProgress:
    """Progress in bytes. It asks the open file for its position, so the readers do no extra work."""

    step, unit = "Reading", "bytes"

    def __init__(self) -> None:
        self.total = self.finished = 0
        self.waiting_message = ""  # The message to show while there is nothing to read yet.
        self.file: io.BufferedReader[Any] | None = None

    def finish_file(self, size: int) -> None:
        self.file, self.finished = None, self.finished + size

    @property
    def done(self) -> int:
        finished, file = self.finished, self.file
        with suppress(OSError, ValueError):  # A pipe has no position, and a file may just have been closed.
            return min(finished + (file.raw.tell() if file else 0), self.total)
        return finished
