"""Reads the text files of the user's project, without those that .gitignore excludes."""

from __future__ import annotations

import json
import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILES = 20_000
_MAX_FILE_BYTES = 1_000_000
_OTHER_PEOPLES_CODE = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


class SourceLine(NamedTuple):
    file: str  # Relative to the working folder, if it is inside that folder.
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, eq=False)
class ProjectFile:
    path: Path
    relative: Path  # The path within the project.
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def line_at(self, index: int) -> int:
        """Returns the index in `lines` of the line that contains this character."""
        return bisect_right(self.line_starts, index) - 1


class Project:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise CtxviewError(f"{root}: the source must be a folder")
        self.root = root.resolve()

    @cached_property
    def _paths(self) -> list[Path]:
        return list(islice(_walk(self.root, list(_rules_above(self.root))), MAX_FILES + 1))

    @property
    def is_too_large(self) -> bool:
        return len(self._paths) > MAX_FILES

    @cached_property
    def files(self) -> list[ProjectFile]:
        """Returns no files if there are too many, as a match in only some of them may be the wrong one."""
        texts = () if self.is_too_large else ((path, _text_of(path)) for path in self._paths)
        return [ProjectFile(path, path.relative_to(self.root), text) for path, text in texts if text]


def relative_path(file: str | Path) -> Path:
    """Returns the path relative to the working folder if it is inside that folder, and otherwise in full."""
    path = Path(file).absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _text_of(path: Path) -> str:
    """Returns "" for a file that is binary, large or unreadable."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
            content = path.read_bytes()
            text = content.decode(json.detect_encoding(content), errors="replace")
            return "" if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    return ""


class _IgnoreRules(NamedTuple):
    folder: Path
    patterns: GitIgnoreSpec


def _rules_in(folder: Path) -> Iterator[_IgnoreRules]:
    from pathspec import GitIgnoreSpec

    valid = []
    for line in _text_of(folder / ".gitignore").splitlines():
        with suppress(ValueError):  # Git skips an invalid pattern too.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    if valid:
        yield _IgnoreRules(folder, GitIgnoreSpec.from_lines(valid))


def _rules_above(root: Path) -> Iterator[_IgnoreRules]:
    """Yields the rules of the repository's outer folders, except any that exclude the named folder itself."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            yield from (rules for rules in _rules_in(folder) if not _is_ignored(root, True, [rules]))


def _is_ignored(path: Path, is_folder: bool, rules: list[_IgnoreRules]) -> bool:
    for folder, patterns in reversed(rules):  # The nearest file that mentions the path decides.
        name = path.relative_to(folder).as_posix()
        if (decision := patterns.check_file(f"{name}/" if is_folder else name).include) is not None:
            return decision
    return False


def _walk(folder: Path, outer_rules: list[_IgnoreRules]) -> Iterator[Path]:
    rules, entries = [*outer_rules, *_rules_in(folder)], []
    with suppress(OSError), os.scandir(folder) as found:
        entries = sorted((Path(entry), entry.is_dir(follow_symlinks=False)) for entry in found)
    for path, is_folder in entries:
        if path.name in _OTHER_PEOPLES_CODE or _is_ignored(path, is_folder, rules):
            continue
        if not is_folder:
            yield path
        elif not os.path.exists(path / "pyvenv.cfg"):  # noqa: PTH110  Path.exists raises without permission.
            yield from _walk(path, rules)
