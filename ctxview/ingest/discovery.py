"""Finds the files under a path, and the order in which to read them."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ctxview.domain.calls import Skipped
from ctxview.ingest.documents import STDIN
from ctxview.ingest.rotation import name_before_rotation, oldest_first
from ctxview.util.format import counted, first_few
from ctxview.util.json import UUID

# Only these files are read from a folder. A file that the user names may have any suffix.
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".har", ".log", ".gz")
# Git and Claude Code keep their own files in these folders, so those files are not counted as passed over.
_NEVER_LOGS = frozenset({".git", "tool-results", "memory"})
RAW_INDEX = "index.jsonl"  # In a folder of Claude Code's raw bodies.
BODY_FILE = re.compile(r"[\w.-]+_(?:in|out)put\.json(?:\.gz)?")


def is_raw_request(path: Path) -> bool:
    return path.name.endswith(".request.json") and bool(re.match(UUID, path.name))


def is_raw_part(path: Path) -> bool:
    return path.name == RAW_INDEX or path.name.endswith(".response.json") or is_raw_request(path)


def is_body_file(path: Path) -> bool:
    """Returns whether the file is named like a body that Bedrock stored in S3."""
    return BODY_FILE.fullmatch(path.name) is not None


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises on a name too long.)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):  # The error is reported when the file is read.
        return 0


class Listing(NamedTuple):
    inputs: list[tuple[Path, bool]]  # Each is (path, is_raw_bodies). A folder of raw bodies is one input.
    others: list[Path]  # The rest of the folder, with its subfolders.


def inputs_in(path: Path, changed_since: datetime | None = None) -> Listing:
    if not is_folder(path):
        is_index = path.name == RAW_INDEX and any(map(is_raw_request, path.parent.glob("*")))
        return Listing([(path.parent, True) if is_index else (path, False)], [])
    logs: list[Path] = []
    others: list[Path] = []
    for each in path.rglob("*"):
        if not each.name.endswith(".meta.json"):
            (logs if _suffix_of(each) in _SUFFIXES else others).append(each)
    files = _files_among(logs, changed_since)
    folders = {each.parent for each in files if is_raw_request(each)}
    single = (each for each in files if not (each.parent in folders and is_raw_part(each)))
    inputs = [
        *((each, True) for each in sorted(folders)),
        *((each, False) for each in sorted(single, key=_order)),
    ]
    return Listing(inputs, others)


def _files_among(paths: list[Path], changed_since: datetime | None) -> list[Path]:
    files = [each for each in paths if each.is_file()]
    if changed_since:
        return [each for each in files if each.stat().st_mtime >= changed_since.timestamp()]
    return files


def is_log_file(path: Path) -> bool:
    """Returns whether the file is named like any program's log, which need not have calls in it."""
    return _suffix_of(path) == ".log"


def _suffix_of(path: Path) -> str:
    return Path(name_before_rotation(path.name)).suffix.lower()


def files_passed_over(folder: Path, listing: Listing, changed_since: datetime | None) -> list[Skipped]:
    inside = sorted(each.relative_to(folder) for each in _files_among(listing.others, changed_since))
    names = [
        str(each) for each in inside if not each.name.startswith(".") and _NEVER_LOGS.isdisjoint(each.parts)
    ]
    which = f"{counted(len(names), 'file')} with another suffix ({first_few(names, 3)})"
    reason = f"{which}; give the path of a file to read it"
    return (
        [Skipped(str(folder), None, reason, is_unreadable=False, unit="files", count=len(names))]
        if names
        else []
    )


def _order(path: Path) -> tuple[object, ...]:
    """Returns a sort key that puts a subagent after its session, and a Bedrock body after its log."""
    current = path.with_name(name_before_rotation(path.name))
    return path.name.startswith("agent-") or is_body_file(path), _by_number(current), oldest_first(path.name)


def _by_number(path: Path) -> tuple[list[str], Path]:
    """Returns a sort key that puts dump 2 before dump 10. Calls without a time keep this order."""
    return [re.sub(r"[0-9]+", lambda number: number[0].zfill(20), part) for part in path.parts], path
