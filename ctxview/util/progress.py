"""Tracks the progress of loading, so that it can be shown to the user."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class LoadProgress:
    """Progress in bytes. It asks the open file for its position, so the readers do no extra work."""

    def __init__(self, after_each_file: Callable[[LoadProgress], None] | None = None) -> None:
        self._after_each_file = after_each_file
        self.total = self.finished = 0
        self.waiting_message = ""  # The message to show while there is nothing to read yet.
        self.file: io.BufferedReader[Any] | None = None

    def finish_file(self, size: int) -> None:
        self.file, self.finished = None, self.finished + size
        if self._after_each_file:
            self._after_each_file(self)

    @property
    def done(self) -> int:
        finished, file = self.finished, self.file
        with suppress(OSError, ValueError):  # A pipe has no position, and a file may just have been closed.
            return min(finished + (file.raw.tell() if file else 0), self.total)
        return finished
