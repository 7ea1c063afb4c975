"""What `plan` prints as JSON. Fields are a contract: add, but never rename or remove."""

from __future__ import annotations

from dataclasses import asdict

from ctxview.model.values import Json
from ctxview.planner.fixes import Change
from ctxview.planner.plan import Figures, Option, Plan
from ctxview.render.as_json import SCHEMA, rounded


def _figures(figures: Figures) -> Json:
    return {"hit_rate": figures.hit_rate, "cost_usd": rounded(figures.cost.usd)}


def _change(change: Change) -> Json:
    fix, index, path, words, example = change
    return {"name": fix.id, "request": index + 1, "path": path, "message": words, "example": example}


def _option(option: Option) -> Json:
    return {
        "name": option.fix.id,
        "title": option.fix.title,
        **_figures(option.figures),
        "saved_usd": rounded(option.saved_usd),
        "saved_share": round(option.saved_share, 6),
        "helps": option.helps,
        "changes": list(map(_change, option.changes)),
    }


def plan_document(plan: Plan) -> Json:
    totals = plan.recorded.summary.totals
    return {
        "schema": SCHEMA,
        "requests": totals.requests,
        "replayed_requests": plan.replayed,
        "unpriced_requests": totals.cost.unknown,
        "recorded": _figures(Figures(totals.hit_rate, totals.cost)) if totals.with_usage else None,
        "current": _figures(plan.current),
        "options": list(map(_option, plan.options)),
        "best": _option(plan.best),
        "floor_usd": rounded(plan.floor_usd),
        "over_floor": plan.over_floor and round(plan.over_floor, 6),
        "skipped": [asdict(skipped) for skipped in plan.recorded.recording.skipped],
    }
