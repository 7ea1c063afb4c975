"""Measures the time that `ctxview probe` adds to a program's own time.

    scripts/with-venv python benchmarks/probe_time.py [SCRIPT...]

A SCRIPT is a Python or Node.js program that calls the API. The default is a small chat with a clock in its
system prompt. Its own time is that of three plain runs against a mock on loopback, as the probe runs it three
times. The two measurements alternate, so that a busy machine slows them equally.
"""

from __future__ import annotations

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import CTXVIEW, Command, environment

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.support.mock_api import KEY, MockApi
from tests.support.programs import program

ROUNDS, RUNS = 7, 3
CHAT = 'for turn in range(3):\n    ask(f"The time is {datetime.datetime.now()}. {RULES}")'


def seconds(command: Command, variables: dict[str, str], passing: tuple[int, ...]) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in passing:
        sys.exit(done.stderr)
    return time.perf_counter() - began


def measure(script: Path, variables: dict[str, str]) -> None:
    command = [sys.executable if script.suffix == ".py" else "node", script]
    probe = [CTXVIEW, "probe", "--source", script.parent, "--", *command]
    rounds = [
        (sum(seconds(command, variables, (0,)) for _ in range(RUNS)), seconds(probe, variables, (0, 1)))
        for _ in range(ROUNDS)
    ]
    added = [probed - own for own, probed in rounds]
    own = statistics.median(own for own, _ in rounds)
    ratio = statistics.median(probed / own for own, probed in rounds)
    name = f"{script.parent.name}/{script.name}"
    print(f"{name:<32}{own:6.2f} s{statistics.median(added):+8.2f} s{max(added):+8.2f} s{ratio:7.1f}x")


def main() -> None:
    scripts = [Path(each).resolve() for each in sys.argv[1:]]
    print(f"{'':<32}{'own':>8}{'added':>10}{'at most':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home), MockApi() as api:
        variables = environment(Path(home)) | {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": KEY}
        variables |= {"no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1"}
        for script in scripts or [Path(program(CHAT)).resolve()]:
            measure(script, variables)


if __name__ == "__main__":
    main()
