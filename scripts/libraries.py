"""Installs real client libraries into a folder of their own, and runs programs with them offline."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# Without these, the libraries would look for a price list, a cloud's metadata service or a telemetry host.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1"}


@contextmanager
def folder_and_names(about: str, metavar: str) -> Iterator[tuple[Path, list[str]]]:
    """Reads the command line. Yields the folder to install into, and the names that were chosen."""
    parser = argparse.ArgumentParser(description=about.partition("\n")[0])
    parser.add_argument("--keep", type=Path, help="install into this folder, and use it again next time")
    parser.add_argument("names", nargs="*", metavar=metavar)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        yield folder, options.names


def install_python(environment: Path, packages: Sequence[str | Path]) -> None:
    if not environment.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", environment, *packages], check=True)


def install_node(folder: Path, packages: Sequence[str]) -> None:
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", ".", *packages], cwd=folder, check=True)


def run(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT")}
    environment = kept | OFFLINE | {"HOME": str(folder), **(variables or {})}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
