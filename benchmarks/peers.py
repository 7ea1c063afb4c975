"""Other tools that read the same files. They are installed from PyPI and npm into the scratch folder."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from inputs import save
from timing import Command

_FROM_PYPI = ("kvleak==0.12.0", "cachemiss==0.2.0", "promptcachelint==0.1.0")
_FROM_NPM = "ccusage@20.0.24"  # Some later versions install no binary for Linux.


def install(folder: Path) -> None:
    """Installs the tools. If one cannot be installed, the benchmark says so and leaves it out."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *_FROM_PYPI], capture_output=True)
    if npm := shutil.which("npm"):
        subprocess.run([npm, "install", "--prefix", folder, _FROM_NPM], capture_output=True)


def on_transcript(folder: Path) -> dict[str, Command]:
    """Returns each tool's command. The tools find the transcript under HOME."""
    return {
        "kvleak": [folder / "bin/kvleak", "audit", "--json"],
        "cachemiss": [folder / "bin/cachemiss", "ledger", "--since", "all", "--json"],
        "ccusage": [folder / "node_modules/.bin/ccusage", "claude", "session", "--offline", "--json"],
    }


def on_wire_log(folder: Path, log: Path) -> dict[str, Command]:
    def converted(line: bytes) -> dict[str, object]:
        call = json.loads(line)
        body, at = call["request"], datetime.fromisoformat(call["time"]).timestamp()
        return {"provider": "anthropic", "model": body["model"], "session_id": "one", "at": at, "body": body}

    with log.open("rb") as lines:
        bodies = save(folder / "bodies.jsonl", map(converted, lines))
    return {"promptcachelint": [folder / "bin/promptcachelint", "report", bodies]}
