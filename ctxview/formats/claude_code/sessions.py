"""Finds Claude Code's transcripts on this machine, and how each begins."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ctxview.formats.json_text import decoded
from ctxview.model.blocks import content_blocks
from ctxview.model.paths import expanded

_MOST_ROWS = 400  # The first prompt is among the first few.
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>")
_LONGEST_PROMPT = 300


class Transcript(NamedTuple):
    path: Path
    modified: float
    size: int


class Opening(NamedTuple):
    folder: str  # Where the session ran.
    prompt: str


def projects_folder() -> Path:
    return expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude") / "projects"


def transcripts() -> list[Transcript]:
    """The latest first. No file is opened for this."""
    found = []
    for path in projects_folder().glob("*/*.jsonl"):
        with suppress(OSError):
            if (stat := path.stat()).st_size and not path.name.startswith("agent-"):
                found.append(Transcript(path, stat.st_mtime, stat.st_size))
    return sorted(found, key=lambda each: -each.modified)


def opening_of(path: Path) -> Opening:
    """The first thing that the user typed. A slash command counts only if nothing else follows."""
    folder = command = ""
    with suppress(OSError, RecursionError), path.open("rb") as file:
        for line in islice(file, _MOST_ROWS):
            row: Any = decoded(line) if b'"user"' in line else None
            match row:
                case {"type": "user", "message": {"content": content}} if not row.get("isMeta"):
                    folder = folder or str(row.get("cwd") or "")
                    texts = (each.get("text") for each in content_blocks(content) if isinstance(each, dict))
                    for text in (each.strip() for each in texts if isinstance(each, str)):
                        if text and not re.match(r"<[a-z]+[-_]", text):  # Those are the client's wrappers.
                            return Opening(folder, " ".join(text[:_LONGEST_PROMPT].split()))
                        command = command or "".join(_COMMAND.findall(text[:_LONGEST_PROMPT]))
    return Opening(folder, command)
