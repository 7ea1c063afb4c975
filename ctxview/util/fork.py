"""Runs one job in a forked process. It starts much faster than `multiprocessing` does."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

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
