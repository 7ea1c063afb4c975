"""A place in the app that a finding, a fix, an item or the headline links to."""

from __future__ import annotations

from typing import NamedTuple

from ctxview.domain.location import Location
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.cost.items import CostItem, ItemKind
from ctxview.features.avoidable import Avoidable
from ctxview.features.check.findings import Finding, Tab


class JumpTarget(NamedTuple):
    tab: Tab
    call: int
    location: Location | None = None

    @classmethod
    def of(cls, finding: Finding) -> JumpTarget:
        return cls(finding.tab, finding.first.index, finding.location)

    @classmethod
    def of_miss(cls, view: CallView) -> JumpTarget:
        miss = view.result.miss
        return cls("diff" if miss and miss.at_divergence else "timeline", view.index)

    @classmethod
    def of_item(cls, analysis: Analysis, item: CostItem) -> JumpTarget:
        """Returns where the item arrived."""
        view = analysis[item.request]
        if item.kind is ItemKind.MISS:
            return cls.of_miss(view)
        slot = item.slot_in(view.prompt) if item.steps else None
        return cls("context", item.request, slot and item.location_in(slot))

    @classmethod
    def of_avoidable(cls, analysis: Analysis, found: Avoidable) -> JumpTarget:
        return cls.of_item(analysis, found.items[0].item) if found.items else cls("timeline", found.request)
