"""Finds the files under a path, and the order in which to read them."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ctxview.ingest.claude_code import raw_bodies
from ctxview.ingest.documents import STDIN

# Only these files are read from a folder. A file that the user names may have any suffix.
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".har", ".gz")


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises on a name too long.)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):  # The error is reported when the file is read.
        return 0


def inputs_in(path: Path, changed_since: datetime | None = None) -> Iterator[tuple[Path, bool]]:
    """Yields each input as (path, is_raw_bodies). A folder of raw bodies counts as one input."""
    if not is_folder(path):
        is_index = path.name == raw_bodies.INDEX and any(
            map(raw_bodies.is_request_file, path.parent.glob("*"))
        )
        yield (path.parent, True) if is_index else (path, False)
        return
    files = [
        each
        for each in path.rglob("*")
        if each.suffix.lower() in _SUFFIXES and not each.name.endswith(".meta.json") and each.is_file()
    ]
    if changed_since:
        files = [each for each in files if each.stat().st_mtime >= changed_since.timestamp()]
    folders = {each.parent for each in files if raw_bodies.is_request_file(each)}
    yield from ((folder, True) for folder in sorted(folders))
    # Sessions come before their subagents, whose requests can build on theirs.
    for each in sorted(files, key=lambda file: (file.name.startswith("agent-"), _by_number(file))):
        if not (each.parent in folders and raw_bodies.is_part(each)):
            yield each, False


def _by_number(path: Path) -> tuple[list[str], Path]:
    """Returns a sort key that puts dump 2 before dump 10. Calls without a time keep this order."""
    return [re.sub(r"[0-9]+", lambda number: number[0].zfill(20), part) for part in path.parts], path
