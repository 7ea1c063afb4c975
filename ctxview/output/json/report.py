"""Builds the JSON of `ctxview report`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from ctxview.claude.api.model_table import table_date
from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.miss import Miss
from ctxview.engine.analysis import Analysis, Totalled
from ctxview.engine.report.compactions import Compaction
from ctxview.engine.report.sibling_writes import SiblingWrite
from ctxview.engine.report.totals import TARGET_HIT_RATE, CauseTotal, Totals
from ctxview.output.json.encode import SCHEMA, location_json, rounded, skipped_json
from ctxview.util.time import iso_time

if TYPE_CHECKING:
    from ctxview.output.json.schema import (
        CompactionJson,
        MissJson,
        ReportJson,
        RequestJson,
        SiblingWriteJson,
        SumsJson,
        WasteJson,
    )


def _totals(totals: Totals) -> SumsJson:
    usage = totals.usage or {}
    return {
        "requests": totals.requests,
        "input_tokens": usage.get("input_tokens"),
        "cache_creation_input_tokens": usage.get("cache_creation_input_tokens"),
        "cache_read_input_tokens": usage.get("cache_read_input_tokens"),
        "output_tokens": usage.get("output_tokens"),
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


def _waste(waste: CauseTotal) -> WasteJson:
    cause, misses, tokens, cost = waste
    return {"cause": cause, "misses": misses, "lost_tokens": tokens, "cost_usd": rounded(cost.usd)}


def _miss_json(miss: Miss, against: int | None) -> MissJson:
    return {
        "cause": miss.cause.value,
        **location_json(miss.location),
        "lost_tokens": miss.tokens,
        "cost_usd": rounded(miss.cost_usd),
        "fix": miss.fix,
        "lesson": miss.kind.lesson or "",
        "kind": miss.kind.id,
        "summary": miss.summary,
        "against": against,
        "basis": miss.basis,
        "evidence": miss.evidence,
        "remark": miss.remark or None,
        "suspects": list(miss.suspects),
        "trigger": miss.trigger.value if miss.trigger else None,
        "surviving_tokens": miss.surviving_tokens,
    }


def _compaction(compaction: Compaction) -> CompactionJson:
    return {
        "request": compaction.request + 1,
        "summary_request": None if compaction.summary is None else compaction.summary + 1,
        "by_server": compaction.by_server,
        "shared_prefix": compaction.shared_prefix,
        "cost_usd": rounded(compaction.cost.usd),
        "estimated_summary_usd": rounded(compaction.estimated_summary),
    }


def _sibling_write(write: SiblingWrite) -> SiblingWriteJson:
    return {
        "request": write.request + 1,
        "sibling_request": write.sibling + 1,
        "tokens": write.tokens,
        "cost_usd": rounded(write.cost_usd),
    }


def requests_json(analysis: Analysis) -> Iterator[RequestJson]:
    calls, results, threads = analysis.calls, analysis.replay.results(), analysis.threads
    indexes, names = analysis.part.indexes, threads.names
    for index in analysis.selected:
        call, result, parent = calls[index], results[index], threads.parents[index]
        usage, miss, predicted = call.usage, result.detected_miss, result.predicted
        is_reported = usage and result.tokens and (not predicted or call.reported_tokens)
        tokens, counted_by = (result.tokens or 0, "reported") if is_reported else analysis[index].size()
        yield {
            "request": indexes[index] + 1,
            "time": iso_time(call.time) if call.time else None,
            "session": call.session,
            "model": call.request.model,
            "thread": names[index],
            "parent": None if parent is None else indexes[parent] + 1,
            "tokens": tokens,
            "counted_by": counted_by,
            "reported": usage.counts() if usage else None,
            "predicted": _predicted(predicted) if predicted else None,
            "cost_usd": rounded(result.bill.cost) if result.bill else None,
            "miss": _miss_json(miss, result.predecessor and indexes[result.predecessor.earlier] + 1)
            if miss and result.miss
            else None,
            "unshared": None,
            "api_miss_reason": call.miss_reason or None,
            "error": call.failure or None,
        }


def _predicted(tokens: BilledTokens) -> dict[str, int]:
    read, for_1h, for_5m, uncached = tokens
    return {
        "input_tokens": uncached,
        "cache_creation_input_tokens": for_1h + for_5m,
        "cache_read_input_tokens": read,
    }


def _report(analysis: Totalled, requests: list[RequestJson]) -> ReportJson:
    summary, files = analysis.summary, analysis.recording.files
    return {
        "schema": SCHEMA,
        "prices_date": table_date().isoformat(),
        "fallback_priced_models": list(summary.fallback_priced),
        "target_hit_rate": TARGET_HIT_RATE,
        "totals": {
            **_totals(summary.totals),
            "compaction_usd": rounded(summary.compaction_cost.usd),
            "estimated_output_tokens": summary.totals.estimated_output,
        },
        "not_recorded": {
            "content": summary.caveats.without_content,
            "breakpoints": summary.caveats.unknown_breakpoints,
            "ttl": summary.caveats.unknown_ttl,
            "tools": summary.caveats.unlisted_tools,
            "parameters": summary.caveats.unknown_parameters,
        },
        "by_cause": list(map(_waste, summary.totals.by_cause)),
        "by_session": [
            {"session": session, "file": files.get(session), **_totals(totals)}
            for session, totals in summary.by_session.items()
        ],
        "by_model": [{"model": model, **_totals(totals)} for model, totals in summary.by_model.items()],
        "by_day": [{"day": day, **_totals(totals)} for day, totals in summary.by_day.items()],
        "by_prompt": [
            {"prompt": name or None, **_totals(each)} for name, each in analysis.groups.by_prompt.items()
        ],
        "by_tag": [
            {"tag": tag, "value": value, **_totals(totals)}
            for (tag, value), totals in analysis.groups.by_tag.items()
        ],
        "by_conversation": [
            {"conversation": name, **_totals(totals)}
            for name, totals in analysis.groups.by_conversation.items()
        ],
        "compactions": list(map(_compaction, summary.compactions)),
        "sibling_writes": list(map(_sibling_write, summary.sibling_writes)),
        "requests": requests,
        "skipped": skipped_json(analysis.recording.skipped),
    }


def report_json(analysis: Analysis) -> ReportJson:
    return _report(analysis, list(requests_json(analysis)))


def streamed_report_json(analysis: Totalled, requests: Iterator[RequestJson]) -> Mapping[str, object]:
    """Returns the same report with iterators for `json_parts`, so the requests are never all in memory."""
    # Counting a request may read text from its file and find damage, so `skipped` is read last.
    skipped = chain.from_iterable(map(skipped_json, [analysis.recording.skipped]))
    return {**_report(analysis, []), "requests": requests, "skipped": skipped}
