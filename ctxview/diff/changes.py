"""All the differences between two requests, in the cache's order, and what lies between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from ctxview.cache.difference import Edit, edits_between
from ctxview.cache.matching import Gap
from ctxview.cache.parameters import SWITCHES
from ctxview.diff.alignment import Pair
from ctxview.diff.case import Case
from ctxview.diff.hunks import hunks
from ctxview.diff.kinds import Named
from ctxview.diff.text_kinds import kind_of_edit
from ctxview.model.prompt import TIERS

_CLOSE = 80  # Characters. Changes of one kind, this close and at most a line apart, are one difference.
_MOST_HUNKS = 50


class Spot(NamedTuple):
    """One difference in a text."""

    edit: Edit
    hunks: list[Gap]
    named: Named | None


@dataclass(frozen=True)
class Edited:
    """A parameter, or one field of a block."""

    edit: Edit
    earlier_path: str

    def spots(self) -> Iterator[Spot]:
        spot: Spot | None = None
        for hunk in hunks(self.edit.before, self.edit.after):
            edit = replace(self.edit, start=(hunk.old_start, hunk.new_start)) if spot else self.edit
            named = kind_of_edit(edit)
            if spot and self._belongs_to(spot, hunk, named):
                spot.hunks.append(hunk)
                continue
            if spot:
                yield spot
            spot = Spot(edit, [hunk], named)
        if spot:
            yield spot

    def _belongs_to(self, spot: Spot, hunk: Gap, named: Named | None) -> bool:
        between = self.edit.after[spot.hunks[-1].new_end : hunk.new_start]
        same_kind = named is None or (spot.named is not None and named.kind is spot.named.kind)
        close = not self.edit.in_string or (len(between) <= _CLOSE and between.count("\n") <= 1)
        return same_kind and close and len(spot.hunks) < _MOST_HUNKS


@dataclass(frozen=True)
class Run:
    """Blocks in a row. `new` ones only extend the earlier request; an `echo` is the far end of a move."""

    how: Literal["same", "new", "changed", "echo"]
    pairs: list[Pair]


def outline(case: Case) -> Iterator[Edited | Run]:
    parameters = case.comparison.parameters
    pairs = case.pairs
    end = len(pairs)
    while end and pairs[end - 1].state == "added" and pairs[end - 1].slot.tier == "messages":
        end -= 1
    if end and pairs[end - 1].state in ("removed", "left") and pairs[end - 1].slot.tier == "messages":
        end = len(pairs)  # They stand in for something.
    waiting: list[Pair] = []
    for tier in TIERS:
        changed = [each for each in parameters if each.tier == tier and each.name not in SWITCHES]
        if changed:
            yield from _in_blocks(waiting)
            yield from (Edited(each.edit, each.edit.path) for each in changed)
            waiting = []
        waiting += [pair for pair in pairs[:end] if pair.slot.tier == tier]
    yield from _in_blocks(waiting)
    yield from (Edited(each.edit, each.edit.path) for each in parameters if each.name in SWITCHES)
    if pairs[end:]:
        yield Run("new", pairs[end:])


def _run_of(pair: Pair) -> tuple[str, str]:
    return (pair.state, "") if pair.state in ("same", "edited") else ("changed", pair.slot.tier)


def _in_blocks(pairs: list[Pair]) -> Iterator[Edited | Run]:
    met: set[int] = set()
    for (state, _), grouped in groupby(pairs, _run_of):
        run = list(grouped)
        if state == "same":
            yield Run("same", run)
            continue
        if state != "edited":
            # A move is one difference, at whichever of its two places comes first.
            moves = {pair.old.position for pair in run if pair.old and pair.new}
            again = moves <= met and all(pair.old and pair.new for pair in run)
            met |= moves
            yield Run("echo" if again else "changed", run)
        for pair in run:
            if pair.old and pair.new and pair.state != "left" and pair.is_rewritten:
                old = pair.old.slot
                yield from (Edited(edit, old.path(edit.steps)) for edit in edits_between(old, pair.new.slot))
