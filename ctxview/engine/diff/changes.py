"""Lists all differences between two requests in cache order, with the unchanged blocks between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from ctxview.claude.api.cache_key import SWITCHES
from ctxview.domain.kinds import NamedChange
from ctxview.domain.location import Location
from ctxview.domain.prompt import TIERS
from ctxview.engine.cache.field_edits import Edit, edits_between
from ctxview.engine.diff.alignment import BlockPair
from ctxview.engine.diff.classify_text import kind_of_edit
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.util.text_diff import Hunk, hunks

_CLOSE = 80  # Characters. Changes of one kind, this close and at most a line apart, are one difference.
_MAX_HUNKS = 50


class TextChange(NamedTuple):
    """One difference in a text."""

    edit: Edit
    hunks: list[Hunk]
    named: NamedChange | None


@dataclass(frozen=True)
class EditedField:
    """A parameter, or one field of a block."""

    edit: Edit
    earlier_field: Location

    def text_changes(self) -> Iterator[TextChange]:
        change: TextChange | None = None
        for hunk in hunks(self.edit.before, self.edit.after):
            edit = replace(self.edit, start=(hunk.old_start, hunk.new_start)) if change else self.edit
            named = kind_of_edit(edit)
            if change and self._belongs_to(change, hunk, named):
                change.hunks.append(hunk)
                continue
            if change:
                yield change
            change = TextChange(edit, [hunk], named)
        if change:
            yield change

    def _belongs_to(self, change: TextChange, hunk: Hunk, named: NamedChange | None) -> bool:
        between = self.edit.after[change.hunks[-1].new_end : hunk.new_start]
        same_kind = named is None or (change.named is not None and named.kind is change.named.kind)
        close = not self.edit.in_string or (len(between) <= _CLOSE and between.count("\n") <= 1)
        return same_kind and close and len(change.hunks) < _MAX_HUNKS


@dataclass(frozen=True)
class BlockRun:
    """Consecutive blocks that are shown together.

    "new" blocks only extend the earlier request. A moved block is listed at both its old and its new
    position, and "echo" marks the second of those two listings.
    """

    how: Literal["same", "new", "changed", "echo"]
    pairs: list[BlockPair]


def list_changes(requests: RequestPair) -> Iterator[EditedField | BlockRun]:
    parameters = requests.comparison.parameters
    pairs = requests.pairs
    end = len(pairs)
    while end and pairs[end - 1].state == "added" and pairs[end - 1].slot.tier == "messages":
        end -= 1
    if end and pairs[end - 1].state in ("removed", "left") and pairs[end - 1].slot.tier == "messages":
        end = len(pairs)  # The added blocks replace earlier ones, so they are a change.
    pending: list[BlockPair] = []
    for tier in TIERS:
        changed = [each for each in parameters if each.tier == tier and each.name not in SWITCHES]
        if changed:
            yield from _block_changes(pending)
            yield from (EditedField(each.edit, each.edit.field) for each in changed)
            pending = []
        pending += [pair for pair in pairs[:end] if pair.slot.tier == tier]
    yield from _block_changes(pending)
    yield from (EditedField(each.edit, each.edit.field) for each in parameters if each.name in SWITCHES)
    if pairs[end:]:
        yield BlockRun("new", pairs[end:])


def _run_key(pair: BlockPair) -> tuple[str, str]:
    return (pair.state, "") if pair.state in ("same", "edited") else ("changed", pair.slot.tier)


def _block_changes(pairs: list[BlockPair]) -> Iterator[EditedField | BlockRun]:
    seen_moves: set[int] = set()
    for (state, _), grouped in groupby(pairs, _run_key):
        run = list(grouped)
        if state == "same":
            yield BlockRun("same", run)
            continue
        if state != "edited":
            # A move is one difference, at whichever of its two places comes first.
            moves = {pair.old.position for pair in run if pair.old and pair.new}
            is_echo = moves <= seen_moves and all(pair.old and pair.new for pair in run)
            seen_moves |= moves
            yield BlockRun("echo" if is_echo else "changed", run)
        for pair in run:
            if pair.old and pair.new and pair.state != "left" and pair.is_rewritten:
                old = pair.old.slot
                yield from (
                    EditedField(edit, old.location(edit.steps)) for edit in edits_between(old, pair.new.slot)
                )
