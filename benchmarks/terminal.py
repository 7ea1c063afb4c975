"""Runs a program in a pseudo-terminal, and measures when it draws its output."""

from __future__ import annotations

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from timing import Command, environment

_ROWS, _COLUMNS = 24, 100
_QUIET, _TIMEOUT = 0.15, 180  # Seconds.


class Terminal:
    def __init__(self, command: Command, home: Path) -> None:
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
        self._began = time.perf_counter()
        # Animations are off, because they always take the same time.
        env = environment(home) | {"TERM": "xterm-256color", "TEXTUAL_ANIMATIONS": "none"}
        self._child = subprocess.Popen(command, env=env, cwd=home, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._ours)

    def _drawn(self, within: float) -> bytes:
        try:
            return os.read(self._ours, 1 << 16) if select.select([self._ours], [], [], within)[0] else b""
        except OSError:  # The program has exited.
            return b""

    def until(self, words: str) -> float:
        """Returns the seconds from the program's start until it draws `words`."""
        seen = b""
        while words.encode() not in seen:
            if not (more := self._drawn(_TIMEOUT)):
                raise RuntimeError(f"{words!r} was never drawn; the last output was {seen[-300:]!r}")
            seen = seen[-300:] + more
        return time.perf_counter() - self._began

    def settle(self, quiet: float = 2) -> None:
        while self._drawn(quiet):
            pass

    def type(self, keys: str) -> None:
        for key in keys:
            os.write(self._ours, key.encode())
            self.settle(0.5)

    def press(self, key: str) -> float:
        """Presses a key, and returns the seconds until the program has finished drawing."""
        began = time.perf_counter()
        os.write(self._ours, key.encode())
        if not self._drawn(5):
            raise RuntimeError(f"the program drew nothing after the key {key!r}")
        ended = time.perf_counter()
        while self._drawn(_QUIET):
            ended = time.perf_counter()
        return ended - began

    def quit(self, key: str = "q") -> float:
        began = time.perf_counter()
        os.write(self._ours, key.encode())
        while self._child.poll() is None:
            self._drawn(0.002)
        return time.perf_counter() - began
