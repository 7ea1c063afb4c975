"""A recording's totals in Prometheus's text format. They are gauges, since each run starts from zero."""

from ctxview.engine.analysis import Totalled
from ctxview.output.json.encode import rounded
from ctxview.output.text.layout import visible

_GAUGES = {
    "requests": ("Calls in the recording.",),
    "tokens": ("Tokens by how they were billed.", "kind"),
    "cache_hit_ratio": ("Tokens read from the cache, divided by all input tokens.",),
    "cost_dollars": ("Cost at list prices. Absent for a model that has no price.",),
    "misses": ("Cache misses other than compactions.", "cause"),
    "lost_tokens": ("Tokens that should have been read from the cache, and were not.", "cause"),
    "wasted_dollars": ("The extra cost of the misses, compared with cache hits.", "cause"),
}
_SKIPPED_GAUGES = {
    "lines": "Lines or entries that could not be read. Their calls are missing from the other gauges.",
    "calls": "Calls that did not go to Claude.",
    "files": "Files in a folder that were not read.",
}


def as_prometheus(analysis: Totalled) -> bytes:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    gauges = {
        name: Gauge(f"ctxview_{name}", about, ["model", *labels], registry=registry)
        for name, (about, *labels) in _GAUGES.items()
    }

    def put(name: str, value: float | None, *labels: str) -> None:
        if value is not None:
            gauges[name].labels(*map(visible, labels)).set(value)

    for model, totals in analysis.summary.by_model.items():
        put("requests", totals.requests, model)
        for kind in ("read", "written", "uncached"):
            put("tokens", totals.split and getattr(totals.split, kind), model, kind)
        put("tokens", totals.usage["output_tokens"] if totals.usage else None, model, "output")
        put("cache_hit_ratio", totals.hit_rate, model)
        put("cost_dollars", rounded(totals.cost.usd), model)
        for cause, misses, tokens, cost in totals.by_cause:
            put("misses", misses, model, cause)
            put("lost_tokens", tokens, model, cause)
            put("wasted_dollars", rounded(cost.usd), model, cause)
    left_out = [each for each in analysis.recording.skipped if each.is_unreadable or each.unit != "lines"]
    for unit, about in _SKIPPED_GAUGES.items():
        gauge = Gauge(f"ctxview_skipped_{unit}", about, registry=registry)
        gauge.set(sum(each.count for each in left_out if each.unit == unit))
    return generate_latest(registry)
