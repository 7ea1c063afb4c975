"""Finds Claude Code's transcripts on this machine, and reads the start and the end of each."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ctxview.claude.claude_code.markers import command_in
from ctxview.domain.blocks import content_blocks
from ctxview.util.errors import CtxviewError
from ctxview.util.files import expanded
from ctxview.util.json import Json, decoded
from ctxview.util.period import Period
from ctxview.util.time import parse_time

_MAX_ROWS = 400  # The first prompt is always near the start of a transcript.
_TITLE_BYTES = 1 << 18  # Claude Code writes a title again and again, so it is near the end of a transcript.
_TITLE_ROWS = {"custom-title": "customTitle", "ai-title": "aiTitle"}  # The user's own title is first.
_LONGEST_PROMPT = 300


class Transcript(NamedTuple):
    path: Path
    modified: float


class SessionEnding(NamedTuple):
    title: str  # The latest name that the user or Claude Code gave the session, or an empty string.
    last_reply: datetime | None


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
                found.append(Transcript(path, stat.st_mtime))
    return sorted(found, key=lambda each: -each.modified)


def active_folder(period: Period) -> Path:
    """Returns the folder of the transcripts. Raises if none of them was changed in or after the period."""
    found, folder = transcripts(), projects_folder()
    if not found:
        raise CtxviewError(f"there are no Claude Code sessions in {folder}; give a PATH or --sample NAME")
    if period.since and found[0].modified < period.since.timestamp():
        last = f"{datetime.fromtimestamp(found[0].modified, UTC):%Y-%m-%d %H:%M}"
        raise CtxviewError(
            f"no Claude Code session in {folder} was active {period}; the last change was at {last}"
        )
    return folder


def ending_of(path: Path) -> SessionEnding:
    with suppress(OSError, RecursionError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TITLE_BYTES, 0))
        lines = file.readlines()[::-1]
        times = (parse_time(row["timestamp"]) for row in _rows_with(lines, "assistant", "timestamp"))
        titles = (row[name] for kind, name in _TITLE_ROWS.items() for row in _rows_with(lines, kind, name))
        return SessionEnding(" ".join(next(titles, "")[:_LONGEST_PROMPT].split()), next(times, None))
    return SessionEnding("", None)


def _rows_with(lines: list[bytes], kind: str, field: str) -> Iterator[Json]:
    """Yields the rows of this type whose field is a string."""
    quoted = f'"{kind}"'.encode()
    for row in (decoded(line) for line in lines if quoted in line):
        if isinstance(row, dict) and row.get("type") == kind and isinstance(row.get(field), str):
            yield row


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
                        command = command or command_in(text)
    return FirstPrompt(folder, command)
