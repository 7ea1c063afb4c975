"""Other processes, for reading on more than one core."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def may_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def aside(job: Callable[[], bytes]) -> Iterator[Callable[[], bytes]]:
    """Runs the job in a fork, and gives a way to wait for its answer: nothing, if it failed.

    Starting `multiprocessing` would take much of the time that this saves.
    """
    if sys.platform != "linux":
        yield lambda: b""
        return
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
