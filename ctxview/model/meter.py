"""How far a load has come, to be shown meanwhile."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class Meter:
    """In bytes. The open file is asked for its place, so reading does no work for this."""

    def __init__(self, after_each_file: Callable[[Meter], None] | None = None) -> None:
        self._after_each_file = after_each_file
        self.total = self.finished = 0
        self.waits_for = ""  # In words, if there is nothing to read yet.
        self.file: io.BufferedReader[Any] | None = None

    def finish_file(self, size: int) -> None:
        self.file, self.finished = None, self.finished + size
        if self._after_each_file:
            self._after_each_file(self)

    @property
    def done(self) -> int:
        finished, file = self.finished, self.file
        with suppress(OSError, ValueError):  # A pipe has no place, and a file may just have been closed.
            return min(finished + (file.raw.tell() if file else 0), self.total)
        return finished
