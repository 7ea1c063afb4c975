"""Which files a path stands for, and in what order they are read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ctxview.formats.claude_code import raw_bodies
from ctxview.formats.documents import STDIN

# In a folder; a named file may have any.
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".har", ".gz")


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises on a name too long.)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):  # Reading it will say why.
        return 0


def units_of(path: Path) -> Iterator[tuple[Path, bool]]:
    """What is read as one: a file or, with true, a folder of raw bodies."""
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
    folders = {each.parent for each in files if raw_bodies.is_request_file(each)}
    yield from ((folder, True) for folder in sorted(folders))
    # Sessions come before their subagents, whose requests can build on theirs.
    for each in sorted(files, key=lambda file: (file.name.startswith("agent-"), _by_number(file))):
        if not (each.parent in folders and raw_bodies.is_part(each)):
            yield each, False


def _by_number(path: Path) -> tuple[list[str], Path]:
    """Dump 2 before dump 10: calls without a time are taken in this order."""
    return [re.sub(r"[0-9]+", lambda number: number[0].zfill(20), part) for part in path.parts], path
