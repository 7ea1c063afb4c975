"""Lets the proxy carry as many calls at once as the command can make.

A call needs one open file in the command, but two in the proxy. So the proxy raises its own limit on open
files. If it may not, as after `ulimit -n 256`, it shares the calls with more processes.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctxview.features.record.proxy import Proxy

_WANTED_FILES = 10_240  # macOS allows no more than this.
_LOW_LIMIT = 4096
_OTHER_FILES = 32  # For the recording, the listening socket, name lookups and so on.
_EXTRA_PROCESSES = 2

if sys.platform == "win32":

    def _file_limit() -> int:
        return _WANTED_FILES

    def raise_file_limit() -> None:
        """Does nothing, because Windows has no such limit on sockets."""

else:
    import resource

    def _file_limit() -> int:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        return max(soft, _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES))

    def raise_file_limit() -> None:
        """Call this after the command has started, so that the command keeps the user's limit."""
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_file_limit(), hard))


def connections_per_process() -> int:
    return max((_file_limit() - _OTHER_FILES) // 2, 1)


@contextmanager
def extra_processes(proxy: Proxy) -> Iterator[None]:
    """Runs the proxy in more processes if the limit is low. This forks, so no thread may be running."""
    pipes = [_start_process(proxy) for _ in range(_EXTRA_PROCESSES)] if _file_limit() < _LOW_LIMIT else []
    try:
        yield
    finally:
        for pipe in pipes:
            with suppress(OSError, EOFError):
                pipe.send("stop")
                calls, errors = pipe.recv()
                proxy.recording.calls += calls
                proxy.recording.errors += errors


def _start_process(proxy: Proxy) -> Any:
    import multiprocessing.connection

    def serve() -> None:
        # The terminal signals every process, but the command may still make calls before it ends.
        for name in ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"):
            signal.signal(signal.Signals[name], signal.SIG_IGN)
        raise_file_limit()
        parent = multiprocessing.parent_process()
        assert parent
        with proxy.serving():
            multiprocessing.connection.wait([theirs, parent.sentinel])
        proxy.recording.flush()
        theirs.send((proxy.recording.calls, proxy.recording.errors))

    ours, theirs = multiprocessing.Pipe()
    context: Any = multiprocessing.get_context("fork")
    context.Process(target=serve).start()
    theirs.close()
    return ours
