"""All that `ctxview cost` shows."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.groups import CostGroup, groups_by
from ctxview.engine.cost.ledger import ItemCost
from ctxview.features.avoidable import Avoidable, avoidable_in


class RankedItems(Protocol):
    """Items with the most expensive first. They may be on disk."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[ItemCost]: ...


class Costs(NamedTuple):
    key: str
    groups: list[CostGroup]
    items: RankedItems
    avoidable: list[Avoidable]

    @classmethod
    def of(cls, analysis: Analysis, key: str) -> "Costs":
        return cls(key, groups_by(analysis.ledger, key), analysis.ledger.items, avoidable_in(analysis))
