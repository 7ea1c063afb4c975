"""Builds the JSON of `ctxview cost`."""

from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.groups import groups_by
from ctxview.engine.cost.ledger import ItemCost
from ctxview.features.avoidable import Avoidable, avoidable_in
from ctxview.output.json.encode import SCHEMA, rounded, skipped_json
from ctxview.output.json.schema import AvoidableJson, CostItemJson, CostJson


def _item(analysis: Analysis, each: ItemCost) -> CostItemJson:
    item = each.item
    return {
        "name": item.name,
        "kind": item.kind.value,
        "request": item.request + 1,
        "tokens": each.tokens,
        "calls": each.calls,
        "cost_usd": rounded(each.usd),
        "session": analysis.calls[item.request].session,
        "path": item.path or None,
        "tool": item.tool or None,
        "file": item.file or None,
        "server": item.server or None,
        "skill": item.skill or None,
    }


def _avoidable(analysis: Analysis, found: Avoidable) -> AvoidableJson:
    return {
        "type": found.type,
        "message": found.message,
        "action": found.action,
        "cost_usd": rounded(found.usd),
        "request": found.request + 1,
        "session": analysis.calls[found.request].session,
        "items": [each.item.name for each in found.items],
    }


def cost_json(analysis: Analysis, key: str) -> CostJson:
    groups, totals = groups_by(analysis.ledger, key), analysis.summary.totals
    return {
        "schema": SCHEMA,
        "total_usd": rounded(totals.cost.usd),
        "by": key,
        "requests": totals.requests,
        "unpriced_requests": totals.cost.unknown,
        "groups": [{"name": group.name, "cost_usd": rounded(group.usd)} for group in groups],
        "avoidable": [_avoidable(analysis, each) for each in avoidable_in(analysis)],
        "items": [_item(analysis, each) for each in analysis.ledger.items],
        "skipped": skipped_json(analysis.recording.skipped),
    }
