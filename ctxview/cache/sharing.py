"""Who can share each breakpoint's prefix, and what narrows that.

Scope follows content: a prefix is only as shareable as the least shareable thing in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ctxview.cache.divergence import Comparison, Divergence
from ctxview.cache.prefixes import Prefixes
from ctxview.cache.volatile import Kind, Value, kind_at, labelled_values
from ctxview.context.breakdown import Breakdown, Row, rows_of
from ctxview.context.regions import MESSAGES, SCOPES, Region, Scope, narrowest
from ctxview.model.blocks import TOOL, Block
from ctxview.model.content import fields_of
from ctxview.model.prompt import Breakpoint, Prompt
from ctxview.model.values import Steps, byte_length
from ctxview.tokens.sizes import near_minimum

_VALUES: dict[Kind, tuple[Scope, str]] = {
    "timestamp": ("request", "a timestamp"),
    "id": ("session", "an id"),
    "date": ("all_sessions", "today's date"),
    "directory": ("project", "the working directory"),
    "git status": ("session", "the git status"),
}


class Narrowing(NamedTuple):
    scope: Scope
    what: str
    path: str
    offset: int | None
    position: int
    region: Region
    same_day: bool = False


@dataclass(frozen=True)
class Share:
    """What one breakpoint makes shareable."""

    breakpoint: Breakpoint
    tokens: int
    rows: list[Row]
    narrowed_by: list[Narrowing]  # Each step down, in the order that the cache meets them.
    minimum: int | None
    sessions: int | None  # How many of those loaded sent this prefix. None unless there are several.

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
    """`neighbours` compare the requests around this one: they show what really changes, and what stays."""
    found = [*_by_value(prompt, breakdown, neighbours), *_by_change(breakdown, neighbours)]
    for item in breakdown.items:
        region = item.label.region
        if item.slot and region.scope and region.scope != "all_sessions":
            found.append(Narrowing(region.scope, region.title, item.path or "", None, item.position, region))
    return sorted(found, key=lambda narrowing: narrowing.position)


def shares_of(
    prompt: Prompt, breakdown: Breakdown, narrowings: Sequence[Narrowing], prefixes: Prefixes | None
) -> Iterator[Share]:
    for mark in prompt.breakpoints:
        rows = rows_of(item for item in breakdown.items if item.position < mark.covers)
        steps = list(_steps_down([narrowing for narrowing in narrowings if narrowing.position < mark.covers]))
        sessions = prefixes.sessions_sharing(prompt, mark.covers) if prefixes else None
        yield Share(mark, sum(row.tokens for row in rows), rows, steps, prompt.model.minimum, sessions)


def _steps_down(narrowings: Sequence[Narrowing]) -> Iterator[Narrowing]:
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
def _values_in(block: Block) -> list[tuple[Steps, int, Value]]:
    return [
        (field.steps, byte_length(field.text[: value.start]), value)
        for field in fields_of(block)
        if field.medium == "text" and (block.kind != TOOL or field.steps == ("description",))
        for value in sorted(labelled_values(field.text), key=lambda value: value.start)
    ]


def _by_value(prompt: Prompt, breakdown: Breakdown, neighbours: Sequence[Comparison]) -> Iterator[Narrowing]:
    """Only ahead of the conversation: a time written into the history stays as it is."""
    said = (item.position for item in breakdown.items if item.label.region == MESSAGES)
    for position, slot in enumerate(prompt.slots[: min(said, default=0)]):
        for steps, offset, value in _values_in(slot.block):
            scope, what = _VALUES[value.kind]
            if scope == "request" and any(other.shared_slots > position for other in neighbours):
                scope, what = "session", "a timestamp that is the same in the request beside this one"
            if item := breakdown.item_at(position, steps, value.start):
                yield Narrowing(
                    scope, what, slot.path(steps), offset, position, item.label.region, value.kind == "date"
                )


def _by_change(breakdown: Breakdown, neighbours: Sequence[Comparison]) -> Iterator[Narrowing]:
    """One edit is no pattern: it takes two in a row at one place, or one in a clock or an id."""
    changes: list[Divergence] = [other.divergence for other in neighbours if other.divergence]
    if not changes or len(changes) < len(neighbours) or len({change.edit.path for change in changes}) > 1:
        return
    change, edit = changes[0], changes[0].edit
    kind = kind_at(edit.after, edit.index)
    item = breakdown.item_at(change.position, edit.steps, edit.index)
    if item and not change.parameter and (len(changes) > 1 or kind in ("timestamp", "id")):
        what = _VALUES[kind][1] if kind in ("timestamp", "id") else "text that changes with each request"
        yield Narrowing("request", what, edit.path, edit.offset, change.position, item.label.region)
