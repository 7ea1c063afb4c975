"""What `report` prints as JSON. Fields are a contract: add, but never rename or remove."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

from ctxview.analysis import Analysis
from ctxview.diff.loss import Loss
from ctxview.learn.syllabus import LESSON_FOR_KIND
from ctxview.model.models import table_date
from ctxview.model.usage import USAGE_FIELDS
from ctxview.model.values import Json
from ctxview.render.as_json import SCHEMA, rounded
from ctxview.replay.compactions import Compaction
from ctxview.replay.totals import TARGET_HIT_RATE, Totals, Waste
from ctxview.replay.turns import Origin


def _totals(totals: Totals) -> Json:
    return {
        "requests": totals.requests,
        **(totals.usage or dict.fromkeys(USAGE_FIELDS)),
        "hit_rate": totals.hit_rate,
        "hit_rate_from": None if totals.hit_rate is None else totals.source,
        "predicted_hit_rate": totals.predicted and totals.predicted.hit_rate,
        "cost_usd": rounded(totals.cost.usd),
        "uncached_cost_usd": rounded(totals.without_cache.usd),
        "wasted_usd": rounded(totals.wasted.usd),
        "misses": totals.misses,
        "requests_with_usage": totals.with_usage,
        "unpriced_requests": totals.cost.unknown,
    }


def _waste(waste: Waste) -> Json:
    cause, misses, tokens, cost = waste
    return {"cause": cause, "misses": misses, "lost_tokens": tokens, "cost_usd": rounded(cost.usd)}


def _miss(miss: Loss, origin: Origin | None) -> Json:
    return {
        "cause": miss.cause,
        "path": miss.path,
        "offset": miss.offset,
        "lost_tokens": miss.tokens,
        "cost_usd": rounded(miss.cost_usd),
        "fix": miss.fix,
        "lesson": LESSON_FOR_KIND[miss.kind],
        "kind": miss.kind.id,
        "summary": miss.summary,
        "against": origin and origin.earlier + 1,
        "basis": miss.basis,
        "evidence": miss.evidence,
        "remark": miss.remark or None,
        "suspects": miss.suspects,
    }


def _compaction(compaction: Compaction) -> Json:
    return {
        "request": compaction.request + 1,
        "summary_request": None if compaction.summary is None else compaction.summary + 1,
        "by_server": compaction.by_server,
        "shared_prefix": compaction.shared_prefix,
        "cost_usd": rounded(compaction.cost.usd),
    }


def _requests(analysis: Analysis) -> Iterator[Json]:
    threads = analysis.threads
    played = zip(analysis.calls, analysis.replay.turns(), threads.parents, threads.names, strict=True)
    for index, (call, turn, parent, thread) in enumerate(played):
        usage, loss, predicted = call.usage, turn.loss, turn.predicted
        is_reported = usage and turn.tokens and not predicted
        tokens, counted_by = (turn.tokens, "reported") if is_reported else analysis.size(index)
        yield {
            "request": index + 1,
            "time": call.time.isoformat() if call.time else None,
            "session": call.session,
            "model": call.request.model,
            "thread": thread,
            "parent": None if parent is None else parent + 1,
            "tokens": tokens,
            "counted_by": counted_by,
            "reported": usage.counts() if usage else None,
            "predicted": predicted
            and dict(
                zip(USAGE_FIELDS, (predicted.uncached, predicted.written, predicted.read), strict=False)
            ),
            "cost_usd": rounded(turn.bill.cost) if turn.bill else None,
            "miss": _miss(loss, turn.origin) if loss and turn.miss else None,
            "unshared": _miss(loss, turn.origin) if loss and turn.unshared else None,
            "api_miss_reason": call.miss_reason or None,
            "error": call.failure or None,
        }


def report_document(analysis: Analysis, streamed: bool = False) -> Json:
    summary, files = analysis.summary, analysis.recording.files
    skipped = map(asdict, analysis.recording.skipped)  # Counting a request may add to them.
    return {
        "schema": SCHEMA,
        "prices_date": table_date().isoformat(),
        "target_hit_rate": TARGET_HIT_RATE,
        "totals": _totals(summary.totals) | {"compaction_usd": rounded(summary.compaction_cost.usd)},
        "by_cause": list(map(_waste, summary.totals.by_cause)),
        "by_session": [
            {"session": session, "file": files.get(session), **_totals(totals)}
            for session, totals in summary.by_session.items()
        ],
        "by_model": [{"model": model, **_totals(totals)} for model, totals in summary.by_model.items()],
        "by_day": [{"day": day, **_totals(totals)} for day, totals in summary.by_day.items()],
        "compactions": list(map(_compaction, summary.compactions)),
        "requests": _requests(analysis) if streamed else list(_requests(analysis)),
        "skipped": skipped if streamed else list(skipped),
    }
