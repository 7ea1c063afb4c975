"""The fixes that a plan tries, the variants of a recording that they produce, and what a variant costs.

Sizes, times and output stay as recorded, so two variants differ only by their edits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.pricing import BilledTokens, bill_for
from ctxview.domain.blocks import Block
from ctxview.domain.calls import Call, PlannedCall
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.location import Location
from ctxview.domain.models import Model
from ctxview.domain.prompt import Prompt, Slot
from ctxview.domain.request import Request
from ctxview.engine.analysis import Analysis
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.diff.classify import moved_block
from ctxview.engine.diff.diagnosis import can_send_effort_as_message, diagnose
from ctxview.engine.diff.later_faults import Fault, faults_between
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.threads.threads import Threads
from ctxview.features.plan.editor import RequestEditor
from ctxview.features.plan.observations import Observations
from ctxview.features.plan.prices import Pricer, Traffic, TrafficPrice, at_usual_rates
from ctxview.util.json import Json
from ctxview.util.lineage import built_in_order

WORTHWHILE = 0.001  # A saving below this share of the bill is only rounding.


class Fix(Enum):
    MOVE_VOLATILE = "Put changing text after the breakpoint"
    RESEND_UNCHANGED = "Resend text without any change"
    KEEP_HISTORY = "Trim the history in larger steps"
    KEEP_THINKING = "Resend the thinking blocks"
    KEEP_BLOCK = "Leave a moving block where it is"
    EFFORT_MESSAGE = "Change the effort with a system message"
    PASS_BREAKPOINTS = "Let the breakpoints pass the gateway"
    ONE_PROVIDER = "Use one provider"
    SORT_TOOLS = "Send the tools in a fixed order"
    KEEP_TOOLS = "Send every tool in every request"
    DEFER_TOOLS = "Defer the tools that are never called"
    PLACE_BREAKPOINTS = "Put the breakpoints in the best places"
    TTL_5M = "Use the 5-minute TTL"
    TTL_1H = "Use the 1-hour TTL"
    TTL_MIXED = "Use the 1-hour TTL for the setup only"
    KEEP_ALIVE = "Keep the cache warm during pauses"
    SUBAGENT_TTL_5M = "Use the 5-minute TTL for subagents"
    SUBAGENT_TTL_1H = "Use the 1-hour TTL for subagents"
    COMPACT_WINDOW = "Compact earlier"
    COMPACT_BEFORE_PAUSE = "Compact before a long pause"
    CAP_TOOL_OUTPUT = "Limit the output of shell commands"
    ALL = "All useful fixes together"

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def title(self) -> str:
        return self.value


class StepTarget(NamedTuple):
    """The part of the traffic that a step is for."""

    prompt: str = ""
    tags: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Each name with its values.
    conversations: tuple[str, ...] = ()
    is_needed: bool = False  # The recording also has other traffic, or the user labelled this traffic.


class KnownFault(NamedTuple):
    """What the fixes need to know about a fault. The two prompts are too large to keep for every call."""

    kind: Kind
    is_in_history: bool
    old: Slot | None  # The earlier request's side of the divergence.
    is_effort: bool
    repeated: Block | None  # A block that moved to the newest turn without any change.


class PlanStep(NamedTuple):
    """One change for the user to make, with one request as an example."""

    fix: Fix
    call: int  # An index into the recorded calls.
    location: Location | None
    words: str
    example: Json | None = None  # A part of a request, or a whole one.
    is_setting: bool = False  # The example is instead a line for Claude Code's settings.json.
    assumes: str = ""  # What the price of the change depends on, besides the recording.
    target: StepTarget = StepTarget()

    @property
    def number(self) -> int:
        return self.call + 1


def settings_in(changes: Iterable[PlanStep]) -> Json:
    """Returns the lines for Claude Code's settings.json."""
    return {
        name: value for each in changes if each.is_setting for name, value in (each.example or {}).items()
    }


class Variant(NamedTuple):
    calls: list[Call]  # One for each recorded call.
    changes: tuple[PlanStep, ...] = ()
    pings: tuple[tuple[int, Call], ...] = ()  # Each with the index of the call that it keeps warm.

    @property
    def traffic(self) -> Traffic:
        return Traffic(self.calls, self.pings)


@dataclass(frozen=True, eq=False)
class PricedVariant:
    variant: Variant
    price: TrafficPrice
    threads: Threads | None  # Those of the calls without the pings, if they are known.
    analyse: Callable[[], Analysis]

    @cached_property
    def analysis(self) -> Analysis:
        """Returns the variant's calls and pings, as `report` would see them."""
        return self.analyse()

    @property
    def scores(self) -> list[float]:
        return self.price.scores

    @cached_property
    def score(self) -> float:
        return sum(self.scores)


