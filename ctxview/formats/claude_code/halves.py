"""Skims a long transcript on two cores, cut at a compaction, after which the history starts afresh."""

from __future__ import annotations

import mmap
from pathlib import Path

from ctxview.formats.processes import cores, may_fork

WORTH_HALVING = 24_000_000  # Bytes.
_FROM, _TO = 0.45, 0.8  # Of the file, where the cut may lie. The first half's reader has more to do.


def middle_of(path: Path) -> int | None:
    """The offset of a line near the middle that seems to be a compaction's."""
    if (size := path.stat().st_size) < WORTH_HALVING or not may_fork() or cores() < 2:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = content.find(b'"compact_boundary"', round(_FROM * size), round(_TO * size))
        return content.rfind(b"\n", 0, found) + 1 if found > 0 else None
