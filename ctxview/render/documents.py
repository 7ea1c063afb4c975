"""What the commands print as JSON. Fields are a contract: add, but never rename or remove."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from ctxview.analysis import Analysis
from ctxview.cache.difference import Edit
from ctxview.cache.sharing import Share
from ctxview.context.items import Item
from ctxview.diff.changes import Edited, outline
from ctxview.diff.explanation import Diff
from ctxview.inspection import Inspection
from ctxview.learn.syllabus import lesson_for_diff
from ctxview.model.values import Json
from ctxview.render.as_json import SCHEMA, rounded
from ctxview.replay.uses import Use, uses_of

_MOST_DIFFERENCES = 200


def _item(item: Item) -> Json:
    return {
        "name": item.label.name,
        "path": item.path,
        "tokens": None if item.hidden and not item.tokens else item.tokens,
        "groups": item.label.groups,
        "size_hidden": item.hidden,
    }


def _breakpoint(share: Share, use: Use) -> Json:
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
        "use": use.what,
        "written_tokens": use.written,
    }


def context_document(analysis: Analysis, view: Inspection) -> Json:
    breakdown, turn = view.breakdown, analysis.replay.turn(view.index)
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
        "breakpoints": list(map(_breakpoint, view.shares, uses_of(view.prompt, turn))),
        "uncached_tokens": sum(row.tokens for row in view.uncached)
        if view.call.request.gap is None
        else None,
        "skipped": [asdict(skipped) for skipped in analysis.recording.skipped],
    }


def _place(edit: Edit | None) -> Json:
    line, column = (edit and edit.line_and_column) or (None, None)
    return {"path": edit and edit.path, "offset": edit and edit.offset, "line": line, "column": column}


def _differences(diff: Diff) -> Iterator[Json]:
    for part in outline(diff.case):
        if isinstance(part, Edited):
            for edit, _, named in part.spots():
                kind = named.kind.id if named else None
                yield {"change": "edited", **_place(edit), "earlier_path": part.earlier_path, "kind": kind}
        elif part.how in ("changed", "echo"):
            for state, old, new in part.pairs:
                if state != "left":
                    paths = {"path": new and new.slot.path(), "earlier_path": old and old.slot.path()}
                    yield {"change": state, **_place(None), **paths, "kind": None}


def diff_document(analysis: Analysis, diff: Diff) -> Json:
    comparison, finding, kept, item = diff.case.comparison, diff.finding, diff.kept, diff.item
    differences = list(islice(_differences(diff), _MOST_DIFFERENCES + 1))
    return {
        "schema": SCHEMA,
        "request": diff.right.index + 1,
        "against": diff.left.index + 1,
        "starts_thread": diff.case.tie.starts_thread,
        "relation": comparison.relation,
        "cause": diff.cause,
        "kind": finding and finding.kind.id,
        "summary": finding and finding.summary,
        **_place(comparison.divergence.edit if comparison.divergence else None),
        "region": item and item.label.region.id,
        "tokens": diff.right.sizes.total,
        "counted_by": diff.right.sizes.counted_by,
        "shared_tokens": diff.read,
        "shared_predicted": kept and kept.predicted,
        "breakpoint": kept and kept.to.path,
        "lost_tokens": diff.lost,
        "cost_usd": rounded(diff.cost_usd),
        "fix": diff.fix,
        "lesson": lesson_for_diff(diff),
        "notes": [{"text": note.text, "uncertain": note.uncertain} for note in diff.notes],
        "differences": differences[:_MOST_DIFFERENCES],
        "more_differences": len(differences) > _MOST_DIFFERENCES,
        "harmless": [each._asdict() for each in diff.harmless],
        "skipped": [asdict(skipped) for skipped in analysis.recording.skipped],
    }
