"""Finds Claude Code's transcripts on this machine, and reads the first prompt of each."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ctxview.domain.blocks import content_blocks
from ctxview.util.files import expanded
from ctxview.util.json import decoded

_MAX_ROWS = 400  # The first prompt is always near the start of a transcript.
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>")
_LONGEST_PROMPT = 300


class Transcript(NamedTuple):
    path: Path
    modified: float
    size: int


class FirstPrompt(NamedTuple):
    folder: str  # The working folder of the session.
    prompt: str


def projects_folder() -> Path:
    return expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude") / "projects"


def transcripts() -> list[Transcript]:
    """Returns the transcripts, newest first, without opening any of them."""
    found = []
    for path in projects_folder().glob("*/*.jsonl"):
        with suppress(OSError):
            if (stat := path.stat()).st_size and not path.name.startswith("agent-"):
                found.append(Transcript(path, stat.st_mtime, stat.st_size))
    return sorted(found, key=lambda each: -each.modified)


def first_prompt_of(path: Path) -> FirstPrompt:
    """Returns the first text that the user typed. A slash command is used only if no other text follows."""
    folder = command = ""
    with suppress(OSError, RecursionError), path.open("rb") as file:
        for line in islice(file, _MAX_ROWS):
            row: Any = decoded(line) if b'"user"' in line else None
            match row:
                case {"type": "user", "message": {"content": content}} if not row.get("isMeta"):
                    folder = folder or str(row.get("cwd") or "")
                    texts = (each.get("text") for each in content_blocks(content) if isinstance(each, dict))
                    for text in (each.strip() for each in texts if isinstance(each, str)):
                        if text and not re.match(r"<[a-z]+[-_]", text):  # Skip Claude Code's own tags.
                            return FirstPrompt(folder, " ".join(text[:_LONGEST_PROMPT].split()))
                        command = command or "".join(_COMMAND.findall(text[:_LONGEST_PROMPT]))
    return FirstPrompt(folder, command)
