"""Compares two texts or sequences within a time budget, and finds the hunks in which they differ."""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

_MAX_CELLS = 200_000_000  # A full comparison of this many pairs takes about 0.1 s.
_MAX_EDITS = 1000  # Longer sequences are matched only if they differ by at most this many edits.
_SAMPLE = 20_000  # `are_similar` reads this many characters from each end of a text.
_MIN_SHARED = 40  # Two texts can share fewer characters, such as "You are a ", by chance.
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# "。" needs no space after it. The pattern starts with a character class, because that makes the search fast.
_SENTENCE_END = re.compile(r"[.!?。](?:(?<=。)|(?<!。) )(?=\S)")
_WORD = re.compile(r"\w+|\W")
_WORD_GAP, _LAST_WORD_GAP = re.compile(r"[a-z] [a-z]"), re.compile(r"(?s).*[a-z] [a-z]")
_GAP_SEARCH = 1000  # Characters.
_MERGE_DISTANCE = 3  # Changes this many characters apart or less are merged, as in a time or a UUID.
_MAX_CHANGED_SHARE = 0.6  # If more than this share changed, the words that match do so by chance.


class Hunk(NamedTuple):
    """A range in which the two sides differ. The range may be empty on one side."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@cache
def _distances() -> Any:
    """Imports RapidFuzz on first use, because most runs find no divergence."""
    from rapidfuzz import distance

    return distance


def unmatched_runs(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Hunk]:
    """Yields the ranges that differ. If comparing would take too long, everything is one hunk."""
    matches: list[tuple[int, int, int]] = []
    if len(old) * len(new) <= _MAX_CELLS:
        matches = [
            (run.a, run.b, run.size) for run in _distances().LCSseq.opcodes(old, new).as_matching_blocks()
        ]
    elif (edits := _distances().Levenshtein.distance(old, new, score_cutoff=_MAX_EDITS)) <= _MAX_EDITS:
        found = _distances().Levenshtein.opcodes(old, new, score_hint=edits)
        matches = [(run.a, run.b, run.size) for run in found.as_matching_blocks()]
    old_start = new_start = 0
    for old_end, new_end, size in [*matches, (len(old), len(new), 0)]:
        if (old_start, new_start) != (old_end, new_end):
            yield Hunk(old_start, old_end, new_start, new_end)
        old_start, new_start = old_end + size, new_end + size


def sentences_in(text: str) -> list[str]:
    """Splits text into sentences. After a line with several sentences, the newline is a separate item."""
    sentences: list[str] = []
    for line in text.splitlines(keepends=True):
        ends = [found.end() for found in _SENTENCE_END.finditer(line)]
        *first, last = (
            [line[start:end] for start, end in pairwise([0, *ends, len(line)])] if ends else (line,)
        )
        sentences += [*first, last[:-1], "\n"] if first and last.endswith("\n") else [*first, last]
    return sentences


def common_start(old: str | bytes, new: str | bytes) -> int:
    """Returns the length of the common start, which is also the index of the first difference."""
    length: int = _distances().Prefix.similarity(old, new)
    return length


def common_ending(old: str | bytes, new: str | bytes) -> int:
    length: int = _distances().Postfix.similarity(old, new)
    return length


def differing_lines(old: str, new: str) -> tuple[str, str]:
    """Returns both texts without the whole lines that they share at the start and at the end."""
    start = old.rfind("\n", 0, common_start(old, new)) + 1
    old, new = old[start:], new[start:]
    end = old.find("\n", len(old) - common_ending(old, new))
    return (old, new) if end < 0 else (old[:end], new[: len(new) - len(old) + end])


def differing_words(old: str, new: str) -> tuple[str, str]:
    """Returns both texts without most of their common start and end. They are cut between two words."""
    start = common_start(old, new)
    end = len(old) - min(common_ending(old, new), len(old) - start, len(new) - start)
    before = _LAST_WORD_GAP.match(old, max(start - _GAP_SEARCH, 0), start)
    after = _WORD_GAP.search(old, end)
    start, kept = before.end() - 1 if before else 0, len(old) - after.start() - 1 if after else 0
    return old[start : len(old) - kept], new[start : len(new) - kept]


def shared_length(old: str, new: str) -> int:
    """Returns the length of the common start, the common end, and the whole lines between them in both."""
    start = common_start(old, new)
    end = common_ending(old[start:], new[start:])
    lines = set(old[start : len(old) - end].split("\n"))
    return start + end + sum(len(line) for line in new[start : len(new) - end].split("\n") if line in lines)


def are_similar(old: str, new: str) -> bool:
    """Returns whether one text looks like an edit of the other.

    They must share over half their words, or their common start and end must be over half the shorter text.
    """
    if old == new:
        return True
    old, new = (
        unicodedata.normalize("NFC", text if len(text) < 2 * _SAMPLE else text[:_SAMPLE] + text[-_SAMPLE:])
        for text in (old, new)
    )
    ends = common_start(old, new) + common_ending(old, new)
    shorter, longer = sorted((len(old), len(new)))
    if 2 * ends > (shorter if ends >= min(_MIN_SHARED, shorter) else longer):
        return True
    same_words: float = _distances().LCSseq.normalized_similarity(old.split(), new.split())
    return same_words > 0.5


def hunks(before: str, after: str) -> Iterator[Hunk]:
    """Yields the ranges in which the texts differ. Each starts exactly at a character that differs."""
    whole = _whole_lines(after, _trimmed(before, after, Hunk(0, len(before), 0, len(after))))
    found = (
        hunk
        for stretch in _within(before, after, whole, _LINE)
        for lines in _line_by_line(before, after, stretch)
        for hunk in _words(before, after, lines)
    )
    end = Hunk(len(before), len(before), len(after), len(after))
    current: Hunk | None = None
    for following in chain(found, [end]):
        current = current and _shifted(before, after, current, following)
        if current and following is not end and following.new_start - current.new_end <= _MERGE_DISTANCE:
            current = current._replace(old_end=following.old_end, new_end=following.new_end)
            continue
        if current and (current.old_start, current.new_start) != (current.old_end, current.new_end):
            yield current
        current = following


def _texts(before: str, after: str, hunk: Hunk) -> tuple[str, str]:
    return before[hunk.old_start : hunk.old_end], after[hunk.new_start : hunk.new_end]


def _trimmed(before: str, after: str, hunk: Hunk) -> Hunk:
    old, new = _texts(before, after, hunk)
    start = common_start(old, new)
    end = common_ending(old[start:], new[start:])
    return Hunk(hunk.old_start + start, hunk.old_end - end, hunk.new_start + start, hunk.new_end - end)


def _whole_lines(after: str, hunk: Hunk) -> Hunk:
    """Widens a hunk to whole lines, because part of a line could match another line by chance."""
    lead = hunk.new_start - after.rfind("\n", 0, hunk.new_start) - 1
    tail = (after.find("\n", hunk.new_end) + 1 or len(after)) - hunk.new_end
    return Hunk(hunk.old_start - lead, hunk.old_end + tail, hunk.new_start - lead, hunk.new_end + tail)


def _split(text: str, start: int, end: int, unit: re.Pattern[str]) -> tuple[list[str], list[int]]:
    units = unit.findall(text, start, end)
    return units, list(accumulate(map(len, units), initial=start))


def _within(before: str, after: str, hunk: Hunk, unit: re.Pattern[str]) -> Iterator[Hunk]:
    old, old_at = _split(before, hunk.old_start, hunk.old_end, unit)
    new, new_at = _split(after, hunk.new_start, hunk.new_end, unit)
    for old_start, old_end, new_start, new_end in unmatched_runs(old, new):
        yield Hunk(old_at[old_start], old_at[old_end], new_at[new_start], new_at[new_end])


def _line_by_line(before: str, after: str, hunk: Hunk) -> Iterator[Hunk]:
    """Splits a hunk into pairs of lines if the line counts are equal, as when line endings changed."""
    _, old_at = _split(before, hunk.old_start, hunk.old_end, _LINE)
    _, new_at = _split(after, hunk.new_start, hunk.new_end, _LINE)
    if len(old_at) == len(new_at):
        yield from (Hunk(*old, *new) for old, new in zip(pairwise(old_at), pairwise(new_at), strict=True))
    else:
        yield hunk


def _words(before: str, after: str, lines: Hunk) -> list[Hunk]:
    hunk = _trimmed(before, after, lines)
    if hunk.old_start == hunk.old_end or hunk.new_start == hunk.new_end:
        return [hunk] if any(_texts(before, after, hunk)) else []
    found = list(_within(before, after, hunk, _WORD))
    changed = sum(each.old_end - each.old_start + each.new_end - each.new_start for each in found)
    return [hunk] if changed > _MAX_CHANGED_SHARE * sum(map(len, _texts(before, after, lines))) else found


def _shifted(before: str, after: str, hunk: Hunk, following: Hunk) -> Hunk:
    """Moves the start of a hunk past the text that both sides start with."""
    same = common_start(
        before[hunk.old_start : following.old_start], after[hunk.new_start : following.new_start]
    )
    over = max(same - min(hunk.old_end - hunk.old_start, hunk.new_end - hunk.new_start), 0)
    return Hunk(hunk.old_start + same, hunk.old_end + over, hunk.new_start + same, hunk.new_end + over)
