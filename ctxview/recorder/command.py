"""Runs a command behind the proxy."""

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

from ctxview.model.errors import CtxviewError, reason_of
from ctxview.recorder.proxy import Proxy
from ctxview.recorder.tape import Tape

BASE_URL = "ANTHROPIC_BASE_URL"
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = (*_FROM_THE_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_KILLED_BY_SIGNAL = 128  # Plus its number, as in a shell.


def upstream() -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(os.environ.get(BASE_URL, "").strip() or "https://api.anthropic.com")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise CtxviewError(f"{BASE_URL} is not an http or https URL")  # Not shown, as it may hold a password.


def located(command: Sequence[str]) -> list[str]:
    """`which` also finds the .cmd files that npm installs on Windows."""
    if (program := shutil.which(command[0])) is None:
        raise CtxviewError(f"{command[0]}: no such command, or it cannot be run")
    return [program, *command[1:]]


def run_recorded(command: Sequence[str], to: httpx2.URL, tape: Tape) -> int:
    try:
        proxy = Proxy(to, tape)
    except (OSError, ImportError, ValueError) as error:  # From SSL_CERT_FILE or HTTPS_PROXY, as a rule.
        raise CtxviewError(f"the proxy could not start: {error}") from error
    with proxy, proxy.client:
        Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            status = _run(command, _environment(proxy.url))
        finally:
            proxy.shutdown()
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def _environment(url: str) -> dict[str, str]:
    """A proxy of the user's own could not reach this one, so the command must not send it there."""
    environment = os.environ | {BASE_URL: url}
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        listed = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
        environment |= {"no_proxy": listed, "NO_PROXY": listed}
    return environment


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if not children:
            early.append(number)
        elif signal.Signals(number).name not in _FROM_THE_KEYBOARD or not _has_the_keyboard():
            children[0].send_signal(number)

    with _handling(pass_on):
        try:
            # The command may have been given other files than the standard three.
            children.append(subprocess.Popen(command, env=environment, close_fds=False))
        except OSError as error:
            raise CtxviewError(f"{command[0]}: {reason_of(error)}") from error
        for number in early:
            children[0].send_signal(number)
        return children[0].wait()


@contextmanager
def _handling(handler: signal._HANDLER) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so: the command inherits that."""
    known = (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name))
    heeded = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _has_the_keyboard() -> bool:
    """Then the terminal signals the command itself, and a second Ctrl-C would mean "quit now"."""
    if sys.platform == "win32":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
