"""Measures the time and the memory for a very long log. See docs/speed.md.

    scripts/with-venv python benchmarks/long_log.py [DAYS]

A day has 100,000 calls, and the default is 10 days. That takes about 25 minutes, and 4 GB in the temporary
folder. The script exits 1 if a command needs more than 1 GB of memory.
"""

from __future__ import annotations

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import inputs
import psutil
from distributed import LocalCluster
from timing import CTXVIEW, Command, environment

MAX_MEGABYTES = 1000
COMMANDS = ("report", "report --format csv", "report --format parquet", "cost --by day")


class Watched(NamedTuple):
    seconds: float
    megabytes: float  # The peak of all the command's processes together.
    own_seconds: float  # The CPU time of the main process.

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.megabytes:.0f} MB, {self.own_seconds:.0f} s in the main process"


def watch(command: Command, home: Path) -> Watched:
    began, peak, own = time.perf_counter(), 0, 0.0
    main = psutil.Popen(command, env=environment(home), cwd=home, stdout=subprocess.DEVNULL)
    while main.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (main, *main.children(recursive=True))))
            own = sum(main.cpu_times()[:2])
        time.sleep(0.2)
    if main.returncode:
        raise subprocess.CalledProcessError(main.returncode, command)
    return Watched(time.perf_counter() - began, peak / 2**20, own)


def main(days: int) -> int:
    is_missed = False
    with TemporaryDirectory() as scratch:
        home = Path(scratch)
        logs = inputs.chat_days(home / "logs", days)
        for command in COMMANDS:
            found = watch([CTXVIEW, *command.split(), logs], home)
            print(f"{command}: {found}", flush=True)
            is_missed |= found.megabytes > MAX_MEGABYTES
        options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": scratch}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
            found = watch([CTXVIEW, "report", logs, "--scheduler", cluster.scheduler_address], home)
            print(f"report, with two Dask workers (their memory is not included): {found}")
    return is_missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10))
