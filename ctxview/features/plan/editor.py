"""Builds edited requests, which share their unchanged parts with the recorded requests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from msgspec.structs import replace

from ctxview.claude.api.ttl import marker_for, ttl_of
from ctxview.domain.blocks import Block
from ctxview.domain.prompt import Slot
from ctxview.domain.request import Group, History, Markers, Request, groups_of
from ctxview.ingest.interning import Interner
from ctxview.util.json import Steps

AUTOMATIC = "cache_control"


def moved_markers(markers: Markers, new_indexes: Mapping[int, int]) -> Markers:
    """Moves each marker to the nearest block at or before it that `new_indexes` maps from old to new."""
    moved: dict[int, str] = {}
    for at, ttl in markers:
        if earlier := [new for old, new in new_indexes.items() if old <= at]:
            moved.setdefault(max(earlier), ttl)
    return tuple(moved.items())


def _address(steps: Steps) -> tuple[int, int]:
    """Returns the index of a slot's group in `groups_of`, and the index of the slot in that group."""
    group = 2 + int(steps[1]) if steps[0] == "messages" else int(steps[0] == "system")
    return group, steps[-1] if isinstance(steps[-1], int) else 0


class RequestEditor:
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
        """Replaces blocks. A block that maps to None is removed, and its marker moves to the one before."""
        if swaps.keys().isdisjoint(group.blocks):
            return group
        kept = [(n, new) for n, block in enumerate(group.blocks) if (new := swaps.get(block, block))]
        markers = moved_markers(group.markers, {old: new for new, (old, _) in enumerate(kept)})
        places = [group.places[n] for n, _ in kept if group.places]
        return self.interner.edited(group, (block for _, block in kept), markers, places)

    def appended(self, group: Group, block: Block) -> Group:
        places = (*group.places, *group.places[-1:])
        return self.interner.edited(group, (*group.blocks, block), group.markers, places)

    def marked(self, request: Request, markers: Iterable[tuple[Slot, str]]) -> Request:
        """Returns the request with only these markers. Each marker is given as a slot and a TTL."""
        wanted: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for slot, ttl in markers:
            group, index = _address(slot.steps)
            wanted[group].append((index, ttl))
        groups = [
            self.interner.marked(group, tuple(sorted(wanted[n]))) if group.markers or n in wanted else group
            for n, group in enumerate(groups_of(request))
        ]
        if AUTOMATIC in request.params:
            request = replace(request, params={k: v for k, v in request.params.items() if k != AUTOMATIC})
        return self.rebuilt(request, groups)

    def with_ttls(self, request: Request, setup_ttl: str, history_ttl: str) -> Request:
        groups = groups_of(request)
        for n, group in enumerate(groups):
            if group.markers:
                ttl = setup_ttl if n < 2 else history_ttl
                groups[n] = self.interner.marked(group, tuple((at, ttl) for at, _ in group.markers))
        automatic = ttl_of(request.params.get(AUTOMATIC))
        if automatic and automatic != history_ttl:
            request = replace(request, params=request.params | marker_for(history_ttl))
        return self.rebuilt(request, groups)
