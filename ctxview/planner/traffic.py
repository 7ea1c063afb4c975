"""A recording as calls whose cache figures are left to the replay, and what a version of them costs.

Sizes, times and output stay as recorded, so two versions differ by their edits alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.analysis import Analysis
from ctxview.cache.cost import Rates, Split, bill_for
from ctxview.cache.prefixes import Chain
from ctxview.cache.ruler import Ruler
from ctxview.formats.merging import in_order
from ctxview.model.calls import Call, Planned
from ctxview.model.models import Prices
from ctxview.model.prompt import Prompt, Tier
from ctxview.model.request import Request
from ctxview.planner.editing import Editor
from ctxview.planner.fixes import Change

WORTHWHILE = 0.001  # A smaller share of the bill is rounding.
# The usual ratios, to rank the fixes for a model that has no price. No sum of these is ever shown.
_STAND_IN = Rates(Prices(input=1, write_5m=1.25, write_1h=2, read=0.1, output=5), 1, 1)


class Draft(NamedTuple):
    calls: list[Call]  # One for each recorded call.
    changes: tuple[Change, ...] = ()
    pings: tuple[tuple[int, Call], ...] = ()  # Each with the index of the call that it keeps warm.


@dataclass(frozen=True, eq=False)
class Outcome:
    draft: Draft
    analysis: Analysis  # Of its calls and pings, as `report` would see them.
    scores: list[float]  # The cost of each recorded call, with that of its pings.

    @property
    def score(self) -> float:
        return sum(self.scores)


def is_cheaper(score: float, than: float) -> bool:
    return score < than * (1 - WORTHWHILE)


class Traffic:
    def __init__(self, recorded: Analysis) -> None:
        self.recorded = recorded
        self.editor = Editor(call.request for call in recorded.calls)
        # The calls that can be rewritten, in sets that seem to come from the same code.
        self.programs = _programs(recorded)
        self._program_of = {index: n for n, program in enumerate(self.programs) for index in program}
        self._ratios: dict[str, float] = {}
        self.current = self.replay(Draft([self._planned(index) for index in range(len(recorded.calls))]))

    def prompt(self, call: Call) -> Prompt:
        return self.recorded.replay.prompt_of(call)

    def replay(self, draft: Draft) -> Outcome:
        owners = {call: index for index, call in (*enumerate(draft.calls), *draft.pings)}
        analysis = self.recorded.over(in_order(list(owners)))
        scores = [0.0] * len(draft.calls)
        for call, turn in zip(analysis.calls, analysis.replay, strict=True):
            scores[owners[call]] += turn.bill.cost if turn.bill else _at_usual_ratios(call, turn.billed)
        return Outcome(draft, analysis, scores)

    def score(self, call: Call, split: Split) -> float:
        bill = bill_for(call, self.recorded.models, split, 0)
        return bill.cost if bill else _at_usual_ratios(call, split)

    def rewritten(
        self, draft: Draft, requests: Mapping[int, Request], changes: Iterable[Change]
    ) -> Draft | None:
        """With other content in some requests. None if they are all as they were."""
        calls = list(draft.calls)
        edited = [index for index, request in requests.items() if request is not calls[index].request]
        for index in edited:
            calls[index] = replace(calls[index], request=requests[index])
        sized = [index for index in edited if true_size(calls[index])]
        counts = (self._counts(map(each.__getitem__, sized)) for each in (draft.calls, calls))
        for index, before, after in zip(sized, *counts, strict=True):
            calls[index] = _grown(calls[index], self.ratio(calls[index]) * (after - before))
        return Draft(calls, (*draft.changes, *changes)) if edited else None

    def cheapest(self, first: Outcome, *others: Outcome) -> Outcome:
        """Each program's calls from the version that suits it best. The first holds unless it is beaten."""
        calls, winners = list(first.draft.calls), dict[int, Outcome]()
        for program in self.programs:
            winner = first
            for other in others:
                if is_cheaper(*(sum(each.scores[n] for n in program) for each in (other, winner))):
                    winner = other
            for index in program:
                calls[index], winners[index] = winner.draft.calls[index], winner
        chosen = dict.fromkeys(winners.values())
        changes = [each for won in chosen for each in won.draft.changes if winners.get(each.call) is won]
        pings = [each for won in chosen for each in won.draft.pings if winners.get(each[0]) is won]
        changes.sort(key=lambda change: self._program_of[change.call])
        pings.sort(key=lambda ping: self._program_of[ping[0]])
        known = (each for each in (*chosen, first) if each.draft.calls == calls)
        same = next((each for each in known if set(each.draft.pings) == set(pings)), None)
        return same or self.replay(Draft(calls, tuple(changes), tuple(pings)))

    def ratio(self, call: Call) -> float:
        """Of a model's true tokens to those counted. One figure, so that a prefix keeps one size."""
        model = call.request.model
        if model not in self._ratios:
            alike = (each for each in self.current.draft.calls if each.request.model == model)
            sized = next((each for each in alike if true_size(each) and not each.request.gap), None)
            counts = self.recorded.counter.prompt(self.prompt(sized)).in_order() if sized else []
            shown = 0 if any(each.hidden for each in counts) else sum(each.tokens for each in counts)
            self._ratios[model] = (true_size(sized) or 0) / shown if sized and shown else 1
        return self._ratios[model]

    def _counts(self, calls: Iterable[Call]) -> Iterator[int]:
        chain = None
        for call in calls:
            chain = Chain(self.prompt(call), like=chain)
            yield Ruler(chain, self.recorded.counter, None, {}).total

    def _planned(self, index: int) -> Call:
        call = self.recorded.calls[index]
        if call.usage is None:
            is_replayed = call.planned is None and self.recorded.replay.turn(index).served
            size = self.recorded.asked(index) if is_replayed else None
            return replace(call, planned=Planned(size)) if size else call
        first = call.usage.first_pass
        planned = Planned((first and first.prompt_tokens) or None, call.usage, self._warm(index))
        return replace(call, usage=None, planned=planned, applied_edits=(), miss_reason="")

    def _warm(self, index: int) -> tuple[Tier, int] | None:
        """What the API read beyond the prediction was put there by traffic that is not recorded."""
        served = self.recorded.replay.turn(index).served
        if not (served and served.read_to and served.read_to.slots > served.predicted_to.slots):
            return None
        prompt = self.recorded.prompt(index)
        tier = prompt.slots[served.read_to.slots - 1].tier
        return tier, served.read_to.slots - prompt.start_of(tier)


def true_size(call: Call) -> int | None:
    return call.planned.tokens if call.planned else None


def _grown(call: Call, by: float) -> Call:
    assert call.planned and call.planned.tokens
    tokens = max(round(call.planned.tokens + by), 1)
    return replace(call, planned=replace(call.planned, tokens=tokens))


def _at_usual_ratios(call: Call, split: Split | None) -> float:
    usage = call.billed_usage
    split = split or (Split.reported(usage, 0) if usage else Split())
    return _STAND_IN.cost(split, max(usage.output_tokens or 0, 0) if usage else 0)


def _programs(recorded: Analysis) -> list[list[int]]:
    """A call belongs with the one that it continues, or else with the latest that has a like setup."""
    threads, roots = recorded.threads, list[int]()
    for index, links in enumerate(zip(threads.parents, threads.nearest, strict=True)):
        roots.append(next((roots[link] for link in links if link is not None), index))
    programs: dict[int, list[int]] = defaultdict(list)
    for index, turn in enumerate(recorded.replay):
        if turn.served:
            programs[roots[index]].append(index)
    return list(programs.values())
