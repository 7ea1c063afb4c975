"""Builds the JSON of `ctxview plan`."""

from ctxview.features.plan.planner import FixResult, HitRateAndCost, Plan
from ctxview.features.plan.remaining import RemainingMisses
from ctxview.features.plan.savings import FeatureSaving
from ctxview.features.plan.scenario import PlanStep, settings_in
from ctxview.output.json.encode import SCHEMA, path_json, rounded, skipped_json
from ctxview.output.json.schema import (
    ChangeJson,
    FeatureSavingJson,
    FiguresJson,
    OptionJson,
    PlanJson,
    RemainingJson,
)


def _figures(figures: HitRateAndCost) -> FiguresJson:
    return {"hit_rate": figures.hit_rate, "cost_usd": rounded(figures.cost.usd)}


def _change(change: PlanStep) -> ChangeJson:
    return {
        "name": change.fix.id,
        "request": change.number,
        "path": path_json(change.location),
        "message": change.words,
        "example": change.example,
        "assumes": change.assumes or None,
        "prompt": change.target.prompt or None,
        "tags": {name: list(values) for name, values in change.target.tags},
        "conversations": list(change.target.conversations),
    }


def _option(option: FixResult) -> OptionJson:
    return {
        "name": option.fix.id,
        "title": option.fix.title,
        **_figures(option.figures),
        "saved_usd": rounded(option.saved_usd),
        "saved_usd_per_month": rounded(option.saved_usd_per_month),
        "saved_share": round(option.saved_share, 6),
        "helps": option.helps,
        "changes": list(map(_change, option.changes)),
    }


def _feature(feature: FeatureSaving) -> FeatureSavingJson:
    return {
        "name": feature.name or None,
        "cost_usd": rounded(feature.cost_usd),
        "saved_usd": rounded(feature.saved_usd),
        "saved_usd_per_month": rounded(feature.saved_usd_per_month),
    }


def _remaining(remaining: RemainingMisses) -> RemainingJson:
    return {
        "kind": remaining.example.kind.id,
        "misses": remaining.misses,
        "cost_usd": rounded(remaining.cost.usd),
        "summary": remaining.example.summary,
        "advice": remaining.advice,
    }


def plan_json(plan: Plan) -> PlanJson:
    totals = plan.recorded.summary.totals
    return {
        "schema": SCHEMA,
        "requests": totals.requests,
        "replayed_requests": plan.replayed,
        "unpriced_requests": totals.cost.unknown,
        "recorded": _figures(HitRateAndCost(totals.hit_rate, totals.cost)) if totals.with_usage else None,
        "current": _figures(plan.current),
        "options": list(map(_option, plan.options)),
        "best": _option(plan.best),
        "features": list(map(_feature, plan.features)),
        "days": plan.days and round(plan.days, 3),
        "settings": settings_in(plan.best.changes),
        "remaining": list(map(_remaining, plan.remaining)),
        "floor_usd": rounded(plan.floor_usd),
        "over_floor": plan.over_floor and round(plan.over_floor, 6),
        "skipped": skipped_json(plan.recorded.recording.skipped),
    }
