"""The fix that moves the breakpoints: it searches for the cheapest set of up to four anchors.

A breakpoint saves money only where another request shares the prefix, so those positions are the candidates.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.lookback import previous_end
from ctxview.claude.api.ttl import marker_for
from ctxview.claude.api.validation import MAX_BREAKPOINTS
from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt, Slot
from ctxview.engine.cache.prefixes import ONE_CACHE, PrefixHashes, PrefixSizes
from ctxview.engine.cache.simulator import PromptCache, ServedCall
from ctxview.features.plan.anchors import LAST, PREVIOUS, SETUP, Anchor, Ttls, breakpoints_for, slots_for
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant, true_size

Placement = frozenset[Anchor]
_MAX_CANDIDATES = 10
_EXHAUSTIVE = 150_000  # Slots simulated in total (about a quarter second). Above this, the search is local.
_CALL_OVERHEAD = 100  # The fixed work of simulating a call, measured in slots.
_ENOUGH_CONVERSATIONS = 3
_ROUNDING = 1e-9
_MAX_PROGRAMS = 8  # Only the most expensive programs are searched. The others keep their breakpoints.
_FIRST_CALLS, _WORST_CALLS = 24, 6  # A longer program is searched on these, and then replayed in full.
_NO_BREAKPOINTS = "Remove the breakpoints. Too few written tokens are read again to pay for the writes."


class _Visit(NamedTuple):
    call: Call
    hashes: PrefixHashes
    continues: int | None  # The index of the visit whose reply this call contains.


class PlacementSearch:
    def __init__(self, scenario: Scenario, calls: Sequence[Call], chosen: list[int], is_sample: bool) -> None:
        self._scenario, self._scores = scenario, dict[tuple[Placement, str], float]()
        self._visits: list[_Visit] = []
        hashes: PrefixHashes | None = None
        numbers = {index: n for n, index in enumerate(chosen)}
        for index in chosen:
            call, predecessor = calls[index], scenario.recorded[index].result.predecessor
            prompt = scenario.prompt(call, hashes.prompt if hashes else None)
            hashes = PrefixHashes(prompt, ONE_CACHE.for_call(call, prompt), base=hashes)
            parent = predecessor.earlier if predecessor and predecessor.continues else -1
            has_grown = parent in numbers and call.request.message_count > calls[parent].request.message_count
            self._visits.append(_Visit(call, hashes, numbers[parent] if has_grown else None))
        conversations = sum(visit.continues is None for visit in self._visits)
        # A few conversations do not show how often one ends, so assume that each continues.
        self.required = self._moving() if is_sample or conversations < _ENOUGH_CONVERSATIONS else Placement()
        self._candidates = self._find_candidates()

    def score(self, placement: Placement, ttl: str) -> float:
        if (placement, ttl) not in self._scores:
            cache, served = PromptCache(self._scenario.recorded.config.counter), list[ServedCall]()
            for number, (call, hashes, continues) in enumerate(self._visits):
                placed = breakpoints_for(hashes.prompt, placement, Ttls(ttl, ttl))
                marked = hashes.marked([point for _, point in placed])
                parent = None if continues is None else served[continues]
                served.append(cache.serve(number, call, marked, true_size(call), parent)[0])
            costs = (self._scenario.score(each.call, each.simulated.predicted) for each in served)
            self._scores[placement, ttl] = sum(costs)
        return self._scores[placement, ttl]

    def best(self, ttl: str) -> Placement:
        room = range(MAX_BREAKPOINTS - len(self.required) + 1)
        placements = [self.required.union(more) for n in room for more in combinations(self._candidates, n)]
        effort = sum(len(visit.hashes.keys) + _CALL_OVERHEAD for visit in self._visits)
        if len(placements) * effort <= _EXHAUSTIVE:
            best = self._cheapest(placements, ttl)
        else:
            starts = [self.required, self.required | {SETUP, PREVIOUS, LAST}]
            best = self._cheapest([self._descend(start, ttl) for start in starts], ttl)
        # A breakpoint on the setup lets other conversations share it, even if this recording has none.
        is_shared = best & {SETUP, Anchor("tools")} or not best or len(best) == MAX_BREAKPOINTS
        if is_shared or not self._can_cache_setup():
            return best
        return self._cheapest([best | {SETUP}, best], ttl)

    def _can_cache_setup(self) -> bool:
        call, hashes, _ = self._visits[-1]
        sizes = PrefixSizes(hashes, self._scenario.recorded.config.counter, true_size(call), {})
        return sizes.prefix(SETUP.slots_in(hashes.prompt)) >= hashes.prompt.model.min_cached

    def _cheapest(self, placements: Sequence[Placement], ttl: str) -> Placement:
        """Returns the cheapest placement. In a tie, the first one wins."""
        least = min(self.score(placement, ttl) for placement in placements)
        return next(each for each in placements if self.score(each, ttl) <= least * (1 + _ROUNDING))

    def _descend(self, placement: Placement, ttl: str) -> Placement:
        """Drops, adds or swaps one anchor at a time, for as long as that helps."""
        while True:
            fewer = [placement - {anchor} for anchor in sorted(placement - self.required)]
            bases = [*fewer, placement] if len(placement) < MAX_BREAKPOINTS else fewer
            others = [base | {anchor} for base in bases for anchor in self._candidates]
            if (better := self._cheapest([*fewer, placement, *others], ttl)) == placement:
                return placement
            placement = better

    def _moving(self) -> Placement:
        """Returns the anchor that moves as a conversation grows: the end of what the next call resends."""
        pairs = [(self._visits[n].hashes, hashes) for _, hashes, n in self._visits if n is not None]
        ends = [(earlier.prompt, later.shared_with(earlier)) for earlier, later in pairs]
        back = Counter(
            prompt.length - shared
            for prompt, shared in ends
            if shared > max(previous_end(prompt), prompt.start_of("messages"))
        )
        return Placement(
            Anchor("last", blocks) for blocks, votes in back.most_common(1) if 2 * votes >= len(pairs)
        )

    def _find_candidates(self) -> list[Anchor]:
        votes: Counter[Anchor] = Counter()
        all_hashes = [visit.hashes for visit in self._visits]
        for number, later in enumerate(all_hashes):
            nearest = {later.shared_with(earlier): earlier for earlier in all_hashes[:number]}
            for shared, earlier in nearest.items():
                votes.update(
                    {*_writing_anchors(earlier.prompt, shared), *_reading_anchors(later.prompt, shared)}
                )
        ranked = sorted(votes, key=lambda anchor: (-votes[anchor], anchor.blocks, anchor.order))
        by_places: dict[tuple[int, ...], Anchor] = {}
        for anchor in (*self.required, SETUP, LAST, PREVIOUS, *ranked):
            by_places.setdefault(tuple(anchor.slots_in(hashes.prompt) for hashes in all_hashes), anchor)
        distinct = [anchor for places, anchor in by_places.items() if any(places)]
        return [anchor for anchor in distinct if anchor not in self.required][:_MAX_CANDIDATES]


def _writing_anchors(prompt: Prompt, shared: int) -> Iterator[Anchor]:
    """Yields the anchors that would have cached the `shared` slots that a later request resends."""
    system, messages, end = prompt.start_of("system"), prompt.start_of("messages"), prompt.length
    if shared > messages:
        yield Anchor("last", end - shared)
        # In the middle of a conversation, counting from the start would fit only this recording.
        if shared < end or not previous_end(prompt):
            yield Anchor("opening", shared - messages - 1)
    elif shared > system:
        yield Anchor("system", shared - system - 1)
    elif shared == system > 0:
        yield Anchor("tools")


def _reading_anchors(prompt: Prompt, shared: int) -> Iterator[Anchor]:
    """Yields the anchor that would read the `shared` slots after a turn that is too long for the lookback."""
    if prompt.start_of("messages") < shared <= previous_end(prompt):
        yield Anchor("previous", previous_end(prompt) - shared)


class _Marking(NamedTuple):
    """Where one call has its breakpoints, and where a placement would put them, by the slots they cover."""

    sent: tuple[tuple[int, str], ...]  # Each with its TTL.
    placed: dict[int, Slot]

    def is_moved(self, ttls: Ttls) -> bool:
        return self.sent != tuple([(covers, ttls.at(slot)) for covers, slot in self.placed.items()])


class BreakpointMover:
    def __init__(self, scenario: Scenario, before: PricedVariant) -> None:
        self._scenario, self._before = scenario, before
        # By a program's first call. The searches for different TTLs often choose the same placement.
        self._markings: dict[tuple[int, Placement], list[_Marking]] = {}

    def moved(self, ttls: Ttls | None = None) -> PricedVariant:
        """Moves a program's breakpoints if its total cost falls. Without `ttls`, it keeps its TTLs."""
        scenario, before = self._scenario, self._before
        calls, changes = list(before.variant.calls), list(before.variant.changes)
        repeated = [program for program in scenario.programs if len(program) > 1]
        repeated.sort(key=lambda program: -sum(before.scores[index] for index in program))
        edits: list[tuple[list[int], list[_Marking], Ttls]] = []
        for program in repeated[:_MAX_PROGRAMS]:
            chosen, last = _sample(scenario, before, program), scenario.prompt(calls[program[-1]])
            new_ttls = ttls or _ttls_of(last)
            # Search with one TTL. Otherwise dropping a 1h breakpoint would look like a better placement.
            search = PlacementSearch(scenario, calls, chosen, is_sample=chosen != program)
            placement = search.best(new_ttls.history)
            markings = self._markings_of(program, placement)
            edits.append((program, markings, new_ttls))
            if any(each.is_moved(new_ttls) for each in markings):
                changes.append(_change(program[-1], last, placement, new_ttls))
        if len(changes) == len(before.variant.changes):
            return before
        for program, markings, new_ttls in edits:
            for index, marking in zip(program, markings, strict=True):
                call, markers = calls[index], [(slot, new_ttls.at(slot)) for slot in marking.placed.values()]
                request = scenario.editor.marked(call.request, markers)
                calls[index] = call if request is call.request else replace(call, request=request)
        return scenario.cheapest(before, *scenario.priced([Variant(calls, tuple(changes))], before.threads))

    def _markings_of(self, program: list[int], placement: Placement) -> list[_Marking]:
        if (program[0], placement) not in self._markings:
            self._markings[program[0], placement] = [
                _Marking(_places(prompt), slots_for(prompt, placement))
                for prompt in self._scenario.prompts(self._before.variant.calls, program)
            ]
        return self._markings[program[0], placement]


