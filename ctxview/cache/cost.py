"""What tokens cost: list prices, the multipliers that apply to a call, and the price of a miss."""

from __future__ import annotations

import re
from math import prod
from typing import NamedTuple

from ctxview.model.calls import Call
from ctxview.model.models import Model, ModelTable, Prices
from ctxview.model.usage import Pass

_MILLION = 1_000_000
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
        long = usage.written_1h
        if long is None:
            long = round(max(min(up_to_1h - usage.read, usage.written), 0))
        return cls(usage.read, long, usage.written - long, usage.uncached)

    @property
    def written(self) -> int:
        return self.written_1h + self.written_5m

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def hit_rate(self) -> float | None:
        return self.read / self.total if self.total else None


class Rates(NamedTuple):
    prices: Prices
    times: float
    output_times: float

    def cost(self, split: Split, output: int = 0) -> float:
        prices = self.prices
        prompt = sum(
            tokens * price
            for tokens, price in zip(
                split, (prices.read, prices.write_1h, prices.write_5m, prices.input), strict=True
            )
        )
        return (prompt * self.times + output * prices.output * self.output_times) / _MILLION

    def over_a_hit(self, split: Split, lost: int) -> float:
        """For the `lost` tokens that follow those read."""
        long = min(lost, split.written_1h)
        short = min(lost - long, split.written_5m)
        return self.cost(Split(0, long, short, lost - long - short)) - self.cost(Split(read=lost))


class Bill(NamedTuple):
    """In US dollars."""

    cost: float
    without_cache: float
    compaction: float = 0.0  # The part that the server spent on a summary.


def priced_model(call: Call, models: ModelTable) -> Model:
    served = models[call.served_by]
    return served if served.prices else models[call.request.model]


def rates_for(call: Call, model: Model, tokens: int) -> Rates | None:
    """None if the price, or a multiplier that applies, is not known."""
    multipliers = _multipliers(call, model)
    if model.prices is None or None in multipliers:
        return None
    times = prod(multiplier or 0.0 for multiplier in multipliers)
    long = model.long_prompt
    if long and tokens > long.above and (not long.until or (call.time and call.time.date() < long.until)):
        output_times = long.times if long.output_times is None else long.output_times
        return Rates(model.prices, times * long.times, times * output_times)
    return Rates(model.prices, times, times)


def _multipliers(call: Call, model: Model) -> list[float | None]:
    """The response says what was applied. Failing that, the request says what was asked for."""
    request, usage, table = call.request, call.billed_usage, model.multipliers

    def said(name: str) -> object:
        return getattr(usage, name, None) or request.params.get(name)

    applies = (
        (table.batch, call.batch_id or (usage is not None and usage.service_tier == "batch")),
        (table.us_only, said("inference_geo") == "us"),
        (table.regional, request.platform == "bedrock" and _REGIONAL.search(request.model)),
        (table.fast, said("speed") == "fast" or request.model.endswith("-fast")),
    )
    return [times for times, on in applies if on]


def bill_for(call: Call, models: ModelTable, predicted: Split | None, up_to_1h: float) -> Bill | None:
    """From the usage, pass by pass. From the prediction there is only the input to price."""
    model, usage = priced_model(call, models), call.billed_usage
    passes = [] if predicted is None else [(model, predicted, 0, False)]
    if usage:
        replayed = None if call.usage else usage.first_pass
        passes = [
            (
                models[str(each.model)] if each.model else model,
                predicted if predicted and each is replayed else Split.reported(each, up_to_1h),
                max(each.output_tokens or 0, 0),
                each.type == "compaction",
            )
            for each in usage.billed_passes
        ]
    cost = without_cache = usage.web_searches * model.web_search if usage else 0.0
    compaction = 0.0
    for ran, split, output, compacts in passes:
        if (rates := rates_for(call, ran, split.total)) is None:
            return None
        paid = rates.cost(split, output)
        cost += paid
        compaction += paid * compacts
        without_cache += rates.cost(Split(uncached=split.total), output)
    return Bill(cost, without_cache, compaction) if passes else None
