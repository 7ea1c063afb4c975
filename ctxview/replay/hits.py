"""A short cut for nearly every call of a transcript: one that read all that its parent left.

It gives the turn that the replay would, in a third of the time, and declines wherever that is in doubt.
"""

from __future__ import annotations

from ctxview.cache.cost import Bill, Rates, Split, priced_model, rates_for
from ctxview.model.calls import Call
from ctxview.model.models import ModelTable
from ctxview.replay.turns import Origin, Turn


class PlainHits:
    def __init__(self, models: ModelTable) -> None:
        self._models = models
        self._terms: object = None  # What the latest rates depend on.
        self._rates: Rates | None = None
        self._longest = 0.0  # Prompt that they hold for.

    def turn(self, earlier: Call, before: Turn, call: Call, origin: Origin) -> Turn | None:
        usage, request, left = call.usage, call.request, before.reported
        if not (usage and left and request.gap and origin.continues) or call.after_compaction:
            return None
        if (
            not (usage.is_one_pass and earlier.usage and earlier.usage.is_one_pass)
            or request.params
            or call.batch_id
        ):
            return None
        read, written, uncached = usage.cache_read_input_tokens, usage.written, usage.uncached
        if not (read and 0 < left.read + left.written_1h + left.written_5m <= read):
            return None
        terms = (
            call.served_by,
            request.model,
            usage.service_tier,
            usage.speed,
            usage.inference_geo,
            usage.model,
        )
        if terms != self._terms:
            model = priced_model(call, self._models)
            self._terms, self._rates = terms, None if usage.model else rates_for(call, model, 0)
            self._longest = model.long_prompt.above if model.long_prompt else float("inf")
        rates, tokens, long = self._rates, read + written + uncached, usage.written_1h
        if rates is None or tokens > self._longest or (written and long is None):
            return None
        ttl = ("1h" if long == written else "5m") if written else before.ttl or "5m"
        split, output = (
            Split(read, long or 0, written - (long or 0), uncached),
            max(usage.output_tokens or 0, 0),
        )
        bill = Bill(rates.cost(split, output), rates.without_cache(tokens, output))
        return Turn(origin, tokens, None, split, bill, ttl, call.seconds_since(earlier))
