"""Prices the calls of a variant by replaying all of them.

A score is a cost in dollars, or at `USUAL_RATES` for a model that has no price. A ping is a warm-up request.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import astuple

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens
from ctxview.domain.calls import Call
from ctxview.engine.analysis import AnalysisConfig
from ctxview.engine.replay.replay import Replay
from ctxview.engine.replay.results import Predecessor
from ctxview.engine.report.totals import DollarSum, add_up
from ctxview.engine.threads.threads import Threads, find_threads
from ctxview.ingest.merging import in_time_order
from ctxview.util.fork import map_on_two_cores, on_second_core
from ctxview.util.processes import has_second_core

MIN_CALLS_TO_FORK = 1000  # With fewer calls, a second process saves too little time.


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


class TrafficPrice(NamedTuple):
    """What a plan keeps of a replay. The whole replay is too large to keep for every variant."""

    scores: list[float]  # The cost of each recorded call, including its pings.
    split: BilledTokens | None
    cost: DollarSum


class Pricer:
    def __init__(self, config: AnalysisConfig) -> None:
        self._config = config
        self._known: list[tuple[Traffic, TrafficPrice]] = []

    def prices(self, trials: Sequence[Traffic], threads: Threads | None) -> list[TrafficPrice]:
        """Replays each trial, unless other fixes have led to the same traffic.

        `threads` are those of the calls without the pings, if they are known and the same in all the trials.
        """
        known = list(map(self._known_price, trials))
        new = [each for each, price in zip(trials, known, strict=True) if price is None]
        if len(new) > 1 and _is_worth_a_fork(new):
            prices = map_on_two_cores(partial(self._price_on_one_core, threads), new)
        else:
            prices = [self._add_up(each, self._replay(threads, each)) for each in new]
        self._known += zip(new, prices, strict=True)
        remaining = iter(prices)
        return [price or next(remaining) for price in known]

    def pricing_ahead(
        self, trials: Sequence[Traffic], threads: Threads | None
    ) -> AbstractContextManager[None]:
        """Replays the trials in the background. After the `with` block, `prices` needs no time for them."""
        if not _is_worth_a_fork(trials):
            return nullcontext()
        return on_second_core(
            lambda: self.prices(trials, threads),
            lambda prices: self._known.extend(zip(trials, prices, strict=True)),
        )

    def price_from(self, traffic: Traffic, replay: Replay) -> TrafficPrice:
        """Returns the price of traffic that already has a replay."""
        price = self._add_up(traffic, replay)
        self._known.append((traffic, price))
        return price

    def _known_price(self, traffic: Traffic) -> TrafficPrice | None:
        return next((price for other, price in self._known if traffic.is_same_as(other)), None)

    def _replay(self, threads: Threads | None, traffic: Traffic) -> Replay:
        calls = traffic.in_order()
        threads = find_threads(calls) if threads is None or traffic.pings else threads
        predecessor_of = partial(Predecessor.of, threads, calls)
        return Replay(calls, predecessor_of, self._config.models, self._config.counter, finds_misses=False)

    def _price_on_one_core(self, threads: Threads | None, traffic: Traffic) -> TrafficPrice:
        replay = self._replay(threads, traffic)
        replay.result(len(replay.calls) - 1)  # `results` would use a second core, which another trial has.
        return self._add_up(traffic, replay)

    def _add_up(self, traffic: Traffic, replay: Replay) -> TrafficPrice:
        played, period = list(zip(replay.calls, replay.results(), strict=True)), self._config.period
        if period.is_limited:
            played = [each for each in played if period.includes(each[0].time)]
        owners = {call: index for index, call in (*enumerate(traffic.calls), *traffic.pings)}
        scores = [0.0] * len(traffic.calls)
        for call, result in played:
            scores[owners[call]] += result.bill.cost if result.bill else at_usual_rates(call, result.billed)
        totals = add_up(played)
        return TrafficPrice(scores, totals.split, totals.cost)


def at_usual_rates(call: Call, billed: BilledTokens | None) -> float:
    usage = call.billed_usage
    billed = billed or (BilledTokens.reported(usage, 0) if usage else BilledTokens())
    return USUAL_RATES.cost(billed, max(usage.output_tokens or 0, 0) if usage else 0)


def _is_worth_a_fork(trials: Sequence[Traffic]) -> bool:
    return bool(trials) and len(trials[0].calls) >= MIN_CALLS_TO_FORK and has_second_core()


def _is_same_call(one: Call, other: Call) -> bool:
    if one is other:
        return True
    return astuple(one.request) == astuple(other.request) and astuple(one)[1:] == astuple(other)[1:]
