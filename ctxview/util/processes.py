"""Runs independent jobs on every core, in forked processes that already have the data."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_TASKS_PER_WORKER = 16  # With more batches than workers, a slow batch does not leave the others idle.
_job: Callable[[Any], Any]  # Only a worker sets this.


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def may_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1


def start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process handles Ctrl-C.
    gc.freeze()


def forked_map(job: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> Iterator[_Result]:
    """Yields the results in order. Where forking is not possible, this process does the work."""
    pool, workers = None, min(cores(), len(tasks))
    if workers > 1 and may_fork():
        import multiprocessing

        with suppress(OSError):  # A sandbox may forbid new processes.
            pool = multiprocessing.get_context("fork").Pool(workers, _keep_job, (job,))
    if pool is None:
        yield from map(job, tasks)
        return
    with pool:
        yield from pool.imap(_run_job, tasks, 1 + len(tasks) // (workers * _TASKS_PER_WORKER))


def _keep_job(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    start_worker()


def _run_job(task: object) -> Any:
    return _job(task)
