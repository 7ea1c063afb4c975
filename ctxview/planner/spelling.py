"""The fix for text that comes back trimmed, normalised or with its keys sorted: send the first form."""

from __future__ import annotations

from ctxview.model.blocks import Block
from ctxview.model.request import groups_of
from ctxview.planner.drift import drifts_in
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.traffic import Draft, Outcome, Traffic

_WORDS = "Send this as it was first sent: it comes back with other white space, characters or order."


def resend_unchanged(traffic: Traffic, before: Outcome) -> Draft | None:
    requests, changes, editor = {}, [], traffic.editor
    for program in traffic.programs:
        drifts = [drift for drift in drifts_in(before.analysis, program) if drift.is_spelling]
        if not drifts:
            continue
        first: dict[Block, Block] = {}
        for _, old, new in drifts:
            if old and new:
                first.setdefault(new.block, first.setdefault(old.block, old.block))
        for index in program:
            request = before.draft.calls[index].request
            requests[index] = editor.rebuilt(request, [editor.swapped(g, first) for g in groups_of(request)])
        changes.append(Change(Fix.RESEND_UNCHANGED, drifts[0].call, drifts[0].slot.path(), _WORDS))
    return traffic.rewritten(before.draft, requests, changes)
