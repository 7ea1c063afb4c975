"""Builds the JSON of `ctxview context`."""

from ctxview.engine.analysis import CallView
from ctxview.engine.context.breakdown import Item
from ctxview.engine.context.inspection import inspect_request
from ctxview.engine.context.sharing import SharedPrefix
from ctxview.engine.context.transcript_sizes import InferredPrefix
from ctxview.engine.replay.results import BreakpointUse, breakpoint_uses
from ctxview.output.json.encode import SCHEMA, location_json, path_json, skipped_json
from ctxview.output.json.schema import BreakpointJson, ContextJson, InferredBreakpointJson, ItemJson


def _item(item: Item) -> ItemJson:
    return {
        "name": item.label.name,
        "path": path_json(item.location),
        "tokens": None if item.hidden and not item.tokens else item.tokens,
        "groups": list(item.label.groups),
        "size_hidden": item.hidden,
    }


def _breakpoint(share: SharedPrefix, use: BreakpointUse) -> BreakpointJson:
    return {
        "path": str(share.breakpoint.location),
        "ttl": share.breakpoint.ttl,
        "automatic": share.breakpoint.automatic,
        "prefix_tokens": share.tokens,
        "cacheable": share.cacheable,
        "minimum": share.minimum,
        "scope": share.scope,
        "same_day": share.same_day,
        "narrowed_by": [
            {"scope": step.scope, "what": step.what, **location_json(step.location)}
            for step in share.narrowed_by
        ],
        "regions": [row.region.id for row in share.rows],
        "shared_by_sessions": share.sessions,
        "use": use.what,
        "written_tokens": use.written,
    }


def _inferred(prefix: InferredPrefix) -> InferredBreakpointJson:
    return {
        "prefix_tokens": prefix.tokens,
        "written_by": prefix.written_by,
        "ttl": prefix.ttl,
        "read_tokens": prefix.read,
        "written_tokens": prefix.written,
    }


def context_json(view: CallView) -> ContextJson:
    inspection = inspect_request(view)
    breakdown, result = inspection.breakdown, view.result
    is_complete = inspection.call.request.missing is None
    return {
        "schema": SCHEMA,
        "request": view.number,
        "model": inspection.call.request.model,
        "window": breakdown.window.size,
        "window_assumed": breakdown.window.assumed,
        "window_source": breakdown.window.source,
        "used": breakdown.used,
        "counted_by": inspection.sizes.counted_by,
        "split_by": inspection.sizes.split_by,
        "complete": is_complete,
        "regions": [
            {
                "region": region.id,
                "tokens": tokens,
                "bytes": sum(item.bytes for item in items),
                "scope": inspection.scope_of(region),
                "items": [_item(item) for item in items],
            }
            for region, tokens, items in breakdown.rows
        ],
        "deferred": [{"region": item.label.region.id, **_item(item)} for item in breakdown.deferred],
        "breakpoints": list(map(_breakpoint, inspection.shares, breakpoint_uses(inspection.prompt, result))),
        "inferred_breakpoints": list(map(_inferred, inspection.inferred)),
        "uncached_tokens": sum(row.tokens for row in inspection.uncached) if is_complete else None,
        "skipped": skipped_json(view.analysis.recording.skipped),
    }
