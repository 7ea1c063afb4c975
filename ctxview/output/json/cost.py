"""Builds the JSON of `ctxview cost`."""

from collections.abc import Mapping

from ctxview.engine.analysis import Analysis, Totalled
from ctxview.engine.cost.ledger import ItemCost
from ctxview.features.avoidable import Avoidable
from ctxview.features.costs import Costs
from ctxview.output.json.encode import SCHEMA, rounded, skipped_json
from ctxview.output.json.schema import AvoidableJson, CostItemJson, CostJson


def _item(each: ItemCost) -> CostItemJson:
    item = each.item
    return {
        "name": item.name,
        "kind": item.kind.value,
        "request": item.request + 1,
        "tokens": each.tokens,
        "calls": each.calls,
        "cost_usd": rounded(each.usd),
        "session": each.session,
        "path": item.path or None,
        "tool": item.tool or None,
        "file": item.file or None,
        "server": item.server or None,
        "skill": item.skill or None,
    }


def _avoidable(found: Avoidable) -> AvoidableJson:
    return {
        "type": found.type,
        "message": found.message,
        "action": found.action,
        "cost_usd": rounded(found.usd),
        "request": found.request + 1,
        "session": found.session,
        "items": [each.item.name for each in found.items],
    }


def _document(analysis: Totalled, costs: Costs, items: list[CostItemJson]) -> CostJson:
    totals = analysis.summary.totals
    return {
        "schema": SCHEMA,
        "total_usd": rounded(totals.cost.usd),
        "by": costs.key,
        "requests": totals.requests,
        "unpriced_requests": totals.cost.unknown,
        "groups": [{"name": group.name, "cost_usd": rounded(group.usd)} for group in costs.groups],
        "avoidable": list(map(_avoidable, costs.avoidable)),
        "items": items,
        "skipped": skipped_json(analysis.recording.skipped),
    }


def cost_json(analysis: Analysis, key: str) -> CostJson:
    costs = Costs.of(analysis, key)
    return _document(analysis, costs, list(map(_item, costs.items)))


def streamed_cost_json(analysis: Totalled, costs: Costs) -> Mapping[str, object]:
    """Returns the same document with an iterator for `json_parts`, so the items are never all in memory."""
    return {**_document(analysis, costs, []), "items": map(_item, costs.items)}
