"""What tokens cost: list prices, the multipliers that apply to a call, and the price of a miss."""

from __future__ import annotations

import re
from typing import NamedTuple, final

from msgspec import Struct

from ctxview.model.calls import Call
from ctxview.model.models import Model, ModelTable, Prices
from ctxview.model.usage import Pass, Usage

_MILLION = 1_000_000
_NO_USAGE = Usage()
_REGIONAL = re.compile(r"(?:^|/)(?!global\.)[a-z-]+\.anthropic\.")


class Split(NamedTuple):
    """A prompt's tokens by how they are billed, in the order that they stand in it."""

    read: int = 0
    written_1h: int = 0
    written_5m: int = 0
    uncached: int = 0

    @classmethod
    def reported(cls, usage: Pass, up_to_1h: float) -> Split:
        """Without a recorded split, what lies within the first `up_to_1h` tokens is written for an hour."""
        read, written, long = usage.read, usage.written, usage.written_1h
        if long is None:
            long = round(max(min(up_to_1h - read, written), 0))
        return cls(read, long, written - long, usage.uncached)

    @property
    def written(self) -> int:
        return self.written_1h + self.written_5m

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def hit_rate(self) -> float | None:
        return self.read / self.total if self.total else None


@final
class Rates(Struct, frozen=True):
    prices: Prices
    times: float
    output_times: float

    def cost(self, split: Split, output: int = 0) -> float:
        prices, (read, long, short, uncached) = self.prices, split
        prompt = (
            read * prices.read + long * prices.write_1h + short * prices.write_5m + uncached * prices.input
        )
        return (prompt * self.times + output * prices.output * self.output_times) / _MILLION

    def without_cache(self, tokens: int, output: int) -> float:
        prices = self.prices
        return (tokens * prices.input * self.times + output * prices.output * self.output_times) / _MILLION

    def over_a_hit(self, split: Split, lost: int) -> float:
        """For the `lost` tokens that follow those read."""
        long = min(lost, split.written_1h)
        short = min(lost - long, split.written_5m)
        return self.cost(Split(0, long, short, lost - long - short)) - self.cost(Split(read=lost))


@final
class Bill(Struct, frozen=True, gc=False):
    """In US dollars."""

    cost: float
    without_cache: float
    compaction: float = 0.0  # The part that the server spent on a summary.


def priced_model(call: Call, models: ModelTable) -> Model:
    served = models[call.served_by]
    return served if served.prices else models[call.request.model]


def rates_for(call: Call, model: Model, tokens: int) -> Rates | None:
    """None if the price, or a multiplier that applies, is not known."""
    times = 1.0
    for multiplier in _multipliers(call, model):
        if multiplier is None:
            return None
        times *= multiplier
    if model.prices is None:
        return None
    long = model.long_prompt
    if long and tokens > long.above and (not long.until or (call.time and call.time.date() < long.until)):
        output_times = long.times if long.output_times is None else long.output_times
        return Rates(model.prices, times * long.times, times * output_times)
    return Rates(model.prices, times, times)


def _multipliers(call: Call, model: Model) -> list[float | None]:
    """The response says what was applied. Failing that, the request says what was asked for."""
    request, usage, table = call.request, call.billed_usage or _NO_USAGE, model.multipliers
    applied = []
    if call.batch_id or usage.service_tier == "batch":
        applied.append(table.batch)
    if (usage.inference_geo or request.params.get("inference_geo")) == "us":
        applied.append(table.us_only)
    if "anthropic." in request.model and _REGIONAL.search(request.model):
        applied.append(table.regional)
    if (usage.speed or request.params.get("speed")) == "fast" or request.model.endswith("-fast"):
        applied.append(table.fast)
    return applied


def bill_for(call: Call, models: ModelTable, split: Split | None, up_to_1h: float) -> Bill | None:
    """From the usage, pass by pass. `split` is the request's own: as reported, or else as predicted."""
    model, usage = priced_model(call, models), call.billed_usage
    if usage is None:  # There is only the input to price.
        rates = rates_for(call, model, split.total) if split else None
        return Bill(rates.cost(split), rates.without_cache(split.total, 0)) if rates and split else None
    own = usage if usage is call.usage else usage.first_pass
    cost = without_cache = usage.web_searches * model.web_search if usage.server_tool_use else 0.0
    compaction = 0.0
    for each in usage.billed_passes:
        billed = split if split and each is own else Split.reported(each, up_to_1h)
        tokens, output = sum(billed), max(each.output_tokens or 0, 0)
        if (rates := rates_for(call, models[str(each.model)] if each.model else model, tokens)) is None:
            return None
        paid = rates.cost(billed, output)
        cost += paid
        without_cache += rates.without_cache(tokens, output)
        if each.type == "compaction":
            compaction += paid
    return Bill(cost, without_cache, compaction)
