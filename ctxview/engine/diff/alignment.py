"""Pairs each block of one request with the matching block of the other, even if it has moved."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Literal, NamedTuple, final

from msgspec import Struct

from ctxview.domain.blocks import TOOL, text_of
from ctxview.domain.prompt import TIERS, Prompt, Slot
from ctxview.util.text_diff import Hunk, are_similar, unmatched_runs

# A moved block is listed twice: where it `left`, and where it now is.
BlockState = Literal["same", "edited", "moved", "left", "added", "removed"]
_LOOKAHEAD = 4  # The number of new blocks that are tried as the edited form of a removed block.
_MAX_TRIES = 2000  # For the whole alignment. After that, an edited block is shown as removed and added.


@final
class PositionedSlot(Struct, frozen=True, gc=False):
    position: int
    slot: Slot


class BlockPair(NamedTuple):
    state: BlockState
    old: PositionedSlot | None
    new: PositionedSlot | None

    @property
    def slot(self) -> Slot:
        """Returns the later request's slot if there is one, and otherwise the earlier request's."""
        placed = self.new or self.old
        assert placed
        return placed.slot

    @property
    def is_rewritten(self) -> bool:
        return self.old is not None and self.new is not None and not self.old.slot.renders_as(self.new.slot)


def align(before: Prompt, after: Prompt) -> list[BlockPair]:
    """Returns the pairs of blocks in the order that the cache sees them."""
    pairs: list[BlockPair] = []
    tries = iter(range(_MAX_TRIES))
    for tier in TIERS:
        old = list(map(PositionedSlot, count(before.start_of(tier)), before.tier(tier)))
        new = list(map(PositionedSlot, count(after.start_of(tier)), after.tier(tier)))
        pairs += _in_tier(old, new, tries)
    return pairs


def _identity(slot: Slot) -> Hashable:
    """Returns a key that survives an edit (a tool name or a call id), or else the key of the content."""
    block = slot.block
    return slot.role, block.kind, block.name if block.kind == TOOL else block.call_id or block.key


def _paired(old: PositionedSlot, new: PositionedSlot) -> BlockPair:
    return BlockPair("same" if old.slot.renders_as(new.slot) else "edited", old, new)


def _in_tier(
    old: list[PositionedSlot], new: list[PositionedSlot], tries: Iterator[int]
) -> Iterator[BlockPair]:
    shared = 0
    for one, other in zip(old, new, strict=False):
        if not one.slot.renders_as(other.slot):
            break
        yield BlockPair("same", one, other)
        shared += 1
    old, new = old[shared:], new[shared:]
    old_ids, new_ids = ([_identity(each.slot) for each in side] for side in (old, new))
    if set(old_ids).isdisjoint(new_ids):  # No block can match, so the slow search is not needed.
        yield from _unmatched(old, new, tries)
        return
    # The extra item keeps a last block from being matched with its repeat at the end of a longer history.
    hunks = list(unmatched_runs(old_ids, [*new_ids, None]))
    hunks[-1] = hunks[-1]._replace(new_end=len(new))
    if len(hunks) > 1 and _matched_across_new_turns(hunks[-2], old, new):
        hunks[-2:] = [hunks[-2]._replace(old_end=len(old), new_end=len(new))]
    # A block that a new turn happens to repeat is not a moved block.
    last = hunks[-1]
    replies = (index for index in range(last.new_start, len(new)) if new[index].slot.role == "assistant")
    has_grown = new[-1].slot.steps[:2] > old[-1].slot.steps[:2]
    new_turns = next(replies, len(new)) if has_grown else len(new)
    moves = _moves([*hunks[:-1], last._replace(new_end=new_turns)], old_ids, new_ids)
    sources = {to: source for source, to in moves.items()}
    old_at = new_at = 0
    for hunk in hunks:
        for one, other in zip(old[old_at : hunk.old_start], new[new_at : hunk.new_start], strict=True):
            yield _paired(one, other)
        removed, added = range(hunk.old_start, hunk.old_end), range(hunk.new_start, hunk.new_end)
        rest = _unmatched(
            [old[i] for i in removed if i not in moves], [new[i] for i in added if i not in sources], tries
        )
        yield from (BlockPair("left", old[i], new[moves[i]]) for i in removed if i in moves)
        yield from (BlockPair("moved", old[sources[i]], new[i]) for i in added if i in sources)
        yield from rest
        old_at, new_at = hunk.old_end, hunk.new_end


def _matched_across_new_turns(hunk: Hunk, old: list[PositionedSlot], new: list[PositionedSlot]) -> bool:
    """Detects a false match: a reminder or prefill ends every request, but is a new block each time."""
    closing = [each.slot for each in old[hunk.old_end :]]
    roles = {slot.role for slot in closing}
    in_one_turn = len(roles) == 1 and not any(slot.block.call_id for slot in closing)
    return in_one_turn and any(each.slot.role == "assistant" for each in new[hunk.new_start : hunk.new_end])


def _moves(hunks: list[Hunk], old_ids: list[Hashable], new_ids: list[Hashable]) -> dict[int, int]:
    arrivals: dict[Hashable, deque[int]] = defaultdict(deque)
    for hunk in hunks:
        for index in range(hunk.new_start, hunk.new_end):
            arrivals[new_ids[index]].append(index)
    removed = (index for hunk in hunks for index in range(hunk.old_start, hunk.old_end))
    return {index: arrivals[old_ids[index]].popleft() for index in removed if arrivals[old_ids[index]]}


def _unmatched(
    old: list[PositionedSlot], new: list[PositionedSlot], tries: Iterator[int]
) -> Iterator[BlockPair]:
    taken = 0
    for one in old:
        match = _edit_among(one.slot, new, taken, tries)
        if match is None:
            yield BlockPair("removed", one, None)
        else:
            yield from (BlockPair("added", None, other) for other in new[taken:match])
            yield _paired(one, new[match])
            taken = match + 1
    yield from (BlockPair("added", None, other) for other in new[taken:])


def _edit_among(old: Slot, new: list[PositionedSlot], start: int, tries: Iterator[int]) -> int | None:
    """Returns the index of the edited form of `old`. An edit stays in its turn, so the search does too."""
    for other in new[start : start + _LOOKAHEAD]:
        if next(tries, None) is None or other.slot.role != old.role:
            break
        if _is_edit(old, other.slot):
            return start
        start += 1
    return None


def _is_edit(old: Slot, new: Slot) -> bool:
    if old.block.kind != new.block.kind:
        return False
    if old.block.kind == TOOL:  # A new name means a different tool, unless only the name changed.
        return old.block.data | {"name": ""} == new.block.data | {"name": ""}
    return are_similar(text_of(old.block), text_of(new.block))
