"""A short cut for nearly every call of a transcript: one that read all that its parent left.

It gives the turn that the replay would, in far less time, and declines wherever that is in doubt.
"""

from __future__ import annotations

from ctxview.cache.cost import Bill, Rates, Split, priced_model, rates_for
from ctxview.model.calls import Call
from ctxview.model.models import ModelTable
from ctxview.replay.from_usage import ttl_left
from ctxview.replay.turns import Origin, Turn


class PlainHits:
    def __init__(self, models: ModelTable) -> None:
        self._models = models
        self._latest: object = object()  # The last usage that was found to be of one pass.
        self._terms: object = None  # What the latest rates depend on.
        self._rates: Rates | None = None
        self._longest = 0.0  # Prompt that they hold for.

    def turn(self, earlier: Call, before: Turn, call: Call, origin: Origin) -> Turn | None:
        usage, request, left = call.usage, call.request, before.reported
        if not (usage and left and request.gap and origin.continues) or call.after_compaction:
            return None
        if request.params or call.batch_id or not usage.is_one_pass:
            return None
        if earlier.usage is not self._latest and not (earlier.usage and earlier.usage.is_one_pass):
            return None
        self._latest = usage
        read, written, uncached = (
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
            usage.input_tokens,
        )
        if read is None or written is None or uncached is None or written < 0 or uncached < 0:
            return None
        if not 0 < left.read + left.written_1h + left.written_5m <= read:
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
        rates, tokens, long = self._rates, read + written + uncached, usage.written_1h if written else 0
        output = usage.output_tokens or 0
        if rates is None or tokens > self._longest or long is None or output < 0:
            return None
        ttl = ttl_left(written, long, before.ttl)
        split = Split(read, long, written - long, uncached)
        bill = Bill(rates.cost(split, output), rates.without_cache(tokens, output))
        return Turn(origin, tokens, None, split, bill, ttl, call.seconds_since(earlier))
