"""Sends calls through one simulated cache in order, and only as far as a caller asks for results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable
from ctxview.claude.api.pricing import BilledTokens, Rates, bill_for, priced_model, rates_for
from ctxview.claude.api.ttl import DEFAULT_TTL
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.miss import Miss
from ctxview.domain.prompt import Prompt
from ctxview.domain.request import MissingPart
from ctxview.engine.diff.request_pair import Relationship
from ctxview.engine.replay.misses_from_usage import miss_from_usage
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.engine.replay.stated_causes import with_stated_cause
from ctxview.engine.threads.summaries import asks_for_summary
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.util.errors import CtxviewError
from ctxview.util.processes import has_second_core
from ctxview.util.progress import StepProgress, report_progress

if TYPE_CHECKING:
    from ctxview.engine.replay.full_requests import CacheReplay

_CALLS_PER_LOCK = 128
MIN_CALLS_TO_FORK = 3000
_NOT_REPLAYED = CallResult(None, None, None)


class Replay:
    def __init__(
        self,
        calls: Sequence[Call],
        predecessor_of: Callable[[int], Predecessor | None],
        models: ModelTable,
        counter: TokenCounter,
        size_of: Callable[[int], int | None] | None = None,
        refusing: bool = True,
        finds_misses: bool = True,
    ) -> None:
        """`size_of` returns the exact size of a request that has no usage, or None if that is unknown."""
        self.calls, self._finds_misses = calls, finds_misses
        self._predecessor_of, self._size_of, self._refusing = predecessor_of, size_of, refusing
        self.models, self._counter = models, counter
        self._results: list[CallResult] = []
        self._lock = Lock()
        self._abandoned = False

    def __iter__(self) -> Iterator[CallResult]:
        return map(self.result, range(len(self.calls)))

    @property
    def done(self) -> int:
        return len(self._results)

    def peek(self, index: int) -> CallResult | None:
        """Returns the result if it is ready, without waiting for it."""
        return self._results[index] if index < self.done else None

    def result(self, index: int) -> CallResult:
        results = self._results
        if index >= len(results):
            with self._lock:
                while index >= len(results):
                    if self._abandoned:
                        raise CtxviewError("the replay was abandoned")
                    batch = range(len(results), min(index + 1, len(results) + _CALLS_PER_LOCK))
                    self._play(batch, lambda _, result: results.append(result))
                    self._report()
        return results[index]

    def results(self) -> list[CallResult]:
        """Returns all results. Releases the lock regularly, so that a thread can get an early result."""
        if not self._results and self._is_worth_a_second_core():
            from ctxview.engine.replay.second_core import finish_on_two_cores

            finish_on_two_cores(self)
            self._report()
        while self.done < len(self.calls):
            self.result(min(self.done + _CALLS_PER_LOCK, len(self.calls)) - 1)
        return self._results

    def _report(self) -> None:
        report_progress(StepProgress("Replaying", self.done, len(self.calls)))

    def _is_worth_a_second_core(self) -> bool:
        """A second process must not ask the API for sizes, or be the one to find damage in a skimmed file."""
        if len(self.calls) < MIN_CALLS_TO_FORK or self._size_of or not has_second_core():
            return False
        return MissingPart.SETUP not in map(attrgetter("request.missing"), self.calls)

    def skipping_to(self, start: int, warm_up: list[int]) -> Replay:
        """Returns a replay that is at `start`, but has replayed only `warm_up` of the calls before it."""
        other = Replay(
            self.calls,
            self._predecessor_of,
            self.models,
            self._counter,
            None,
            self._refusing,
            self._finds_misses,
        )
        chosen, other.predecessors = set(warm_up), [None] * start + self.predecessors[start:]
        for index in warm_up:
            if (predecessor := self.predecessors[index]) and predecessor.earlier in chosen:
                other.predecessors[index] = predecessor
        other.adopt([_NOT_REPLAYED] * start)
        other._play(warm_up, other._results.__setitem__)
        return other

    def continue_from(self, earlier: Replay, start: int, warm_up: list[int]) -> None:
        """Takes the results before `start` from a replay of the same first calls, and replays the rest."""
        known = earlier.results()[:start]
        self.predecessors = [
            *earlier.predecessors[:start],
            *map(self._predecessor_of, range(start, len(self.calls))),
        ]
        later = self.skipping_to(start, warm_up)
        later._results[:] = known
        entries = later.cache_replay.cache.entries.by_key
        for simulated in (known[index].simulated for index in warm_up):
            if simulated and simulated.writer is not None and simulated.read_key in entries:
                entries[simulated.read_key].writer = simulated.writer
        self.adopt(later.results())

    def adopt(self, results: list[CallResult]) -> None:
        """Takes the results of the next calls from another replay."""
        self._results += results

    def rates(self, call: Call, tokens: int) -> Rates | None:
        """Returns the prices for a prompt of this size in this call, or None if they are unknown."""
        return rates_for(call, priced_model(call, self.models), tokens)

    def alive_at(self, now: float) -> dict[int, float]:
        """Returns the seconds left for each live cache entry, after the calls replayed so far."""
        return self.cache_replay.cache.entries.alive_at(now)

    def abandon(self) -> None:
        """Stops the replay, so that every thread that waits for a result gets an error."""
        self._abandoned = True

    def separate(
        self, calls: Sequence[Call], indexes: list[int], predecessor_of: Callable[[int], Predecessor | None]
    ) -> Replay:
        """Returns a replay with an empty cache, for modified copies of the calls at `indexes`."""
        size_of = self._size_of
        by_copy = size_of and (lambda n: size_of(indexes[n]))
        return Replay(calls, predecessor_of, self.models, self._counter, by_copy, refusing=False)

    def prompt_of(self, call: Call) -> Prompt:
        return lay_out(call.request, self.models[call.request.model])

    @cached_property
    def predecessors(self) -> list[Predecessor | None]:
        return list(map(self._predecessor_of, range(len(self.calls))))

    @cached_property
    def cache_replay(self) -> CacheReplay:
        from ctxview.engine.replay.full_requests import CacheReplay  # Most transcripts do not need this.

        return CacheReplay(self.calls, self.predecessors, self.models, self._counter, self._size_of)

    def _play(self, indexes: Sequence[int], keep: Callable[[int, CallResult], None]) -> None:
        """Replays these calls. One short loop for each step is much faster than one loop with all steps."""
        if not all(self.calls[index].request.missing for index in indexes):
            self.cache_replay.prepare(indexes)
        sent: dict[int, CallResult] = {}
        try:
            for index in indexes:
                sent[index] = self._send(index, sent)
        finally:  # If count_tokens fails, the calls before that one have changed the cache already.
            for index, result in sent.items():
                keep(index, result if result.refused else self._with_usage(self.calls[index], result))

    def _send(self, index: int, sent: dict[int, CallResult]) -> CallResult:
        """Sends a complete request through the cache. `sent` has what this gave for the latest calls."""
        call, predecessor, before, idle = self.calls[index], self.predecessors[index], None, None
        if predecessor:
            before = sent.get(predecessor.earlier) or self._results[predecessor.earlier]
            if before.refused:
                predecessor = _skip_refused(predecessor, before)
                before = sent.get(predecessor.earlier) or self._results[predecessor.earlier]
            if not predecessor.relationship.starts_thread:
                idle = call.seconds_since(self.calls[predecessor.earlier])
        cached = before.simulated if before else None
        hashes = (
            None if call.request.missing else self.cache_replay.hashes(index, predecessor if cached else None)
        )
        may_fail = self._refusing and not (call.usage or call.was_answered)
        if may_fail and (failed := self.cache_replay.failed(call, hashes, predecessor, idle)):
            miss = with_stated_cause(failed.detected_miss, call, None, None, idle)
            return replace(failed, detected_miss=miss)
        simulated = miss = None
        if hashes:
            simulated, miss = self.cache_replay.serve(index, hashes, predecessor, cached, self._finds_misses)
        return CallResult(predecessor, None, simulated, None, None, None, None, idle, miss)

    def _with_usage(self, call: Call, sent: CallResult) -> CallResult:
        """Completes a result from `_send` with the call's usage and its cost."""
        predecessor, simulated, idle, miss = sent.predecessor, sent.simulated, sent.idle, sent.detected_miss
        before = self._results[predecessor.earlier] if predecessor else None
        inherited = (
            before.ttl if before and predecessor and not predecessor.relationship.starts_thread else None
        )
        usage, report, tokens = call.usage, call.cache_report, call.reported_tokens
        up_to_1h = simulated.up_to_1h if simulated else math.inf if inherited == "1h" else 0
        reported = BilledTokens.reported(usage, up_to_1h) if usage else None
        if simulated:
            predicted = simulated.predicted
            ttl = last.breakpoint.ttl if (last := simulated.last_stored) else None
        else:
            predicted, ttl = None, reported.resulting_ttl(inherited) if reported else inherited or DEFAULT_TTL
            up_to_1h = math.inf if ttl == "1h" else 0
        as_sent = reported if report is usage else BilledTokens.reported(report, up_to_1h) if report else None
        # If either request is incomplete, only the usage can show a miss.
        if predecessor and before and not (simulated and before.simulated):
            earlier = self.calls[predecessor.earlier]
            miss = miss_from_usage(earlier, before, call, as_sent, predecessor, self.prompt_of)
        if miss or call.miss_reason:
            miss = with_stated_cause(miss, call, before.reported_as_sent if before else None, as_sent, idle)
        is_expected = False
        if miss and predecessor and (paid := as_sent or predicted):
            miss, is_expected = _mark_if_expected(self._priced(call, miss, paid), call, predecessor)
        tokens = tokens or (predicted.total if predicted else None)
        bill = bill_for(call, self.models, reported or predicted, up_to_1h)
        return CallResult(
            predecessor, tokens, simulated, reported, as_sent, bill, ttl, idle, miss, is_expected
        )

    def _priced(self, call: Call, miss: Miss, paid: BilledTokens) -> Miss:
        rates = self.rates(call, paid.total)
        cost = rates.extra_cost(paid, miss.tokens) if rates else None if miss.tokens else 0.0
        return miss._replace(cost_usd=cost, surviving_tokens=paid.read)


def _skip_refused(predecessor: Predecessor, refused: CallResult) -> Predecessor:
    """Returns the predecessor to use in place of a refused request, which left nothing in the cache."""
    if refused.predecessor is None or predecessor.relationship.starts_thread:
        return replace(predecessor, relationship=Relationship.NONE, continues=False)
    return replace(refused.predecessor, continues=predecessor.continues and refused.predecessor.continues)


def _mark_if_expected(miss: Miss, call: Call, predecessor: Predecessor) -> tuple[Miss, bool]:
    """Returns the miss as it should be counted, and whether it is expected and so not counted as a miss."""
    if predecessor.relationship.starts_thread and miss.kind is Kind.SIDE_REQUEST:
        return miss, True
    if not call.client.builds_requests or not miss.is_waste:
        return miss, False
    is_side_call = miss.kind is Kind.SIDE_REQUEST or (
        predecessor.is_side_thread and miss.kind in (Kind.NO_BREAKPOINT, Kind.BELOW_MINIMUM)
    )
    if is_side_call and call.request.has_reply and asks_for_summary(call.request):
        return miss._replace(cause=Cause.COMPACTION), False
    return miss, is_side_call or not call.request.has_reply
