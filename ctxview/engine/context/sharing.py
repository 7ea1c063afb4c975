"""Works out who can share the prefix of each breakpoint, and which content limits that.

A prefix has the narrowest scope of anything that it contains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ctxview.domain.blocks import TOOL, Block, fields_of
from ctxview.domain.location import Location
from ctxview.domain.prompt import Breakpoint, Prompt
from ctxview.domain.regions import MESSAGES, SCOPES, Region, Scope, narrowest
from ctxview.engine.cache.divergence import Comparison, Divergence
from ctxview.engine.cache.prefixes import SessionPrefixes
from ctxview.engine.context.breakdown import Breakdown, RegionRow, region_rows
from ctxview.engine.context.volatile_values import LabelledValue, ValueKind, kind_at, labelled_values
from ctxview.engine.tokens.sizes import near_minimum
from ctxview.util.json import Steps, byte_length

_VALUES: dict[ValueKind, tuple[Scope, str]] = {
    "timestamp": ("request", "a timestamp"),
    "id": ("session", "an id"),
    "date": ("all_sessions", "today's date"),
    "directory": ("project", "the working directory"),
    "git status": ("session", "the git status"),
}


class Narrowing(NamedTuple):
    scope: Scope
    what: str
    location: Location
    position: int
    region: Region
    same_day: bool = False


@dataclass(frozen=True)
class SharedPrefix:
    """The prefix that one breakpoint caches, and who can share it."""

    breakpoint: Breakpoint
    tokens: int
    rows: list[RegionRow]
    narrowed_by: list[Narrowing]  # Each place at which the scope gets narrower, in cache order.
    minimum: int | None
    sessions: int | None  # The number of loaded sessions that sent this prefix. None if only one is loaded.

    @property
    def scope(self) -> Scope:
        return narrowest(step.scope for step in self.narrowed_by)

    @property
    def same_day(self) -> bool:
        return self.scope in SCOPES[:2] and any(step.same_day for step in self.narrowed_by)

    @property
    def cacheable(self) -> bool | None:
        return None if self.minimum is None else self.tokens >= self.minimum

    @property
    def near_minimum(self) -> bool:
        return near_minimum(self.tokens, self.minimum)


def find_narrowings(
    prompt: Prompt, breakdown: Breakdown, neighbours: Sequence[Comparison]
) -> list[Narrowing]:
    """Returns all content that limits the scope. `neighbours` show what changes between nearby requests."""
    found = [*_by_value(prompt, breakdown, neighbours), *_by_change(breakdown, neighbours)]
    for item in breakdown.items:
        region = item.label.region
        if item.location and region.scope and region.scope != "all_sessions":
            found.append(Narrowing(region.scope, region.title, item.location, item.position, region))
    return sorted(found, key=lambda narrowing: narrowing.position)


def shared_prefixes(
    prompt: Prompt, breakdown: Breakdown, narrowings: Sequence[Narrowing], prefixes: SessionPrefixes | None
) -> Iterator[SharedPrefix]:
    for breakpoint in prompt.breakpoints:
        end = breakpoint.covers
        rows = region_rows(item for item in breakdown.items if item.position < end)
        steps = list(_narrowing_steps([narrowing for narrowing in narrowings if narrowing.position < end]))
        sessions = prefixes.sessions_sharing(prompt, end) if prefixes else None
        tokens = sum(row.tokens for row in rows)
        yield SharedPrefix(breakpoint, tokens, rows, steps, prompt.model.minimum, sessions)


def _narrowing_steps(narrowings: Sequence[Narrowing]) -> Iterator[Narrowing]:
    scope: Scope = "all_sessions"
    dated = False
    for narrowing in narrowings:
        if narrowest([scope, narrowing.scope]) != scope:
            scope = narrowing.scope
            yield narrowing
        elif narrowing.same_day and not dated and scope in SCOPES[:2]:
            dated = True
            yield narrowing._replace(scope=scope)


@lru_cache(maxsize=4096)
def _values_in(block: Block) -> list[tuple[Steps, int, LabelledValue]]:
    return [
        (field.steps, byte_length(field.text[: value.start]), value)
        for field in fields_of(block)
        if field.medium == "text" and (block.kind != TOOL or field.steps == ("description",))
        for value in sorted(labelled_values(field.text), key=lambda value: value.start)
    ]


def _by_value(prompt: Prompt, breakdown: Breakdown, neighbours: Sequence[Comparison]) -> Iterator[Narrowing]:
    """Yields the volatile values before the conversation. A time inside the history does not change."""
    in_messages = (item.position for item in breakdown.items if item.label.region == MESSAGES)
    for position, slot in enumerate(prompt.slots[: min(in_messages, default=0)]):
        for steps, offset, value in _values_in(slot.block):
            scope, what = _VALUES[value.kind]
            if scope == "request" and any(other.shared_slots > position for other in neighbours):
                scope, what = "session", "a timestamp that is the same in a nearby request"
            if item := breakdown.item_at(position, steps, value.start):
                location, same_day = slot.location(steps, offset), value.kind == "date"
                yield Narrowing(scope, what, location, position, item.label.region, same_day)


def _by_change(breakdown: Breakdown, neighbours: Sequence[Comparison]) -> Iterator[Narrowing]:
    """Yields a place that changed twice in a row. For a timestamp or an id, one change is enough."""
    changes: list[Divergence] = [other.divergence for other in neighbours if other.divergence]
    if not changes or len(changes) < len(neighbours) or len({change.edit.field for change in changes}) > 1:
        return
    change, edit = changes[0], changes[0].edit
    kind = kind_at(edit.after, edit.index)
    item = breakdown.item_at(change.position, edit.steps, edit.index)
    if item and not change.parameter and (len(changes) > 1 or kind in ("timestamp", "id")):
        what = _VALUES[kind][1] if kind in ("timestamp", "id") else "text that changes with each request"
        yield Narrowing("request", what, edit.location, change.position, item.label.region)
