"""Runs independent jobs on every core, in forked processes that already have the data."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_job: Callable[[Any], Any]  # Only a worker sets this.
_is_worker = False


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def may_fork() -> bool:
    """A worker never forks, because the other cores have workers too."""
    return sys.platform == "linux" and threading.active_count() == 1 and not _is_worker


def has_second_core() -> bool:
    return cores() > 1 and may_fork()


def start_worker() -> None:
    global _is_worker
    _is_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process handles Ctrl-C.
    gc.freeze()


def forked_map(
    job: Callable[[_Task], _Result], tasks: Sequence[_Task], meanwhile: Callable[[], object]
) -> list[_Result]:
    """Returns the results in order. Where forking is not possible, this process does all the work.

    Workers take tasks from the start. This process runs `meanwhile`, and then takes tasks from the end.
    """
    pool, workers = None, min(cores(), len(tasks)) - 1
    if workers > 0 and may_fork():
        import multiprocessing

        with suppress(OSError):  # A sandbox may forbid new processes.
            pool = multiprocessing.get_context("fork").Pool(workers, _keep_job, (job,))
    with pool or nullcontext():
        started = [pool.apply_async(_run_job, (task,)) for task in tasks] if pool else []
        meanwhile()
        results = []
        for at in reversed(range(len(tasks))):
            results.append(started[at].get() if started and started[at].ready() else job(tasks[at]))
    return results[::-1]


def _keep_job(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    start_worker()


def _run_job(task: object) -> Any:
    return _job(task)
