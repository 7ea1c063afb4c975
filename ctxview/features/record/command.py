"""Runs the user's command, and sends its API calls through the recording proxy."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread

import httpx2

from ctxview.features.record.proxy import Proxy
from ctxview.features.record.writer import RecordingWriter
from ctxview.util.errors import CtxviewError, reason_of

BASE_URL = "ANTHROPIC_BASE_URL"
_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_FORWARDED_SIGNALS = (*_KEYBOARD_SIGNALS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_KILLED_BY_SIGNAL = 128  # The signal's number is added to this, as in a shell.


def upstream() -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(os.environ.get(BASE_URL, "").strip() or "https://api.anthropic.com")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise CtxviewError(f"{BASE_URL} is not an http or https URL")  # The value may contain a password.


def with_full_path(command: Sequence[str]) -> list[str]:
    """Returns the command with its program's full path. `which` also finds npm's .cmd files on Windows."""
    if (program := shutil.which(command[0])) is None:
        raise CtxviewError(f"{command[0]}: the command was not found, or is not executable")
    return [program, *command[1:]]


def run_recorded(command: Sequence[str], upstream_url: httpx2.URL, recording: RecordingWriter) -> int:
    try:
        proxy = Proxy(upstream_url, recording)
    except (OSError, ImportError, ValueError) as error:  # Usually caused by SSL_CERT_FILE or HTTPS_PROXY.
        raise CtxviewError(f"the proxy could not start: {error}") from error
    with proxy, proxy.client:
        Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            status = _run(command, _environment(proxy.url))
        finally:
            proxy.shutdown()
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def _environment(url: str) -> dict[str, str]:
    """Returns the command's environment. The user's own proxy cannot reach ours, so `no_proxy` lists ours."""
    environment = os.environ | {BASE_URL: url}
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        listed = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
        environment |= {"no_proxy": listed, "NO_PROXY": listed}
    return environment


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def forward(number: int, frame: object) -> None:
        if not children:
            early.append(number)
        elif signal.Signals(number).name not in _KEYBOARD_SIGNALS or not _is_in_foreground():
            children[0].send_signal(number)

    with _handling(forward):
        try:
            # The command may need open files besides stdin, stdout and stderr.
            children.append(subprocess.Popen(command, env=environment, close_fds=False))
        except OSError as error:
            raise CtxviewError(f"{command[0]}: {reason_of(error)}") from error
        for number in early:
            children[0].send_signal(number)
        return children[0].wait()


@contextmanager
def _handling(handler: signal._HANDLER) -> Iterator[None]:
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
