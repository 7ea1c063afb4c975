"""What tokens cost: list prices, the multipliers that apply to a call, and the price of a miss."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple, final

from msgspec import Struct

from ctxview.claude.api.model_table import ModelTable
from ctxview.claude.api.ttl import DEFAULT_TTL
from ctxview.domain.calls import Call
from ctxview.domain.models import Model, Prices
from ctxview.domain.usage import ModelPass, Usage

_MILLION = 1_000_000
_NO_USAGE = Usage()
_REGIONAL = re.compile(r"(?:^|[/:])(?!global\.)[a-z-]+\.anthropic\.")


class BilledTokens(NamedTuple):
    """The tokens of a prompt, split by how they are billed. The fields are in prompt order."""

    read: int = 0
    written_1h: int = 0
    written_5m: int = 0
    uncached: int = 0

    @classmethod
    def reported(cls, usage: ModelPass, up_to_1h: float) -> BilledTokens:
        """Reads the usage. If it has no split by TTL, writes within the first `up_to_1h` tokens are 1h."""
        read, written, written_1h = (
            usage.read,
            usage.written,
            usage.written_1h if usage.cache_creation else None,
        )
        if written_1h is None:
            written_1h = round(min(up_to_1h - read, written)) if up_to_1h > read else 0
        return cls(read, written_1h, written - written_1h, usage.uncached)

    @classmethod
    def sum_of(cls, splits: Iterable[BilledTokens]) -> BilledTokens:
        return cls(*map(sum, zip(*splits, strict=True)))

    @classmethod
    def written_for(cls, ttl: str, tokens: int) -> BilledTokens:
        return cls(written_1h=tokens) if ttl == "1h" else cls(written_5m=tokens)

    def after_read(self, tokens: int) -> BilledTokens:
        """Returns the split of this many tokens after the cache read. Any beyond the writes are uncached."""
        for_1h = min(tokens, self.written_1h)
        for_5m = min(tokens - for_1h, self.written_5m)
        return BilledTokens(0, for_1h, for_5m, tokens - for_1h - for_5m)

    def with_more_read(self, tokens: int) -> BilledTokens:
        """Returns the split if the cache read were longer by this many tokens."""
        _, for_1h, for_5m, rest = self.after_read(tokens)
        uncached = min(rest, self.uncached)
        read = self.read + for_1h + for_5m + uncached
        return BilledTokens(
            read, self.written_1h - for_1h, self.written_5m - for_5m, self.uncached - uncached
        )

    def resulting_ttl(self, inherited: str | None) -> str:
        """Returns the shorter TTL if a call wrote with both. A call that wrote nothing keeps its parent's."""
        return "5m" if self.written_5m else "1h" if self.written_1h else inherited or DEFAULT_TTL

    @property
    def written(self) -> int:
        return self.written_1h + self.written_5m

    @property
    def total(self) -> int:
        read, for_1h, for_5m, uncached = self
        return read + for_1h + for_5m + uncached

    @property
    def hit_rate(self) -> float | None:
        return self.read / self.total if self.total else None


@final
class Rates(Struct, frozen=True):
    prices: Prices
    times: float
    output_times: float

    def cost(self, split: BilledTokens, output: int = 0) -> float:
        prices, (read, for_1h, for_5m, uncached) = self.prices, split
        prompt = (
            read * prices.read + for_1h * prices.write_1h + for_5m * prices.write_5m + uncached * prices.input
        )
        return (prompt * self.times + output * prices.output * self.output_times) / _MILLION

    @property
    def per_token(self) -> tuple[float, float, float, float]:
        """Returns the price of one token for each field of `BilledTokens`."""
        prices, times = self.prices, self.times / _MILLION
        return prices.read * times, prices.write_1h * times, prices.write_5m * times, prices.input * times

    def without_cache(self, tokens: int, output: int) -> float:
        prices = self.prices
        return (tokens * prices.input * self.times + output * prices.output * self.output_times) / _MILLION

    def extra_cost(self, split: BilledTokens, lost: int) -> float:
        """Returns how much more the `lost` tokens cost than a cache read. They follow the tokens read."""
        return self.cost(split.after_read(lost)) - self.cost(BilledTokens(read=lost))


# The usual price ratios rank the fixes for a model that has no price. They are never shown as dollars.
USUAL_RATES = Rates(Prices(input=1, write_5m=1.25, write_1h=2, read=0.1, output=5), 1, 1)


@final
class Bill(Struct, frozen=True, gc=False):
    """What one call cost, in US dollars."""

    cost: float
    without_cache: float
    compaction: float = 0.0  # The part of the cost that the server spent on writing a summary.
    other_models: tuple[tuple[str, Bill], ...] = ()  # The parts that are passes by another model.


def priced_model(call: Call, models: ModelTable) -> Model:
    served = models[call.served_by]
    return served if served.prices else models[call.request.model]


def rates_for(call: Call, model: Model, tokens: int) -> Rates | None:
    """Returns None if the price, or a multiplier that applies, is not known.

    The usage says which multipliers were applied. Without usage, the request says which were asked for.
    """
    request, usage, table = call.request, call.usage or call.billed_usage or _NO_USAGE, model.multipliers
    applied = []
    if call.batch_id or usage.service_tier == "batch":
        applied.append(table.batch)
    if (usage.inference_geo or request.params.get("inference_geo")) == "us":
        applied.append(table.us_only)
    if "anthropic." in request.model and _REGIONAL.search(request.model):
        applied.append(table.regional)
    if (usage.speed or request.params.get("speed")) == "fast" or request.model.endswith("-fast"):
        applied.append(table.fast)
    if model.prices is None or None in applied:
        return None
    times = math.prod([each or 0.0 for each in applied]) if applied else 1.0
    long = model.long_prompt
    if long and tokens > long.above and (not long.until or (call.time and call.time.date() < long.until)):
        output_times = long.times if long.output_times is None else long.output_times
        return Rates(model.prices, times * long.times, times * output_times)
    return Rates(model.prices, times, times)


def bill_for(call: Call, models: ModelTable, split: BilledTokens | None, up_to_1h: float) -> Bill | None:
    """Adds up the cost of each pass. `split` is the request's own tokens, as reported or else predicted."""
    model, usage = priced_model(call, models), call.usage or call.billed_usage
    if usage is None or (split and usage is call.usage and usage.is_one_plain_pass):
        if not (split and (rates := rates_for(call, model, tokens := split.total))):
            return None
        output = usage.billed_output if usage else 0
        return Bill(rates.cost(split, output), rates.without_cache(tokens, output))
    request_pass = usage if usage is call.usage else usage.first_pass
    cost = without_cache = usage.web_searches * model.web_search if usage.server_tool_use else 0.0
    compaction = 0.0
    other_models: tuple[tuple[str, Bill], ...] = ()
    for each in usage.billed_passes:
        billed = split if split and each is request_pass else BilledTokens.reported(each, up_to_1h)
        tokens = sum(billed)
        output = usage.billed_output if each is usage else max(each.output_tokens or 0, 0)
        if (rates := rates_for(call, models[str(each.model)] if each.model else model, tokens)) is None:
            return None
        paid, plain = rates.cost(billed, output), rates.without_cache(tokens, output)
        cost += paid
        without_cache += plain
        if each.model and models[str(each.model)].id != model.id:
            other_models += ((str(each.model), Bill(paid, plain)),)
        if each.type == "compaction":
            compaction += paid
    return Bill(cost, without_cache, compaction, other_models)