def is_cheaper(score: float, than: float) -> bool:
    return score < than * (1 - WORTHWHILE)


class Scenario:
    def __init__(self, recorded: Analysis) -> None:
        self.recorded = recorded
        self.bases = recorded.threads.bases()
        # The calls that can be rewritten. A program is a list of calls that seem to come from the same code.
        self.programs = _programs(recorded)
        self._program_of = {index: n for n, program in enumerate(self.programs) for index in program}
        self._ratios: dict[str, float] = {}
        self._faults: dict[tuple[PricedVariant, int], list[KnownFault]] = {}
        self.pricer = Pricer(recorded.config)
        # A client that builds its own requests is replayed from its usage, so its calls stay as recorded.
        calls = [
            call if call.client.builds_requests else self.planned(n) for n, call in enumerate(recorded.calls)
        ]
        self.current = self.replay(Variant(calls))

    @cached_property
    def editor(self) -> RequestEditor:
        return RequestEditor(call.request for call in self.recorded.calls if not call.request.missing)

    @cached_property
    def _observations(self) -> Observations:
        return Observations(self.recorded)

    def rewrites(self, index: int) -> bool:
        return index in self._program_of

    def model_of(self, call: Call) -> Model:
        return self.recorded.config.models[call.request.model]

    def prompt(self, call: Call, base: Prompt | None = None) -> Prompt:
        return lay_out(call.request, self.model_of(call), base)

    def prompts(self, calls: Sequence[Call], indexes: Sequence[int]) -> Iterator[Prompt]:
        """Yields the prompts of the calls at these indexes. Each takes time only for its new blocks."""
        return built_in_order(indexes, self.bases, lambda index, base: self.prompt(calls[index], base))

    def continued_in(self, program: list[int]) -> Iterator[tuple[int, int]]:
        """Yields the index of each call that extends another call of the program, with that call's index."""
        threads = self.recorded.threads
        for index in program:
            parent = threads.parents[index]
            if parent is not None and index in threads.continuing and self.rewrites(parent):
                yield index, parent

    def faults(self, priced: PricedVariant, index: int) -> list[KnownFault]:
        """Returns the faults between a call of a variant and the call that it extends in the recording."""
        if (priced, index) not in self._faults:
            self._faults[priced, index] = list(map(_known, self._find_faults(priced, index)))
        return self._faults[priced, index]

    def _find_faults(self, priced: PricedVariant, index: int) -> Iterable[Fault]:
        view, recorded = priced.analysis[index], self.recorded[index]
        parent = self.recorded.threads.parents[index]
        assert parent is not None
        if priced.analysis.threads.parents[index] == parent and view.relationship is recorded.relationship:
            diagnosis = view.diagnosis  # Other fixes need it too, so it is found only once.
            return faults_between(view.pair, diagnosis) if diagnosis and view.pair else ()
        requests = RequestPair.of(priced.analysis[parent].prompt, view.prompt, recorded.relationship)
        return faults_between(requests, diagnose(requests))

    def replay(self, variant: Variant) -> PricedVariant:
        """Prices a variant and keeps its analysis, for the fixes that build on it."""
        analysis = self.analysis_of(variant)
        price = self.pricer.price_from(variant.traffic, analysis.replay)
        return PricedVariant(variant, price, None if variant.pings else analysis.threads, lambda: analysis)

    def priced(self, variants: Sequence[Variant], threads: Threads | None = None) -> list[PricedVariant]:
        """Is faster than `replay`, and needs less memory, if only the prices are likely to be used.

        Pass the `threads` of a variant that differs from these only in its markers and pings.
        """
        prices = self.pricer.prices([variant.traffic for variant in variants], threads)
        return [
            PricedVariant(variant, price, threads, partial(self.analysis_of, variant))
            for variant, price in zip(variants, prices, strict=True)
        ]

    def analysis_of(self, variant: Variant) -> Analysis:
        calls = variant.traffic.in_order()
        return self.recorded if calls == self.recorded.calls else self.recorded.with_calls(calls)

    def score(self, call: Call, billed: BilledTokens) -> float:
        bill = bill_for(call, self.recorded.config.models, billed, 0)
        return bill.cost if bill else at_usual_rates(call, billed)

    def rewritten(
        self, variant: Variant, requests: Mapping[int, Request], changes: Iterable[PlanStep]
    ) -> Variant | None:
        """Returns the variant with these requests swapped in, or None if no request changed."""
        calls = list(variant.calls)
        edited = [index for index, request in requests.items() if request is not calls[index].request]
        for index in edited:
            calls[index] = replace(calls[index], request=requests[index])
        sized = [index for index in edited if true_size(calls[index])]
        counts = (self._counts(each, sized) for each in (variant.calls, calls))
        for index, before, after in zip(sized, *counts, strict=True):
            calls[index] = _resized(calls[index], self.ratio(calls[index]) * (after - before))
        return Variant(calls, (*variant.changes, *changes)) if edited else None

    def cheapest(self, first: PricedVariant, *others: PricedVariant) -> PricedVariant:
        """Combines the cheapest variant of each program. `first` is kept unless another is cheaper."""
        calls, winners = list(first.variant.calls), dict[int, PricedVariant]()
        for program in self.programs:
            winner = first
            for other in others:
                if is_cheaper(*(sum(each.scores[n] for n in program) for each in (other, winner))):
                    winner = other
            for index in program:
                calls[index], winners[index] = winner.variant.calls[index], winner
        chosen = dict.fromkeys(winners.values())
        changes = [each for won in chosen for each in won.variant.changes if winners.get(each.call) is won]
        pings = [each for won in chosen for each in won.variant.pings if winners.get(each[0]) is won]
        changes.sort(key=lambda change: self._program_of[change.call])
        pings.sort(key=lambda ping: self._program_of[ping[0]])
        known = (each for each in (*chosen, first) if each.variant.calls == calls)
        same = next((each for each in known if set(each.variant.pings) == set(pings)), None)
        threads = first.threads if all(each.threads is first.threads for each in chosen) else None
        return same or self.priced([Variant(calls, tuple(changes), tuple(pings))], threads)[0]

    def ratio(self, call: Call) -> float:
        """Returns real tokens per counted token. It is fixed for a model, so that a prefix keeps its size."""
        model = call.request.model
        if model not in self._ratios:
            same_model = (each for each in self.current.variant.calls if each.request.model == model)
            sized = next((each for each in same_model if true_size(each) and not each.request.missing), None)
            counted = self.recorded.config.counter.prompt(self.prompt(sized)).known_total() if sized else None
            self._ratios[model] = (true_size(sized) or 0) / counted if sized and counted else 1
        return self._ratios[model]

    def _counts(self, calls: Sequence[Call], indexes: Sequence[int]) -> Iterator[int]:
        def hashes_of(index: int, base: PrefixHashes | None) -> PrefixHashes:
            return PrefixHashes(self.prompt(calls[index], base.prompt if base else None), base=base)

        for hashes in built_in_order(indexes, self.bases, hashes_of):
            yield PrefixSizes(hashes, self.recorded.config.counter, None, {}).total

    def planned(self, index: int) -> Call:
        """Returns a recorded call without its cache counts, which the replay then predicts."""
        call = self.recorded.calls[index]
        if call.usage is None:
            is_replayed = call.planned is None and self.recorded[index].result.simulated
            size = self.recorded.api_size(index) if is_replayed else None
            return replace(call, planned=PlannedCall(size)) if size else call
        planned = self._observations.planned_call(index)
        return replace(call, usage=None, planned=planned, applied_edits=(), miss_reason="", activity=None)


