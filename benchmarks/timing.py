"""Times several commands alternately, so that a busy machine slows them equally."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
CTXVIEW = Path(sys.executable).with_name("ctxview")


class Run(NamedTuple):
    seconds: float
    megabytes: float  # The peak memory of the command's largest process.


class Runs(list[Run]):
    def median(self, figure: str = "seconds") -> float:
        return statistics.median(getattr(run, figure) for run in self)

    def over(self, other: Runs) -> float:
        """Returns the median ratio of this command's time to the other's time in the same round."""
        return statistics.median(
            ours.seconds / theirs.seconds for ours, theirs in zip(self, other, strict=True)
        )


def environment(home: Path) -> dict[str, str]:
    """Returns an environment that has none of the user's own settings or sessions."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ANTHROPIC", "CLAUDE", "XDG"))
    }
    return kept | {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(home / ".claude")}


def once(command: Command, home: Path) -> Run:
    began = time.perf_counter()
    child = subprocess.Popen(command, env=environment(home), cwd=home, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Run(seconds, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def in_turns(commands: Mapping[str, Command], home: Path, rounds: int) -> dict[str, Runs]:
    runs = {name: Runs() for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(once(command, home))
    return runs


def json_loop(*paths: Path) -> Command:
    loop = "import json, sys\nfor path in sys.argv[1:]:\n  for line in open(path, 'rb'): json.loads(line)"
    return [sys.executable, "-c", loop, *paths]
