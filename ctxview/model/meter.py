"""How far a load has come, for another thread to show."""

from __future__ import annotations

import io
from contextlib import suppress
from typing import Any


class Meter:
    """In bytes. The open file is asked for its place, so reading does no work for this."""

    def __init__(self) -> None:
        self.total = self.finished = 0
        self.file: io.BufferedReader[Any] | None = None

    @property
    def done(self) -> int:
        finished, file = self.finished, self.file
        with suppress(OSError, ValueError):  # A pipe has no place, and a file may just have been closed.
            return min(finished + (file.raw.tell() if file else 0), self.total)
        return finished
