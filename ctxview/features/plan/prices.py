"""Prices the calls of a variant by replaying all of them.

A score is a cost in dollars, or at `USUAL_RATES` for a model that has no price. A ping is a warm-up request.
"""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import astuple

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens
from ctxview.domain.calls import Call
from ctxview.engine.analysis import Analysis
from ctxview.engine.replay.replay import Replay
from ctxview.engine.replay.results import Predecessor
from ctxview.engine.report.totals import DollarSum, add_up
from ctxview.engine.threads.threads import Threads, find_threads
from ctxview.ingest.merging import in_time_order


class Traffic(NamedTuple):
    calls: list[Call]  # One for each recorded call.
    pings: tuple[tuple[int, Call], ...]  # Each with the index of the call that it keeps warm.

    def in_order(self) -> list[Call]:
        return in_time_order([*self.calls, *(ping for _, ping in self.pings)])

    def is_same_as(self, other: "Traffic") -> bool:
        return (
            [index for index, _ in self.pings] == [index for index, _ in other.pings]
            and all(map(_is_same_call, self.calls, other.calls))
            and all(map(_is_same_call, map(itemgetter(1), self.pings), map(itemgetter(1), other.pings)))
        )


class Price(NamedTuple):
    """What a plan keeps of a replay. The whole replay is too large to keep for every variant."""

    scores: list[float]  # The cost of each recorded call, including its pings.
    split: BilledTokens | None
    cost: DollarSum


class Pricer:
    def __init__(self, recorded: Analysis) -> None:
        self._config = recorded.config
        self._known: list[tuple[Traffic, Price]] = []

    def price(self, traffic: Traffic, threads: Threads | None) -> Price:
        """Replays the traffic, unless other fixes have led to the same. Pass `threads` if they are known."""
        for other, price in self._known:
            if traffic.is_same_as(other):
                return price
        calls, config = traffic.in_order(), self._config
        predecessor_of = partial(_predecessor_for_price, threads or find_threads(calls), calls)
        return self.add_up(traffic, Replay(calls, predecessor_of, config.models, config.counter))

    def add_up(self, traffic: Traffic, replay: Replay) -> Price:
        """Returns the price of traffic that already has a replay."""
        played, period = list(zip(replay.calls, replay.results(), strict=True)), self._config.period
        if period.is_limited:
            played = [each for each in played if period.includes(each[0].time)]
        owners = {call: index for index, call in (*enumerate(traffic.calls), *traffic.pings)}
        scores = [0.0] * len(traffic.calls)
        for call, result in played:
            scores[owners[call]] += result.bill.cost if result.bill else at_usual_rates(call, result.billed)
        totals = add_up(played)
        price = Price(scores, totals.split, totals.cost)
        self._known.append((traffic, price))
        return price


def at_usual_rates(call: Call, billed: BilledTokens | None) -> float:
    usage = call.billed_usage
    billed = billed or (BilledTokens.reported(usage, 0) if usage else BilledTokens())
    return USUAL_RATES.cost(billed, max(usage.output_tokens or 0, 0) if usage else 0)


def _predecessor_for_price(threads: Threads, calls: Sequence[Call], index: int) -> Predecessor | None:
    """Leaves out a predecessor that serves only to explain a miss, which takes long and changes no price."""
    is_needed = index in threads.continuing or calls[index].request.missing
    return Predecessor.of(threads, calls, index) if is_needed else None


def _is_same_call(one: Call, other: Call) -> bool:
    if one is other:
        return True
    return astuple(one.request) == astuple(other.request) and astuple(one)[1:] == astuple(other)[1:]
