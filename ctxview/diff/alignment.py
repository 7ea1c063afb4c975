"""Pairs each block of one request with its counterpart in the other, wherever that stands."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from ctxview.cache.matching import Gap, alike, gaps
from ctxview.model.blocks import TOOL
from ctxview.model.content import text_of
from ctxview.model.prompt import TIERS, Prompt, Slot

# A moved block is listed twice: where it `left`, and where it now is.
State = Literal["same", "edited", "moved", "left", "added", "removed"]
_LOOKAHEAD = 4  # Blocks tried as the edited form of one that is gone.
_MOST_TRIES = 2000  # In all. Past it, an edited block shows as removed and added.


class Placed(NamedTuple):
    position: int
    slot: Slot


class Pair(NamedTuple):
    state: State
    old: Placed | None
    new: Placed | None

    @property
    def slot(self) -> Slot:
        """The later request's, if it has one."""
        placed = self.new or self.old
        assert placed
        return placed.slot

    @property
    def is_rewritten(self) -> bool:
        return self.old is not None and self.new is not None and not self.old.slot.renders_as(self.new.slot)


def align(before: Prompt, after: Prompt) -> list[Pair]:
    """In the cache's order."""
    pairs: list[Pair] = []
    tries = iter(range(_MOST_TRIES))
    for tier in TIERS:
        old, new = (
            [Placed(position, slot) for position, slot in enumerate(prompt.slots) if slot.tier == tier]
            for prompt in (before, after)
        )
        pairs += _in_tier(old, new, tries)
    return pairs


def _identity(slot: Slot) -> Hashable:
    """What stays the same when a block is edited, where there is such a thing."""
    block = slot.block
    return slot.role, block.kind, block.name if block.kind == TOOL else block.call_id or block.key


def _paired(old: Placed, new: Placed) -> Pair:
    return Pair("same" if old.slot.renders_as(new.slot) else "edited", old, new)


def _in_tier(old: list[Placed], new: list[Placed], tries: Iterator[int]) -> Iterator[Pair]:
    shared = 0
    while shared < min(len(old), len(new)) and old[shared].slot.renders_as(new[shared].slot):
        yield Pair("same", old[shared], new[shared])
        shared += 1
    old, new = old[shared:], new[shared:]
    if not old or not new:
        yield from _unmatched(old, new, tries)
        return
    old_ids, new_ids = ([_identity(each.slot) for each in side] for side in (old, new))
    # The extra item keeps a last block from being matched with its repeat at the end of a longer history.
    found = list(gaps(old_ids, [*new_ids, None]))
    found[-1] = found[-1]._replace(new_end=len(new))
    if len(found) > 1 and _matched_across_new_turns(found[-2], old, new):
        found[-2:] = [found[-2]._replace(old_end=len(old), new_end=len(new))]
    # What a new turn happens to repeat has not moved there.
    last = found[-1]
    replies = (index for index in range(last.new_start, len(new)) if new[index].slot.role == "assistant")
    has_grown = new[-1].slot.steps[:2] > old[-1].slot.steps[:2]
    new_turns = next(replies, len(new)) if has_grown else len(new)
    moves = _moves([*found[:-1], last._replace(new_end=new_turns)], old_ids, new_ids)
    sources = {to: source for source, to in moves.items()}
    old_at = new_at = 0
    for gap in found:
        for one, other in zip(old[old_at : gap.old_start], new[new_at : gap.new_start], strict=True):
            yield _paired(one, other)
        gone, come = range(gap.old_start, gap.old_end), range(gap.new_start, gap.new_end)
        rest = _unmatched(
            [old[i] for i in gone if i not in moves], [new[i] for i in come if i not in sources], tries
        )
        yield from (Pair("left", old[i], new[moves[i]]) for i in gone if i in moves)
        yield from (Pair("moved", old[sources[i]], new[i]) for i in come if i in sources)
        yield from rest
        old_at, new_at = gap.old_end, gap.new_end


def _matched_across_new_turns(gap: Gap, old: list[Placed], new: list[Placed]) -> bool:
    """A reminder or a prefill closes every request, so its repeat at the end is not the same block."""
    closing = [each.slot for each in old[gap.old_end :]]
    in_one_turn = len({slot.role for slot in closing}) == 1 and not any(
        slot.block.call_id for slot in closing
    )
    return in_one_turn and any(each.slot.role == "assistant" for each in new[gap.new_start : gap.new_end])


def _moves(found: list[Gap], old_ids: list[Hashable], new_ids: list[Hashable]) -> dict[int, int]:
    arrivals: dict[Hashable, deque[int]] = defaultdict(deque)
    for gap in found:
        for index in range(gap.new_start, gap.new_end):
            arrivals[new_ids[index]].append(index)
    gone = (index for gap in found for index in range(gap.old_start, gap.old_end))
    return {index: arrivals[old_ids[index]].popleft() for index in gone if arrivals[old_ids[index]]}


def _unmatched(old: list[Placed], new: list[Placed], tries: Iterator[int]) -> Iterator[Pair]:
    taken = 0
    for one in old:
        ahead = zip(new[taken : taken + _LOOKAHEAD], tries, strict=False)
        match = _edit_among(one.slot, (other.slot for other, _ in ahead), taken)
        if match is None:
            yield Pair("removed", one, None)
        else:
            yield from (Pair("added", None, other) for other in new[taken:match])
            yield _paired(one, new[match])
            taken = match + 1
    yield from (Pair("added", None, other) for other in new[taken:])


def _edit_among(old: Slot, ahead: Iterable[Slot], start: int) -> int | None:
    """The search ends with the turn: a block is not edited into a later one."""
    same_turn = takewhile(lambda slot: slot.role == old.role, ahead)
    return next((index for index, slot in enumerate(same_turn, start) if _is_edit(old, slot)), None)


def _is_edit(old: Slot, new: Slot) -> bool:
    if old.block.kind != new.block.kind:
        return False
    if old.block.kind == TOOL:  # Under another name it is another tool, unless that is all that changed.
        return old.block.data | {"name": ""} == new.block.data | {"name": ""}
    return alike(text_of(old.block), text_of(new.block))
