"""The fixes that a plan tries, the variants of a recording that they produce, and what a variant costs.

Sizes, times and output stay as recorded, so two variants differ only by their edits. A score is a cost in
dollars, or at `USUAL_RATES` for a model that has no price. A ping is a warm-up request.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens, bill_for
from ctxview.domain.calls import Call, PlannedCall
from ctxview.domain.location import Location
from ctxview.domain.prompt import Prompt, Tier
from ctxview.domain.request import Request
from ctxview.engine.analysis import Analysis
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.features.plan.editor import RequestEditor
from ctxview.ingest.merging import in_time_order
from ctxview.util.json import Json

WORTHWHILE = 0.001  # A saving below this share of the bill is only rounding.


class Fix(Enum):
    MOVE_VOLATILE = "Put changing text after the breakpoint"
    RESEND_UNCHANGED = "Resend text without any change"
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


class PlanStep(NamedTuple):
    """One change for the user to make, with one request as an example."""

    fix: Fix
    call: int  # An index into the recorded calls.
    location: Location | None
    words: str
    example: Json | None = None  # A part of a request, or a whole one.
    is_setting: bool = False  # The example is instead a line for Claude Code's settings.json.
    assumes: str = ""  # What the price of the change depends on, besides the recording.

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


@dataclass(frozen=True, eq=False)
class PricedVariant:
    variant: Variant
    analysis: Analysis  # The variant's calls and pings, as `report` would see them.
    scores: list[float]  # The cost of each recorded call, including its pings.

    @property
    def score(self) -> float:
        return sum(self.scores)


def is_cheaper(score: float, than: float) -> bool:
    return score < than * (1 - WORTHWHILE)


class Scenario:
    def __init__(self, recorded: Analysis) -> None:
        self.recorded = recorded
        self.editor = RequestEditor(call.request for call in recorded.calls if not call.request.missing)
        # The calls that can be rewritten. A program is a list of calls that seem to come from the same code.
        self.programs = _programs(recorded)
        self._program_of = {index: n for n, program in enumerate(self.programs) for index in program}
        self._ratios: dict[str, float] = {}
        # A client that builds its own requests is replayed from its usage, so its calls stay as recorded.
        calls = [
            call if call.client.builds_requests else self.planned(n) for n, call in enumerate(recorded.calls)
        ]
        self.current = self.replay(Variant(calls))

    def rewrites(self, index: int) -> bool:
        return index in self._program_of

    def prompt(self, call: Call) -> Prompt:
        return self.recorded.replay.prompt_of(call)

    def replay(self, variant: Variant) -> PricedVariant:
        owners = {call: index for index, call in (*enumerate(variant.calls), *variant.pings)}
        calls = in_time_order(list(owners))
        analysis = self.recorded if calls == self.recorded.calls else self.recorded.with_calls(calls)
        scores = [0.0] * len(variant.calls)
        for view in analysis.selected_views():
            call, result = view.call, view.result
            scores[owners[call]] += result.bill.cost if result.bill else _at_usual_rates(call, result.billed)
        return PricedVariant(variant, analysis, scores)

    def score(self, call: Call, billed: BilledTokens) -> float:
        bill = bill_for(call, self.recorded.config.models, billed, 0)
        return bill.cost if bill else _at_usual_rates(call, billed)

    def rewritten(
        self, variant: Variant, requests: Mapping[int, Request], changes: Iterable[PlanStep]
    ) -> Variant | None:
        """Returns the variant with these requests swapped in, or None if no request changed."""
        calls = list(variant.calls)
        edited = [index for index, request in requests.items() if request is not calls[index].request]
        for index in edited:
            calls[index] = replace(calls[index], request=requests[index])
        sized = [index for index in edited if true_size(calls[index])]
        counts = (self._counts(map(each.__getitem__, sized)) for each in (variant.calls, calls))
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
        return same or self.replay(Variant(calls, tuple(changes), tuple(pings)))

    def ratio(self, call: Call) -> float:
        """Returns real tokens per counted token. It is fixed for a model, so that a prefix keeps its size."""
        model = call.request.model
        if model not in self._ratios:
            same_model = (each for each in self.current.variant.calls if each.request.model == model)
            sized = next((each for each in same_model if true_size(each) and not each.request.missing), None)
            counts = self.recorded.config.counter.prompt(self.prompt(sized)).in_order() if sized else []
            counted = 0 if any(each.hidden for each in counts) else sum(each.tokens for each in counts)
            self._ratios[model] = (true_size(sized) or 0) / counted if sized and counted else 1
        return self._ratios[model]

    def _counts(self, calls: Iterable[Call]) -> Iterator[int]:
        hashes = None
        for call in calls:
            hashes = PrefixHashes(self.prompt(call), base=hashes)
            yield PrefixSizes(hashes, self.recorded.config.counter, None, {}).total

    def planned(self, index: int) -> Call:
        """Returns a recorded call without its cache counts, which the replay then predicts."""
        call = self.recorded.calls[index]
        if call.usage is None:
            is_replayed = call.planned is None and self.recorded[index].result.simulated
            size = self.recorded.api_size(index) if is_replayed else None
            return replace(call, planned=PlannedCall(size)) if size else call
        first = call.usage.first_pass
        planned = PlannedCall((first and first.prompt_tokens) or None, call.usage, self._warm(index))
        return replace(call, usage=None, planned=planned, applied_edits=(), miss_reason="", activity=None)

    def _warm(self, index: int) -> tuple[Tier, int] | None:
        """Returns the end of a read that was longer than predicted. Unrecorded calls cached that prefix."""
        simulated = self.recorded[index].result.simulated
        if not (simulated and simulated.read_to and simulated.read_to.slots > simulated.predicted_to.slots):
            return None
        prompt = self.recorded[index].prompt
        tier = prompt.slots[simulated.read_to.slots - 1].tier
        return tier, simulated.read_to.slots - prompt.start_of(tier)


def true_size(call: Call) -> int | None:
    return call.planned.tokens if call.planned else None


def _resized(call: Call, by: float) -> Call:
    assert call.planned and call.planned.tokens
    tokens = max(round(call.planned.tokens + by), 1)
    return replace(call, planned=replace(call.planned, tokens=tokens))


def _at_usual_rates(call: Call, billed: BilledTokens | None) -> float:
    usage = call.billed_usage
    billed = billed or (BilledTokens.reported(usage, 0) if usage else BilledTokens())
    return USUAL_RATES.cost(billed, max(usage.output_tokens or 0, 0) if usage else 0)


def _programs(recorded: Analysis) -> list[list[int]]:
    """Returns the calls that can be rewritten, for each program that has calls in the period."""
    roots, programs = recorded.threads.programs(), defaultdict[int, list[int]](list)
    for index, result in enumerate(recorded.replay):
        if result.simulated and not recorded.calls[index].client.builds_requests:
            programs[roots[index]].append(index)
    return [
        programs[root] for root in sorted({roots[index] for index in recorded.selected}) if root in programs
    ]