def _known(fault: Fault) -> KnownFault:
    requests, divergence, diagnosis = fault
    moved = moved_block(requests, divergence) if diagnosis.kind is Kind.BLOCK_MOVED else None
    repeated = moved.block if moved and divergence.old and moved.renders_as(divergence.old) else None
    is_in_history = divergence.cause is Cause.MESSAGES_CHANGED
    is_effort = can_send_effort_as_message(requests, divergence)
    return KnownFault(diagnosis.kind, is_in_history, divergence.old, is_effort, repeated)


def true_size(call: Call) -> int | None:
    return call.planned.tokens if call.planned else None


def _resized(call: Call, by: float) -> Call:
    assert call.planned and call.planned.tokens
    tokens = max(round(call.planned.tokens + by), 1)
    return replace(call, planned=replace(call.planned, tokens=tokens))


def _programs(recorded: Analysis) -> list[list[int]]:
    """Returns the calls that can be rewritten, for each program that has calls in the period."""
    roots, programs = recorded.threads.programs(), defaultdict[int, list[int]](list)
    for index, result in enumerate(recorded.replay.results()):
        if result.simulated and not recorded.calls[index].client.builds_requests:
            programs[roots[index]].append(index)
    return [
        programs[root] for root in sorted({roots[index] for index in recorded.selected}) if root in programs
    ]
