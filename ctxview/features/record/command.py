"""Runs the user's command, and sends its API calls through the recording proxy."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from ctxview.features.record.loopback import BASE_URL, proxy_exemption
from ctxview.features.record.open_files import connections_per_process, extra_processes, raise_file_limit
from ctxview.features.record.proxy import ANTHROPIC_HOST, Proxy
from ctxview.features.record.writer import RecordingWriter
from ctxview.util.errors import CtxviewError, reason_of

_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_FORWARDED_SIGNALS = (*_KEYBOARD_SIGNALS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_KILLED_BY_SIGNAL = 128  # The signal's number is added to this, as in a shell.


def upstream() -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(os.environ.get(BASE_URL, "").strip() or f"https://{ANTHROPIC_HOST}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise CtxviewError(f"{BASE_URL} is not an http or https URL")  # The value may contain a password.


def with_full_path(command: Sequence[str]) -> list[str]:
    """Returns the command with its program's full path. `which` also finds npm's .cmd files on Windows."""
    if (program := shutil.which(command[0])) is None:
        raise CtxviewError(
            f"{command[0]}: the command was not found, or is not executable. "
            "Give the whole command without quotes, as in `-- python agent.py`"
        )
    return [program, *command[1:]]


def run_recorded(command: Sequence[str], upstream_url: httpx2.URL, recording: RecordingWriter) -> int:
    """Returns the command's exit status, or minus the number of the signal that ended it."""
    try:
        proxy = Proxy(upstream_url, recording, connections_per_process())
    except (OSError, ImportError, ValueError) as error:  # Usually caused by SSL_CERT_FILE or HTTPS_PROXY.
        raise CtxviewError(f"the proxy could not start: {error}") from error
    with proxy, extra_processes(proxy), proxy.serving():
        return _run(command, os.environ | {BASE_URL: proxy.url} | proxy_exemption(os.environ))


def exit_status(status: int) -> int:
    """Returns the status that a shell would give. After a Ctrl-C, this ends ctxview by the same signal.

    A shell leaves its loop only if the command was ended by the signal. Status 130 is not enough.
    """
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def start_process(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, **options)
    except OSError as error:
        raise CtxviewError(f"{command[0]}: {reason_of(error)}") from error


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def forward(number: int, frame: object) -> None:
        if not children:
            early.append(number)
        elif signal.Signals(number).name not in _KEYBOARD_SIGNALS or not _is_in_foreground():
            children[0].send_signal(number)

    with handling_signals(forward):
        # The command may need open files besides stdin, stdout and stderr.
        children.append(start_process(command, env=environment, close_fds=False))
        raise_file_limit()
        for number in early:
            children[0].send_signal(number)
        return children[0].wait()


@contextmanager
def handling_signals(handler: signal._HANDLER) -> Iterator[None]:
    """Installs the handler. An ignored signal (as under nohup) stays ignored, for the command to inherit."""
    known = (getattr(signal, name) for name in _FORWARDED_SIGNALS if hasattr(signal, name))
    handled = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in handled}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _is_in_foreground() -> bool:
    """Returns whether the terminal signals the command itself. A second Ctrl-C would mean "quit now"."""
    if sys.platform == "win32":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
