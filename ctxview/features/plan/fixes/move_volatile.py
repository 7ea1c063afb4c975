"""The fix for text that changes inside a cached prefix: take it out, and send it at the end instead.

The text that all versions of a block have in common stays. Whenever the rest changes, it is sent as a new
block at the end of the last user message, and that block then remains in the history.

What an end user typed is never moved or quoted. If it is next to a long stable text, the step says to put
that text first.
"""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from sys import intern
from typing import Any, NamedTuple

from ctxview.domain.blocks import TOOL, Block, text_block
from ctxview.domain.request import Group, Request, groups_of
from ctxview.features.plan.editor import RequestEditor
from ctxview.features.plan.fixes.changed_text import ChangedBlock, changed_blocks
from ctxview.features.plan.fixes.typed_text import may_be_typed, quotes_user
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.ingest.interning import Interner
from ctxview.util.format import excerpt
from ctxview.util.json import Json
from ctxview.util.text_diff import sentences_in, unmatched_runs

_LABEL = re.compile(r"\s*(?:<[^</>]{1,60}>|#.{1,60}|.{1,60}:)\s*")
_CLOSING_TAG = re.compile(r"\s*</[^<>]{1,60}>\s*")
_STABLE_FIRST = (
    "Put the long text that stays the same first, in its own block, with a breakpoint on it. Send the text "
    "that differs between requests after it, unchanged."
)
_Keys = tuple[str, ...]
_REVOKED = "The last update no longer applies."
_MAX_EXAMPLE_LENGTH = 200


class SplitBlock(NamedTuple):
    stays: Block | None
    moves: str


def split_versions(interner: Interner, versions: list[Block], is_optional: bool) -> dict[Block, SplitBlock]:
    """Splits each version of a block. If some requests lack the block (`is_optional`), nothing stays."""
    data = {block: block.data for block in versions}
    holders: list[dict[_Keys, Json]] = [
        dict(_holders(data[block], ())) if block.kind == TOOL else {(): data[block]} for block in versions
    ]
    name, moves = "description" if versions[0].kind == TOOL else "text", [list[str]() for _ in versions]
    for keys in holders[0]:
        texts = [each.get(keys, {}).get(name) for each in holders]
        if None in texts or (len(set(texts)) == 1 and not is_optional):
            continue
        # Most sentences are in every version, so each is stored only once.
        sentences = [list(map(intern, sentences_in(str(text)))) for text in texts]
        stable = [] if is_optional else reduce(_in_common, sentences)
        for holder, units, moved in zip(holders, sentences, moves, strict=True):
            holder[keys][name] = "".join(stable)
            moved += _volatile_parts(stable, units)
    splits = {}
    for block, moved in zip(versions, moves, strict=True):
        has_content = block.kind == TOOL or data[block]["text"].strip()
        about = f"About the tool {block.name}: " if block.kind == TOOL and moved else ""
        stays = interner.block(block.kind, data[block]) if has_content else None
        splits[block] = SplitBlock(stays, about + "\n".join(moved))
    return splits


def _holders(value: Any, keys: _Keys) -> Iterator[tuple[_Keys, Json]]:
    """Yields each object in a tool definition that has a description, with the keys that lead to it."""
    if isinstance(value, dict):
        if isinstance(value.get("description"), str):
            yield keys, value
        for key, inner in value.items():
            yield from _holders(inner, (*keys, key))


def _in_common(ours: list[str], theirs: list[str]) -> list[str]:
    missing = {n for gap in unmatched_runs(ours, theirs) for n in range(gap.old_start, gap.old_end)}
    return [unit for n, unit in enumerate(ours) if n not in missing]


def _volatile_parts(stable: list[str], units: list[str]) -> Iterator[str]:
    """Yields each run of changing text with the tag or heading above it, which gives it its meaning."""
    for _, _, start, end in unmatched_runs(stable, units):
        if "".join(units[start:end]).strip():
            if start and _LABEL.fullmatch(units[start - 1]):
                start -= 1
                end += end < len(units) and bool(_CLOSING_TAG.fullmatch(units[end]))
            yield "".join(units[start:end]).strip()


class _Update(NamedTuple):
    """A block that was added to a message, which later requests resend."""

    position: int  # The message's index in `groups_of`.
    beside: tuple[Block, ...]  # The blocks that the message had before.
    block: Block


