"""Skims a long transcript on two cores, cut at a compaction, after which the history starts afresh."""

from __future__ import annotations

import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

WORTH_HALVING = 24_000_000  # Bytes.
_FROM, _TO = 0.45, 0.8  # Of the file, where the cut may lie. The first half's reader has more to do.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def may_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1


def middle_of(path: Path) -> int | None:
    """The offset of a line near the middle that seems to be a compaction's."""
    if (size := path.stat().st_size) < WORTH_HALVING or not may_fork() or cores() < 2:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = content.find(b'"compact_boundary"', round(_FROM * size), round(_TO * size))
        return content.rfind(b"\n", 0, found) + 1 if found > 0 else None


@contextmanager
def aside(job: Callable[[], bytes]) -> Iterator[Callable[[], bytes]]:
    """Runs the job in a fork, and gives a way to wait for its answer: nothing, if it failed.

    Starting `multiprocessing` would take much of the time that this saves.
    """
    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:  # A sandbox may allow no more processes.
        os.close(reading)
        os.close(writing)
        yield lambda: b""
        return
    if not child:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(job())
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            yield pipe.read
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # Where SIGCHLD is ignored, it is gone already.
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
