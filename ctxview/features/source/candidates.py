"""The lines that may have produced a text, and the choice among them. No line is better than a wrong one."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxview.util.source_files import ProjectFile, SourceLine, relative_path

_SECONDARY = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|docs?|examples?|fixtures|dist|build)/|(?:^|/)test_|[._](?:test|spec)\."
)
# A line that is commented out, or that writes a log or an error, does not build a prompt.
_NOT_A_PROMPT = re.compile(
    r"""\s*(?://|#\s*f?["']|#[^"']*[=(+]\s*[frb]{0,2}["'\[{]"""
    r"|(?:assert|raise|throw|import)\b|from \S+ import\b"
    r"|(?:self\.|this\.)?_?(?i:log|logger|logging|console)\.\w+\()"
)


class Candidate(NamedTuple):
    file: ProjectFile
    row: int  # The index of the line.
    rank: tuple[int, ...] = ()  # A higher rank is better evidence.


def builds_no_prompt(line: str) -> bool:
    return bool(_NOT_A_PROMPT.match(line))


def lines_matching(files: Iterable[ProjectFile], pattern: re.Pattern[str]) -> Iterator[Candidate]:
    for file in files:
        for row in dict.fromkeys(file.line_at(found.start()) for found in pattern.finditer(file.text)):
            if not builds_no_prompt(file.lines[row]):
                yield Candidate(file, row)


def best_of(candidates: Iterable[Candidate], script: ProjectFile | None) -> SourceLine | None:
    """Returns the best line, or None if several are equally good. `script` is the file that was run."""

    def rank(each: Candidate) -> tuple[int, ...]:
        is_script = each.file is script
        return is_script or not _SECONDARY.search(each.file.relative.as_posix()), *each.rank, is_script

    ranked = [(rank(each), each.file, each.row) for each in candidates]
    top = max((each[0] for each in ranked), default=())
    best = {
        SourceLine(relative_path(file.path).as_posix(), row + 1) for rank, file, row in ranked if rank == top
    }
    return best.pop() if len(best) == 1 else None
