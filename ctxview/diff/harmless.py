"""Differences between two requests that the cache does not look at."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from ctxview.cache.parameters import KEYED
from ctxview.diff.case import Case
from ctxview.model.calls import Call
from ctxview.model.prompt import Dropped, Prompt, Slot
from ctxview.model.values import compact, path_of
from ctxview.model.words import excerpt

_DOCUMENTED = ("max_tokens",)
# These are on no list of what invalidates the cache, but are nowhere said to be safe.
_ASSUMED = (
    *("metadata", "stream", "stop_sequences", "service_tier", "diagnostics", "thread"),
    *("temperature", "top_p", "top_k"),
)
_KNOWN = frozenset({*_DOCUMENTED, *_ASSUMED, *KEYED, "cache_control", "anthropic_version"})


class Harmless(NamedTuple):
    path: str | None  # None for the file as a whole.
    what: str
    assumed: bool = False  # Anthropic does not document it.


def harmless_differences(case: Case, earlier: Call, later: Call) -> list[Harmless]:
    return [
        *_in_markers(case),
        *_in_blocks(case),
        *_in_what_is_left_out(case.before, case.after),
        *_in_parameters(case),
        *_in_spelling(earlier, later),
    ]


def undocumented_changes(earlier: Call, later: Call) -> list[str]:
    """What differs, and may or may not bear on the cache."""
    old, new = earlier.request.params, later.request.params
    names = [name for name in old | new if name not in _KNOWN and old.get(name) != new.get(name)]
    was, now = ({beta.strip() for beta in call.betas.split(",")} for call in (earlier, later))
    return [*names, "the anthropic-beta header"] if earlier.betas and later.betas and was != now else names


def _in_markers(case: Case) -> Iterator[Harmless]:
    # By the block that each is on: a string and its one text block have two paths, but are one place.
    now_at = {pair.old.position + 1: pair.new.position + 1 for pair in case.pairs if pair.old and pair.new}
    new = {mark.covers: mark for mark in case.after.breakpoints}
    at_path = {mark.path: covers for covers, mark in new.items()}
    old = {
        now_at.get(mark.covers) or at_path.get(mark.path, -mark.covers): mark
        for mark in case.before.breakpoints
    }
    gone = [mark for block, mark in old.items() if block not in new]
    come = [mark for block, mark in new.items() if block not in old]
    # From the end, since it is the last marker that follows a conversation.
    for was, now in reversed(list(zip_longest(gone[::-1], come[::-1]))):
        if now:
            yield Harmless(now.path, f"cache_control {f'moved here from {was.path}' if was else 'was added'}")
        else:
            yield Harmless(was.path, "cache_control was removed")
    for block, mark in new.items():
        if block in old and old[block].ttl != mark.ttl:
            yield Harmless(mark.path, f"the TTL went from {old[block].ttl} to {mark.ttl}", assumed=True)


def _in_blocks(case: Case) -> Iterator[Harmless]:
    found: dict[tuple[str, bool], list[str]] = {}
    previous: tuple[Slot, Slot] | None = None
    for state, old_place, new_place in case.pairs:
        if state != "same" or old_place is None or new_place is None:
            previous = None
            continue
        old, new = old_place.slot, new_place.slot
        if old.shorthand != new.shorthand:
            found.setdefault(("a string against one text block", new.tier != "messages"), []).append(
                new.path()
            )
        elif old.block.json != new.block.json:
            found.setdefault(("the same block, with its fields spelled otherwise", True), []).append(
                new.path()
            )
        if previous and new.tier == "messages" and previous[1].role == new.role:
            was_one, is_one = (
                last.steps[:2] == slot.steps[:2] for last, slot in zip(previous, (old, new), strict=True)
            )
            if was_one != is_one:
                found.setdefault(("messages of one role, split or joined", False), []).append(
                    path_of((new.place or new).steps[:2])
                )
        previous = old, new
    for (what, assumed), paths in found.items():
        yield Harmless(paths[0], what + (f", and {len(paths) - 1:,} more" if paths[1:] else ""), assumed)


def _in_what_is_left_out(before: Prompt, after: Prompt) -> Iterator[Harmless]:
    old, new = (
        [slot.block.key for slot, why in prompt.dropped.items() if why is Dropped.BILLING]
        for prompt in (before, after)
    )
    if old != new and not any(slot.block.is_billing for slot in before.tier("system") + after.tier("system")):
        yield Harmless("system[0]", "Claude Code's billing block, which Anthropic's API takes out")
    old, new = (
        [block.key for block in prompt.request.tools.blocks if block.deferred] for prompt in (before, after)
    )
    if old != new and (before.deferred or after.deferred or len(old) != len(new)):
        yield Harmless("tools", "deferred tools, which are not part of the prefix")


def _in_parameters(case: Case) -> Iterator[Harmless]:
    old, new = case.before.request, case.after.request
    counted = {changed.name for changed in case.comparison.parameters}
    if old.model != new.model and "model" not in counted:
        yield Harmless(new.path_to("model"), "two names for one model")
    for name in (*_DOCUMENTED, *_ASSUMED, *KEYED):
        was, now = old.params.get(name), new.params.get(name)
        if was != now and name not in counted:
            values = ["none" if value is None else compact(value) for value in (was, now)]
            what = " to ".join(values) if max(map(len, values)) <= 24 else f"now {excerpt(values[1], 40)}"
            what = "the same setting, spelled otherwise" if name in KEYED else what
            yield Harmless(new.path_to(name), what, assumed=name not in _DOCUMENTED)


def _in_spelling(earlier: Call, later: Call) -> Iterator[Harmless]:
    old, new = earlier.spelling, later.spelling
    if old and new and old.layout != new.layout:
        yield Harmless(None, "the indentation of the JSON", assumed=True)
    if old and new and {old.escaped, new.escaped} == {True, False}:
        yield Harmless(None, "characters written as \\u escapes", assumed=True)
