"""How one request fills the window, region by region."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ctxview.context.items import Item
from ctxview.context.regions import BUFFER, FREE_SPACE, MESSAGES, SETUP_REGIONS, UNRECORDED, Region, narrowest
from ctxview.context.window import Window
from ctxview.model.content import fields_of
from ctxview.model.values import Steps

_QUOTED = 19  # Characters: a date and a time.


class Row(NamedTuple):
    region: Region
    tokens: int
    items: list[Item]  # Largest first.


def rows_of(items: Iterable[Item]) -> list[Row]:
    """Regions in the order of `/context`; the user's own come before the messages."""
    order = (UNRECORDED, *SETUP_REGIONS)
    by_region: dict[str, list[Item]] = {region.id: [] for region in order}
    for item in items:
        by_region.setdefault(item.label.region.id, []).append(item)
    by_region[MESSAGES.id] = by_region.pop(MESSAGES.id, [])
    rows = []
    for found in filter(None, by_region.values()):
        region = found[0].label.region
        if region.scope:  # A rule can gather text from places that differ in scope.
            region = region._replace(scope=narrowest(item.label.region.scope for item in found))
        rows.append(
            Row(region, sum(item.tokens for item in found), sorted(found, key=lambda item: -item.tokens))
        )
    return rows


@dataclass(frozen=True)
class Breakdown:
    items: list[Item]  # In the order that the cache sees them.
    deferred: list[Item]
    window: Window

    @cached_property
    def used(self) -> int:
        return sum(item.tokens for item in self.items)

    @cached_property
    def rows(self) -> list[Row]:
        """They add up to the window, or to more once the request has run into the buffer."""
        free = max(self.window.size - self.used - self.window.buffer, 0)
        return [*rows_of(self.items), Row(FREE_SPACE, free, []), Row(BUFFER, self.window.buffer, [])]

    def find(self, path: str, offset: int | None) -> tuple[Item, str] | None:
        """The item at a path, or the largest inside it; and the words at the offset."""
        slots = {item.slot: item.position for item in self.items if item.slot}
        for slot, position in slots.items():
            fields = fields_of(slot.block) if offset is not None and path.startswith(slot.path()) else ()
            for field in (each for each in fields if slot.path(each.steps) == path):
                index = len(field.text.encode()[:offset].decode(errors="ignore"))
                if item := self.item_at(position, field.steps, index):
                    return item, field.text[index : index + _QUOTED].partition("\n")[0]
        placed = ((item, item.slot.path()) for item in (*self.items, *self.deferred) if item.slot)
        inside = (item for item, own in placed if own.startswith(path) or path.startswith(own))
        largest = max(inside, key=lambda item: item.tokens, default=None)
        return (largest, "") if largest else None

    def item_at(self, position: int, steps: Steps = (), index: int = 0) -> Item | None:
        """The item that holds a character of a field, or else the largest of that slot."""
        items = [item for item in self.items if item.position == position and item.slot]
        return max(items, key=lambda item: (item.holds(steps, index), item.tokens), default=None)
