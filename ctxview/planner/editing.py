"""Builds edited requests that share all their other parts with the recorded ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from msgspec.structs import replace

from ctxview.model.blocks import Block
from ctxview.model.interning import Interner, marker_for, ttl_of
from ctxview.model.prompt import Slot
from ctxview.model.request import Group, History, Markers, Request, groups_of
from ctxview.model.values import Steps

AUTOMATIC = "cache_control"


def moved_markers(markers: Markers, carriers: Mapping[int, int]) -> Markers:
    """Each goes to the last carrier up to its own block. `carriers` maps old indexes to new."""
    moved: dict[int, str] = {}
    for at, ttl in markers:
        if earlier := [new for old, new in carriers.items() if old <= at]:
            moved.setdefault(max(earlier), ttl)
    return tuple(moved.items())


def _address(steps: Steps) -> tuple[int, int]:
    """Of a slot: its group's index in `groups_of`, and its own in that group."""
    group = 2 + int(steps[1]) if steps[0] == "messages" else int(steps[0] == "system")
    return group, steps[-1] if isinstance(steps[-1], int) else 0


class Editor:
    def __init__(self, requests: Iterable[Request]) -> None:
        self.interner = Interner()
        for request in requests:
            self.interner.adopt(request)

    def rebuilt(self, request: Request, groups: Sequence[Group]) -> Request:
        tools, system, *messages = groups
        start: History | None = None
        history = reduce(self.interner.extend, messages, start)
        is_same = (tools, system, history) == (request.tools, request.system, request.history)
        return request if is_same else replace(request, tools=tools, system=system, history=history)

    def swapped(self, group: Group, swaps: Mapping[Block, Block | None]) -> Group:
        """A block that is swapped for None goes, and leaves its marker to the one before it."""
        if swaps.keys().isdisjoint(group.blocks):
            return group
        kept = [(n, new) for n, block in enumerate(group.blocks) if (new := swaps.get(block, block))]
        markers = moved_markers(group.markers, {old: new for new, (old, _) in enumerate(kept)})
        places = [group.places[n] for n, _ in kept if group.places]
        return self.interner.edited(group, (block for _, block in kept), markers, places)

    def appended(self, group: Group, block: Block) -> Group:
        places = (*group.places, *group.places[-1:])
        return self.interner.edited(group, (*group.blocks, block), group.markers, places)

    def marked(self, request: Request, marks: Iterable[tuple[Slot, str]]) -> Request:
        """With these markers, each a slot and a TTL, and no others."""
        wanted: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for slot, ttl in marks:
            group, index = _address(slot.steps)
            wanted[group].append((index, ttl))
        groups = [
            self.interner.marked(group, tuple(sorted(wanted[n]))) if group.markers or n in wanted else group
            for n, group in enumerate(groups_of(request))
        ]
        if AUTOMATIC in request.params:
            request = replace(request, params={k: v for k, v in request.params.items() if k != AUTOMATIC})
        return self.rebuilt(request, groups)

    def retimed(self, request: Request, setup_ttl: str, history_ttl: str) -> Request:
        groups = groups_of(request)
        for n, group in enumerate(groups):
            if group.markers:
                ttl = setup_ttl if n < 2 else history_ttl
                groups[n] = self.interner.marked(group, tuple((at, ttl) for at, _ in group.markers))
        automatic = ttl_of(request.params.get(AUTOMATIC))
        if automatic and automatic != history_ttl:
            request = replace(request, params=request.params | marker_for(history_ttl))
        return self.rebuilt(request, groups)
