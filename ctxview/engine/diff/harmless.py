"""Lists the differences between two requests that do not affect the cache."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from ctxview.claude.api.cache_key import ASSUMED_HARMLESS, DOCUMENTED_HARMLESS, KEYED_PARAMS
from ctxview.domain.calls import Call
from ctxview.domain.location import Location
from ctxview.domain.prompt import Dropped, Prompt, Slot
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.util.format import excerpt
from ctxview.util.json import compact


class HarmlessDifference(NamedTuple):
    location: Location | None  # None for the file as a whole.
    what: str
    assumed: bool = False  # True if Anthropic does not document that the difference is harmless.


def harmless_differences(requests: RequestPair, earlier: Call, later: Call) -> list[HarmlessDifference]:
    has_known_markers = not (earlier.has_unknown_breakpoints or later.has_unknown_breakpoints)
    return [
        *(_in_markers(requests) if has_known_markers else ()),
        *_in_blocks(requests),
        *_in_excluded_blocks(requests.before, requests.after),
        *_in_parameters(requests),
        *_in_json_style(earlier, later),
    ]


def _in_markers(requests: RequestPair) -> Iterator[HarmlessDifference]:
    # Markers are matched by block, because a string and its single text block have different paths.
    new_end = {
        pair.old.position + 1: pair.new.position + 1 for pair in requests.pairs if pair.old and pair.new
    }
    new = {each.covers: each for each in requests.after.breakpoints}
    at_path = {each.location: covers for covers, each in new.items()}
    old = {
        new_end.get(each.covers) or at_path.get(each.location, -each.covers): each
        for each in requests.before.breakpoints
    }
    removed = [each for block, each in old.items() if block not in new]
    added = [each for block, each in new.items() if block not in old]
    # They are paired from the end, because the last marker is the one that moves as a conversation grows.
    for was, now in reversed(list(zip_longest(removed[::-1], added[::-1]))):
        if now:
            what = f"cache_control moved here from {was.location}" if was else "cache_control was added"
            yield HarmlessDifference(now.location, what)
        else:
            yield HarmlessDifference(was.location, "cache_control was removed")
    for block, each in new.items():
        if block in old and old[block].ttl != each.ttl:
            what = f"the TTL changed from {old[block].ttl} to {each.ttl}"
            yield HarmlessDifference(each.location, what, assumed=True)


def _in_blocks(requests: RequestPair) -> Iterator[HarmlessDifference]:
    found: dict[tuple[str, bool], list[Location]] = {}
    previous: tuple[Slot, Slot] | None = None
    for state, old_place, new_place in requests.pairs:
        if state != "same" or old_place is None or new_place is None:
            previous = None
            continue
        old, new = old_place.slot, new_place.slot
        if old.shorthand != new.shorthand:
            what = "one request has a string and the other has a text block"
            found.setdefault((what, new.tier != "messages"), []).append(new.location())
        elif old.block.json != new.block.json:
            what = "the block is the same, but its fields are written differently"
            found.setdefault((what, True), []).append(new.location())
        if previous and new.tier == "messages" and previous[1].role == new.role:
            was_one, is_one = (
                last.steps[:2] == slot.steps[:2] for last, slot in zip(previous, (old, new), strict=True)
            )
            if was_one != is_one:
                what = "messages with the same role were split or joined"
                found.setdefault((what, False), []).append(Location((new.place or new).steps[:2]))
        previous = old, new
    for (what, assumed), paths in found.items():
        more = f" (and {len(paths) - 1:,} more)" if paths[1:] else ""
        yield HarmlessDifference(paths[0], what + more, assumed)


def _in_excluded_blocks(before: Prompt, after: Prompt) -> Iterator[HarmlessDifference]:
    old, new = (
        [slot.block.key for slot, why in prompt.dropped.items() if why is Dropped.BILLING]
        for prompt in (before, after)
    )
    if old != new and not any(slot.block.is_billing for slot in before.tier("system") + after.tier("system")):
        what = "Claude Code's billing block changed, but Anthropic's API removes it"
        yield HarmlessDifference(Location(("system", 0)), what)
    old, new = (
        [block.key for block in prompt.request.tools.blocks if block.deferred] for prompt in (before, after)
    )
    if old != new and (before.deferred or after.deferred or len(old) != len(new)):
        what = "deferred tools changed, but they are not part of the prefix"
        yield HarmlessDifference(Location(("tools",)), what)


def _in_parameters(requests: RequestPair) -> Iterator[HarmlessDifference]:
    old, new = requests.before.request, requests.after.request
    counted = {changed.name for changed in requests.comparison.parameters}
    if old.model != new.model and "model" not in counted:
        yield HarmlessDifference(new.location_of("model"), "both names refer to the same model")
    for name in (*DOCUMENTED_HARMLESS, *ASSUMED_HARMLESS, *KEYED_PARAMS):
        was, now = old.params.get(name), new.params.get(name)
        if was != now and name not in counted:
            values = ["none" if value is None else compact(value) for value in (was, now)]
            what = " to ".join(values) if max(map(len, values)) <= 24 else f"now {excerpt(values[1], 40)}"
            what = "the same setting is written differently" if name in KEYED_PARAMS else what
            yield HarmlessDifference(new.location_of(name), what, assumed=name not in DOCUMENTED_HARMLESS)


def _in_json_style(earlier: Call, later: Call) -> Iterator[HarmlessDifference]:
    old, new = earlier.json_style, later.json_style
    if old and new and old.layout != new.layout:
        yield HarmlessDifference(None, "the JSON is indented differently", assumed=True)
    if old and new and {old.escaped, new.escaped} == {True, False}:
        yield HarmlessDifference(None, "only one request writes characters as \\u escapes", assumed=True)