def move_volatile(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes = {}, dict[object, PlanStep]()
    for program in scenario.programs:
        movable = [changed for changed in changed_blocks(before, program) if _can_move(changed)]
        splits: dict[Block, SplitBlock] = {}
        for first, versions in _families(movable):
            if first.slot.tier != "messages" and _is_deploy(before, program, versions):
                continue
            is_optional = not (first.old and first.new)
            parts = split_versions(scenario.editor.interner, versions, is_optional)
            splits |= parts
            moved = parts[first.slot.block].moves or max((each.moves for each in parts.values()), key=len)
            if moved and (
                may_be_typed(first) or quotes_user(before.variant.calls[first.call].request, moved)
            ):
                step = PlanStep(Fix.MOVE_VOLATILE, first.call, first.slot.location(), _STABLE_FIRST)
                changes.setdefault((program[0], first.slot.location()), step)
            elif moved:
                changes.setdefault((program[0], first.slot.location()), _change(first, moved))
        updates: dict[int | None, list[_Update]] = {}
        for index in program if splits else ():
            inherited = updates.get(before.analysis.threads.parents[index], [])
            request = before.variant.calls[index].request
            requests[index], updates[index] = _rewrite(scenario.editor, request, splits, inherited)
    return scenario.rewritten(before.variant, requests, changes.values())


def _is_deploy(before: PricedVariant, program: list[int], versions: list[Block]) -> bool:
    """Returns whether a block changed once, for all conversations. Moving it would not help in future."""
    calls = before.variant.calls

    def has_first(index: int) -> bool:
        return versions[0] in (*calls[index].request.tools.blocks, *calls[index].request.system.blocks)

    if len(versions) != 2 or has_first(program[0]) == has_first(program[-1]):
        return False
    starts = [
        sum(not calls[index].request.has_reply for index in run) for _, run in groupby(program, has_first)
    ]
    return len(starts) == 2 and min(starts) > 1


def _change(changed: ChangedBlock, moved: str) -> PlanStep:
    words = "Take this text out of the block. Send it after the last breakpoint, and keep it in the history:"
    shown = moved if len(moved) <= _MAX_EXAMPLE_LENGTH else excerpt(moved, _MAX_EXAMPLE_LENGTH)
    return PlanStep(Fix.MOVE_VOLATILE, changed.call, changed.slot.location(), words, text_block(shown))


def _can_move(changed: ChangedBlock) -> bool:
    slots = [slot for slot in (changed.old, changed.new) if slot]
    kinds = {slot.block.kind if slot.role != "assistant" else "reply" for slot in slots}
    if kinds not in ({"text"}, {TOOL}) or changed.is_formatting_only:
        return False
    return changed.is_in_template or not may_be_typed(changed)


def _families(changes: list[ChangedBlock]) -> Iterator[tuple[ChangedBlock, list[Block]]]:
    """Groups the versions of each block. Yields the block's first change and all its versions."""
    family_of: dict[Block, int] = {}
    members: dict[int, list[Block]] = {}
    for number, changed in enumerate(changes):
        blocks = [slot.block for slot in (changed.old, changed.new) if slot]
        family = min(family_of.get(block, number) for block in blocks)
        for block in blocks:
            if family_of.get(block) != family:
                joining = members.pop(family_of[block]) if block in family_of else [block]
                members.setdefault(family, []).extend(joining)
                family_of.update(dict.fromkeys(joining, family))
    optional = {family_of[each.slot.block]: each for each in changes if not (each.old and each.new)}
    for family, versions in sorted(members.items()):
        yield optional.get(family, changes[family]), versions


def _rewrite(
    editor: RequestEditor, request: Request, splits: dict[Block, SplitBlock], inherited: list[_Update]
) -> tuple[Request, list[_Update]]:
    groups, moved = groups_of(request), list[str]()
    last = max((n for n, group in enumerate(groups) if group.role == "user"), default=None)
    if last is None:
        return request, []
    for n, group in enumerate(groups):
        if found := _splits_in(group, splits, may_empty=n < 2 or n == last):
            groups[n] = editor.swapped(group, {block: each.stays for block, each in found.items()})
            moved += [each.moves for each in found.values() if each.moves]
    earlier = (each for each in inherited if each.position < last)
    updates = [each for each in earlier if groups[each.position].blocks == each.beside]
    if moved or updates:
        block = editor.interner.block("text", text_block("\n".join(moved) or _REVOKED))
        if not (updates and updates[-1].block is block and groups[last].blocks):
            updates.append(_Update(last, groups[last].blocks, block))
    for each in updates:
        groups[each.position] = editor.appended(groups[each.position], each.block)
    return editor.rebuilt(request, groups), updates


def _splits_in(group: Group, splits: dict[Block, SplitBlock], may_empty: bool) -> dict[Block, SplitBlock]:
    if group.role == "assistant" or splits.keys().isdisjoint(group.blocks):
        return {}
    found = {block: splits[block] for block in group.blocks if block in splits}
    return (
        found if may_empty or any(block not in found or found[block].stays for block in group.blocks) else {}
    )
