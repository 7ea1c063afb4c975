"""Whether a redacted copy is judged as its original is."""

from __future__ import annotations

from collections.abc import Hashable

from ctxview.analysis import Analysis


def unlike(original: Analysis, copy: Analysis) -> list[int]:
    """The indexes of the calls at which it is not."""
    held = range(len(copy.calls))
    return [
        n for n in range(len(original.calls)) if n not in held or _verdict(original, n) != _verdict(copy, n)
    ]


def _verdict(analysis: Analysis, index: int) -> Hashable:
    turn, link = analysis.replay.turn(index), analysis.link(index)
    divergence = link and link.comparison.divergence
    return (
        analysis.threads.parents[index],
        turn.tokens,
        turn.miss and (turn.miss.cause, turn.miss.path, turn.miss.offset),
        divergence and (divergence.edit.path, divergence.edit.offset),
    )
