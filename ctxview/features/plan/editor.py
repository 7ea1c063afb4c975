"""Builds edited requests, which share their unchanged parts with the recorded requests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial, reduce

from msgspec.structs import replace

from ctxview.claude.api.ttl import marker_for, ttl_of
from ctxview.domain.blocks import Block
from ctxview.domain.prompt import Slot
from ctxview.domain.request import Group, History, Markers, Request
from ctxview.ingest.interning import Interner

AUTOMATIC = "cache_control"


def moved_markers(markers: Markers, new_indexes: Mapping[int, int]) -> Markers:
    """Moves each marker to the nearest block at or before it that `new_indexes` maps from old to new."""
    moved: dict[int, str] = {}
    for at, ttl in markers:
        if earlier := [new for old, new in new_indexes.items() if old <= at]:
            moved.setdefault(max(earlier), ttl)
    return tuple(moved.items())


def with_parts(request: Request, tools: Group, system: Group, history: History | None) -> Request:
    """Returns the request itself if it already has these parts."""
    is_same = tools is request.tools and system is request.system and history is request.history
    return request if is_same else replace(request, tools=tools, system=system, history=history)


class HistoryEdit:
    """Edits each message of a history. The messages that an earlier history had are not edited again."""

    def __init__(self, interner: Interner, edit: Callable[[Group], Group], only: int | None = None) -> None:
        """`only` is the index of the one message to edit, if the others stay as they are."""
        self._interner, self._edit, self._only = interner, edit, only
        self._edited: dict[History, History] = {}

    def of(self, history: History | None) -> History | None:
        new, start = [], self._only or 0
        while history and history.length > start and history not in self._edited:
            new.append(history)
            history = history.earlier
        edited = history and self._edited.get(history, history)
        for node in reversed(new):
            message = self._edit(node.last) if self._only in (None, node.length - 1) else node.last
            edited = self._edited[node] = self._interner.extend(edited, message)
        return edited


class RequestEditor:
    def __init__(self, requests: Iterable[Request]) -> None:
        self.interner = interner = Interner()
        for request in requests:
            interner.adopt(request)
        self._unmarking = HistoryEdit(interner, self.unmarked)
        self._marking = cache(
            lambda index, markers: HistoryEdit(interner, partial(interner.marked, markers=markers), index)
        )
        self._timing = cache(lambda ttl: HistoryEdit(interner, partial(self._with_ttl, ttl)))

    def rebuilt(self, request: Request, groups: Sequence[Group]) -> Request:
        tools, system, *messages = groups
        start: History | None = None
        return with_parts(request, tools, system, reduce(self.interner.extend, messages, start))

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

    def unmarked(self, group: Group) -> Group:
        return self.interner.marked(group, ()) if group.markers else group

    def marked(self, request: Request, markers: Iterable[tuple[Slot, str]]) -> Request:
        """Returns the request with only these markers. Each marker is given as a slot and a TTL."""
        wanted: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for slot, ttl in markers:
            group, index = slot.address
            wanted[group].append((index, ttl))
        tools, system = (
            self.interner.marked(group, tuple(sorted(wanted.pop(n)))) if n in wanted else self.unmarked(group)
            for n, group in enumerate((request.tools, request.system))
        )
        history = self._unmarking.of(request.history)
        for n in sorted(wanted):
            history = self._marking(n - 2, tuple(sorted(wanted[n]))).of(history)
        if AUTOMATIC in request.params:
            request = replace(request, params={k: v for k, v in request.params.items() if k != AUTOMATIC})
        return with_parts(request, tools, system, history)

    def with_ttls(self, request: Request, setup_ttl: str, history_ttl: str) -> Request:
        tools, system = self._with_ttl(setup_ttl, request.tools), self._with_ttl(setup_ttl, request.system)
        automatic = ttl_of(request.params.get(AUTOMATIC))
        if automatic and automatic != history_ttl:
            request = replace(request, params=request.params | marker_for(history_ttl))
        return with_parts(request, tools, system, self._timing(history_ttl).of(request.history))

    def _with_ttl(self, ttl: str, group: Group) -> Group:
        if not group.markers:
            return group
        return self.interner.marked(group, tuple([(at, ttl) for at, _ in group.markers]))
