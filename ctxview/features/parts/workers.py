"""Runs jobs in order on the cores of this machine, or on the workers of a Dask cluster."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import NamedTuple, TypeVar

from ctxview.util.errors import CtxviewError, reason_of
from ctxview.util.processes import cores, start_worker
from ctxview.util.version import __version__

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_MAX_PROCESSES = 3  # Each needs memory for one part, and the main process cannot keep many more busy.
_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    executor: Executor | None  # With None, this process does the work.
    size: int  # The number of jobs that can run at once.

    def run(self, job: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
        """Yields the results in order. Only a few tasks wait at any time, because each is large."""
        if self.executor is None:
            yield from map(job, tasks)
            return
        started: deque[Future[_Result]] = deque()
        for task in tasks:
            started.append(self.executor.submit(job, task))
            if len(started) > self.size:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@contextmanager
def local_workers() -> Iterator[Workers]:
    count = min(cores(), _MAX_PROCESSES)
    try:
        # A forked worker would keep a copy of the memory that reading has used.
        pool = (
            ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), start_worker)
            if count > 1
            else None
        )
    except OSError:  # A sandbox may forbid new processes.
        pool = None
    others = set(multiprocessing.active_children())
    try:
        yield Workers(pool, count)
    except BrokenExecutor as error:
        raise CtxviewError("a worker process was stopped, perhaps because memory ran out") from error
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()  # After Ctrl-C, the pool would wait for the parts that it has started.
        if pool:
            pool.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """Dask runs a job again on another worker if its worker dies."""
    try:
        import dask
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise CtxviewError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from error
    with ExitStack() as stack:
        # A part is sent inside its task, because scattered data would be lost with the worker that has it.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}))
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            reason = reason_of(error) if isinstance(error, OSError) else error
            raise CtxviewError(f"cannot connect to the Dask scheduler at {address}: {reason}") from error
        versions = client.run(metadata.version, "ctxview", on_error="return")
        if other := next((worker for worker, version in versions.items() if version != __version__), None):
            raise CtxviewError(f"the Dask worker at {other} needs ctxview {__version__}; install it there")
        try:
            yield Workers(client.get_executor(pure=False), 2 * max(sum(client.nthreads().values()), 1))
        except KilledWorker as error:
            raise CtxviewError("several Dask workers died on the same job; give each more memory") from error
