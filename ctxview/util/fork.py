"""Gives work to one forked process, which starts much faster than `multiprocessing` does."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_PIPE_BYTES = 1 << 20  # With the usual 64 KB, the two processes often wait for each other.


@contextmanager
def in_fork(job: Callable[[], Iterable[bytes]]) -> Iterator[Iterator[bytes]]:
    """Provides an iterator that waits for each piece of the job's result. If the job fails, it ends early."""
    if sys.platform != "linux":
        yield iter(())
        return
    import fcntl

    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    try:
        child = os.fork()
    except OSError:  # A sandbox may forbid new processes.
        os.close(reading)
        os.close(writing)
        yield iter(())
        return
    if not child:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                for piece in job():
                    pickle.dump(piece, pipe)
                    pipe.flush()  # The other process may be waiting for a short piece.
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            yield _pieces_in(pipe)
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # With SIGCHLD ignored, the child may be gone.
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _pieces_in(pipe: BinaryIO) -> Iterator[bytes]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


@contextmanager
def on_second_core(job: Callable[[], _Result], keep: Callable[[_Result], object]) -> Iterator[None]:
    """Runs the job in a forked process. At the end of the `with` block, it waits and gives `keep` the result.

    If that process fails, `keep` is not called.
    """
    with in_fork(lambda: [pickle.dumps(job())]) as answer:
        yield
        if packed := next(answer, None):
            keep(pickle.loads(packed))


def map_on_two_cores(job: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """Returns the results in order. A forked process takes every second task.

    Unlike `forked_map`, this waits for a task that the other process has started. If that process fails, this
    one does the rest.
    """
    theirs: list[_Result] = []
    with on_second_core(lambda: list(map(job, tasks[1::2])), theirs.extend):
        ours = list(map(job, tasks[::2]))
    theirs = theirs or list(map(job, tasks[1::2]))
    return [(theirs if at % 2 else ours)[at // 2] for at in range(len(tasks))]