def _places(prompt: Prompt) -> tuple[tuple[int, str], ...]:
    return tuple([(point.covers, point.ttl) for point in prompt.breakpoints])


def _ttls_of(prompt: Prompt) -> Ttls:
    long = [point.ttl == "1h" for point in prompt.breakpoints] or [False]
    return Ttls("1h" if any(long) else "5m", "1h" if all(long) else "5m")


def _sample(scenario: Scenario, before: PricedVariant, program: list[int]) -> list[int]:
    """Returns the first calls, and the calls that lost the most tokens, each with the call before it."""
    if len(program) <= _FIRST_CALLS + 2 * _WORST_CALLS:
        return program
    results = {index: before.analysis[index].result for index in program[_FIRST_CALLS:]}
    lost = {index: result.detected_miss.tokens for index, result in results.items() if result.detected_miss}
    worst = sorted(lost, key=lost.__getitem__, reverse=True)[:_WORST_CALLS]
    wanted = {*program[:_FIRST_CALLS], *worst, *map(scenario.recorded.threads.earlier, worst)}
    return [index for index in program if index in wanted]


def _change(index: int, prompt: Prompt, placement: Placement, ttls: Ttls) -> PlanStep:
    if not placement:
        return PlanStep(Fix.PLACE_BREAKPOINTS, index, None, _NO_BREAKPOINTS)
    places = []
    for anchor in sorted(placement, key=lambda anchor: anchor.order):
        here = "".join(f" (here at {point.location})" for _, point in breakpoints_for(prompt, [anchor], ttls))
        places.append(anchor.words + here)
    listed = " and ".join(filter(None, (", ".join(places[:-1]), places[-1])))
    is_mixed = any(point.ttl != ttls.history for _, point in breakpoints_for(prompt, placement, ttls))
    mixed = ', with "ttl": "1h" before the messages' if is_mixed else ""
    mixed = ', with "ttl": "1h"' if ttls.history == "1h" else mixed
    words = f"In every request, put a breakpoint on {listed}, and nowhere else{mixed}:"
    return PlanStep(Fix.PLACE_BREAKPOINTS, index, None, words, marker_for(ttls.history))
