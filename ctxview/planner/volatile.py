"""The fix for text that changes inside a cached prefix: take it out, and say it at the end instead.

What stays is what all the versions of a block have in common. The rest goes into a block after the last user
message's own, whenever it has changed, and remains there in the history.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctxview.model.blocks import TOOL, Block, text_block
from ctxview.model.request import Group, Request, groups_of
from ctxview.model.words import excerpt
from ctxview.planner.drift import Drift, drifts_in
from ctxview.planner.editing import Editor
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.parting import Parted, part
from ctxview.planner.traffic import Draft, Outcome, Traffic

_REVOKED = "The last update no longer applies."
_EXAMPLE = 200


class _Update(NamedTuple):
    """A block that was added to a message, which later requests resend."""

    position: int  # Among the groups.
    beside: tuple[Block, ...]  # What that message held.
    block: Block


def move_volatile(traffic: Traffic, before: Outcome) -> Draft | None:
    requests, changes = {}, dict[object, Change]()
    for program in traffic.programs:
        drifts = [drift for drift in drifts_in(before.analysis, program) if _can_move(drift)]
        parted: dict[Block, Parted] = {}
        for first, versions in _families(drifts):
            parts = part(traffic.editor.interner, versions, is_optional=not (first.old and first.new))
            parted |= parts
            moved = parts[first.slot.block].moves or max((each.moves for each in parts.values()), key=len)
            if moved:
                changes.setdefault((program[0], first.slot.path()), _change(first, moved))
        updates: dict[int | None, list[_Update]] = {}
        for index in program if parted else ():
            inherited = updates.get(before.analysis.threads.parents[index], [])
            request = before.draft.calls[index].request
            requests[index], updates[index] = _rewrite(traffic.editor, request, parted, inherited)
    return traffic.rewritten(before.draft, requests, changes.values())


def _change(drift: Drift, moved: str) -> Change:
    words = "Take out what changes here. Send it after the last breakpoint, and keep it in the history:"
    shown = moved if len(moved) <= _EXAMPLE else excerpt(moved, _EXAMPLE)
    return Change(Fix.MOVE_VOLATILE, drift.call, drift.slot.path(), words, text_block(shown))


def _can_move(drift: Drift) -> bool:
    slots = [slot for slot in (drift.old, drift.new) if slot]
    kinds = {slot.block.kind if slot.role != "assistant" else "reply" for slot in slots}
    return kinds in ({"text"}, {TOOL}) and not drift.is_spelling


def _families(drifts: list[Drift]) -> Iterator[tuple[Drift, list[Block]]]:
    """The versions of one block, and the first time that it changed."""
    family_of: dict[Block, int] = {}
    members: dict[int, list[Block]] = {}
    for number, drift in enumerate(drifts):
        blocks = [slot.block for slot in (drift.old, drift.new) if slot]
        family = min(family_of.get(block, number) for block in blocks)
        for block in blocks:
            if family_of.get(block) != family:
                joining = members.pop(family_of[block]) if block in family_of else [block]
                members.setdefault(family, []).extend(joining)
                family_of.update(dict.fromkeys(joining, family))
    optional = {family_of[drift.slot.block]: drift for drift in drifts if not (drift.old and drift.new)}
    for family, versions in sorted(members.items()):
        yield optional.get(family, drifts[family]), versions


def _rewrite(
    editor: Editor, request: Request, parted: dict[Block, Parted], inherited: list[_Update]
) -> tuple[Request, list[_Update]]:
    groups, moved = groups_of(request), list[str]()
    last = max((n for n, group in enumerate(groups) if group.role == "user"), default=None)
    if last is None:
        return request, []
    for n, group in enumerate(groups):
        if own := _parted_in(group, parted, may_empty=n < 2 or n == last):
            groups[n] = editor.swapped(group, {block: each.stays for block, each in own.items()})
            moved += [each.moves for each in own.values() if each.moves]
    updates = [
        each for each in inherited if each.position < last and groups[each.position].blocks == each.beside
    ]
    if moved or updates:
        block = editor.interner.block("text", text_block("\n".join(moved) or _REVOKED))
        if not (updates and updates[-1].block is block and groups[last].blocks):
            updates.append(_Update(last, groups[last].blocks, block))
    for each in updates:
        groups[each.position] = editor.appended(groups[each.position], each.block)
    return editor.rebuilt(request, groups), updates


def _parted_in(group: Group, parted: dict[Block, Parted], may_empty: bool) -> dict[Block, Parted]:
    if group.role == "assistant" or parted.keys().isdisjoint(group.blocks):
        return {}
    own = {block: parted[block] for block in group.blocks if block in parted}
    return own if may_empty or any(block not in own or own[block].stays for block in group.blocks) else {}
