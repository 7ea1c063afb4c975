"""Builds the JSON of `ctxview diff`."""

from collections.abc import Iterator
from itertools import islice

from ctxview.engine.analysis import Analysis
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.diff.changes import EditedField, list_changes
from ctxview.engine.diff.explain import Diff
from ctxview.features.source.search import source_of_diff
from ctxview.output.json.encode import SCHEMA, location_json, path_json, rounded, skipped_json, source_json
from ctxview.output.json.schema import DifferenceJson, DiffJson, TextLocationJson

_MAX_DIFFERENCES = 200


def _place(edit: Edit | None) -> TextLocationJson:
    line, column = (edit and edit.line_and_column) or (None, None)
    return {**location_json(edit.location if edit else None), "line": line, "column": column}


def _differences(diff: Diff) -> Iterator[DifferenceJson]:
    for part in list_changes(diff.requests):
        if isinstance(part, EditedField):
            for edit, _, named in part.text_changes():
                kind, earlier = named.kind.id if named else None, str(part.earlier_field)
                yield {"change": "edited", **_place(edit), "earlier_path": earlier, "kind": kind}
        elif part.how in ("changed", "echo"):
            for state, old, new in part.pairs:
                if state != "left":
                    yield {
                        "change": state,
                        "path": path_json(new.slot.location() if new else None),
                        "offset": None,
                        "line": None,
                        "column": None,
                        "earlier_path": path_json(old.slot.location() if old else None),
                        "kind": None,
                    }


def diff_json(analysis: Analysis, diff: Diff) -> DiffJson:
    comparison, finding, kept, item = diff.requests.comparison, diff.finding, diff.kept, diff.item
    assert comparison.relation != "unknown", "required_diff refuses such a pair"
    differences = list(islice(_differences(diff), _MAX_DIFFERENCES + 1))
    return {
        "schema": SCHEMA,
        "request": diff.right.number,
        "against": diff.left.number,
        "starts_thread": diff.requests.relationship.starts_thread,
        "relation": comparison.relation,
        "cause": diff.cause and diff.cause.value,
        "kind": finding and finding.kind.id,
        "summary": finding and finding.summary,
        **_place(comparison.divergence.edit if comparison.divergence else None),
        "region": item.label.region.id if item else None,
        "source": source_json(source_of_diff(analysis, diff)),
        "tokens": diff.right.sizes.total,
        "counted_by": diff.right.sizes.counted_by,
        "shared_tokens": diff.read,
        "shared_predicted": kept and kept.predicted,
        "breakpoint": path_json(kept and kept.to.location),
        "lost_tokens": diff.lost,
        "cost_usd": rounded(diff.cost_usd),
        "fix": diff.fix,
        "lesson": diff.lesson,
        "notes": [{"text": note.text, "uncertain": note.uncertain} for note in diff.notes],
        "differences": differences[:_MAX_DIFFERENCES],
        "more_differences": len(differences) > _MAX_DIFFERENCES,
        "harmless": [
            {"path": path_json(location), "what": what, "assumed": assumed}
            for location, what, assumed in diff.harmless
        ],
        "skipped": skipped_json(analysis.recording.skipped),
    }
