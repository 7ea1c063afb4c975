"""Matches two sequences of blocks, lines or words, within a budget."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_MOST_CELLS = 200_000_000  # A full comparison of this many pairs takes about 0.1 s.
_MOST_EDITS = 1000  # Longer sequences are matched only if they differ in this little.
_SAMPLE = 20_000  # Characters from each end that `alike` reads.
_TELLING = 40  # Fewer characters in common, such as "You are a ", can be chance.


class Gap(NamedTuple):
    """A stretch that does not match. One side of it may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def gaps(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Gap]:
    """Over the budget, all of it is one gap."""
    from rapidfuzz.distance import LCSseq, Levenshtein  # Most runs meet no divergence, so load it late.

    matches: list[tuple[int, int, int]] = []
    if len(old) * len(new) <= _MOST_CELLS:
        matches = [(run.a, run.b, run.size) for run in LCSseq.opcodes(old, new).as_matching_blocks()]
    elif (edits := Levenshtein.distance(old, new, score_cutoff=_MOST_EDITS)) <= _MOST_EDITS:
        found = Levenshtein.opcodes(old, new, score_hint=edits)
        matches = [(run.a, run.b, run.size) for run in found.as_matching_blocks()]
    old_start = new_start = 0
    for old_end, new_end, size in [*matches, (len(old), len(new), 0)]:
        if (old_start, new_start) != (old_end, new_end):
            yield Gap(old_start, old_end, new_start, new_end)
        old_start, new_start = old_end + size, new_end + size


def common_start(old: str | bytes, new: str | bytes) -> int:
    """Its length, and so the index of the first difference."""
    from rapidfuzz.distance import Prefix

    return Prefix.similarity(old, new)


def common_ending(old: str, new: str) -> int:
    from rapidfuzz.distance import Postfix

    return Postfix.similarity(old, new)


def differing_lines(old: str, new: str) -> tuple[str, str]:
    """Less the whole lines that both start with, and those that both end with."""
    start = old.rfind("\n", 0, common_start(old, new)) + 1
    old, new = old[start:], new[start:]
    end = old.find("\n", len(old) - common_ending(old, new))
    return (old, new) if end < 0 else (old[:end], new[: len(new) - len(old) + end])


def alike(old: str, new: str) -> bool:
    """One is an edit of the other: they share half their words, or the ends of the shorter are half of it."""
    if old == new:
        return True
    from rapidfuzz.distance import LCSseq

    old, new = (
        unicodedata.normalize("NFC", text if len(text) < 2 * _SAMPLE else text[:_SAMPLE] + text[-_SAMPLE:])
        for text in (old, new)
    )
    ends = common_start(old, new) + common_ending(old, new)
    shorter, longer = sorted((len(old), len(new)))
    if 2 * ends > (shorter if ends >= min(_TELLING, shorter) else longer):
        return True
    return LCSseq.normalized_similarity(old.split(), new.split()) > 0.5
