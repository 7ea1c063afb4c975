"""Finds the place where the source lists the items that were sent in a different order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ctxview.features.source.candidates import Candidate, builds_no_prompt
from ctxview.util.source_files import ProjectFile

_WORD = re.compile(r"\w+")
# An item is a string, or a name or a line that has only brackets and separators around it.
_ITEM = re.compile(
    r"""(["'`])(?P<text>.*?)\1|(?:^|(?<=[\[{(,]))\s*(?:- )?(?:\w+\.)*(?P<name>\w[\w -]*?)\s*(?=[,\]}):]|$)"""
)
_SET = re.compile(r"(?i:set)\b|\bmap\[|HashMap|\{\s*[^\s:{}][^:{}]*\}")
_MIN_SHARE = 0.8  # Of the words that moved.
_MAX_GAP = 3  # The lines from one item to the next.
_OPENERS = ("[", "{", "(")


def listings_of(files: Sequence[ProjectFile], before: str, after: str) -> Iterator[Candidate]:
    """`before` and `after` are the same items in two orders."""
    old, new = (_WORD.findall(text.lower()) for text in (before, after))
    counts = Counter(new)
    # A word that repeats is part of the sentence around each item.
    moved = {word for was, word in zip(old, new, strict=False) if was != word and counts[word] == 1}
    if len(moved) < 2:
        return
    sent = f" {' '.join(new)} "
    for file in files:
        lowered = file.text.lower()
        if sum(word in lowered for word in moved) < _MIN_SHARE * len(moved):
            continue
        for first, last, words in _runs(file, moved, sent):
            start = first - 1 if first and file.lines[first - 1].rstrip().endswith(_OPENERS) else first
            if len(words) >= _MIN_SHARE * len(moved) and not builds_no_prompt(file.lines[start]):
                is_set = _SET.search(" ".join(file.lines[start : last + 2]))
                yield Candidate(file, start, (bool(is_set),))


def _runs(file: ProjectFile, moved: set[str], sent: str) -> Iterator[tuple[int, int, set[str]]]:
    """Yields the first and last row of each run of lines with items, and the moved words in those items."""
    first, last, words = 0, 0, set[str]()
    for row, line in enumerate(file.lines):
        if not (found := _moved_items(line, moved, sent)):
            continue
        if words and (row - last > _MAX_GAP or found & words or words == moved):
            yield first, last, words
            words = set()
        first, last, words = first if words else row, row, words | found
    if words:
        yield first, last, words


def _moved_items(line: str, moved: set[str], sent: str) -> set[str]:
    if moved.isdisjoint(_WORD.findall(line.lower())) or builds_no_prompt(line):
        return set()
    items = (_WORD.findall((found["text"] or found["name"] or "").lower()) for found in _ITEM.finditer(line))
    return {word for item in items if f" {' '.join(item)} " in sent for word in item} & moved
