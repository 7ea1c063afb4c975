"""What the commands print as JSON. Fields are a contract: add, but never rename or remove."""

from __future__ import annotations

from dataclasses import asdict

from ctxview.analysis import Analysis, Inspection
from ctxview.cache.sharing import Share
from ctxview.context.items import Item
from ctxview.model.calls import USAGE_FIELDS
from ctxview.model.values import Json

SCHEMA = 1


def _item(item: Item) -> Json:
    return {
        "name": item.label.name,
        "path": item.path,
        "tokens": None if item.hidden and not item.tokens else item.tokens,
        "groups": item.label.groups,
        "size_hidden": item.hidden,
    }


def _breakpoint(share: Share) -> Json:
    return {
        "path": share.breakpoint.path,
        "ttl": share.breakpoint.ttl,
        "automatic": share.breakpoint.automatic,
        "prefix_tokens": share.tokens,
        "cacheable": share.cacheable,
        "minimum": share.minimum,
        "scope": share.scope,
        "same_day": share.same_day,
        "narrowed_by": [
            {"scope": step.scope, "what": step.what, "path": step.path, "offset": step.offset}
            for step in share.narrowed_by
        ],
        "regions": [row.region.id for row in share.rows],
        "shared_by_sessions": share.sessions,
    }


def context_document(analysis: Analysis, view: Inspection) -> Json:
    breakdown = view.breakdown
    return {
        "schema": SCHEMA,
        "request": view.index + 1,
        "model": view.call.request.model,
        "window": breakdown.window.size,
        "window_assumed": breakdown.window.assumed,
        "used": breakdown.used,
        "counted_by": view.sizes.counted_by,
        "split_by": view.sizes.split_by,
        "complete": view.call.request.gap is None,
        "regions": [
            {
                "region": region.id,
                "tokens": tokens,
                "bytes": sum(item.bytes for item in items),
                "scope": view.scope_of(region),
                "items": [_item(item) for item in items],
            }
            for region, tokens, items in breakdown.rows
        ],
        "deferred": [{"region": item.label.region.id} | _item(item) for item in breakdown.deferred],
        "breakpoints": [_breakpoint(share) for share in view.shares],
        "uncached_tokens": sum(row.tokens for row in view.uncached)
        if view.call.request.gap is None
        else None,
        "skipped": [asdict(skipped) for skipped in analysis.recording.skipped],
    }


def report_document(analysis: Analysis) -> Json:
    totals, threads = analysis.totals, analysis.threads
    requests = []
    for index, call in enumerate(analysis.calls):
        tokens, counted_by = analysis.size(index)
        parent = threads.parents[index]
        requests.append(
            {
                "request": index + 1,
                "time": call.time.isoformat() if call.time else None,
                "model": call.request.model,
                "thread": threads.names[index],
                "parent": None if parent is None else parent + 1,
                "tokens": tokens,
                "counted_by": counted_by,
                "reported": call.usage.counts() if call.usage else None,
            }
        )
    return {
        "schema": SCHEMA,
        "totals": {
            "requests": totals.requests,
            **(totals.usage or dict.fromkeys(USAGE_FIELDS)),
            "hit_rate": totals.hit_rate,
        },
        "requests": requests,
        "skipped": [asdict(skipped) for skipped in analysis.recording.skipped],
    }
