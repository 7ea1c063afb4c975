"""Finds the cheapest set of up to four anchors for one program, by trying them on the cache.

A breakpoint pays only where another request shares the prefix, so those places are the candidates.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ctxview.cache.engine import Cache
from ctxview.cache.lookback import previous_end
from ctxview.cache.prefixes import Chain
from ctxview.cache.refusals import MOST_BREAKPOINTS
from ctxview.cache.ruler import Ruler
from ctxview.model.calls import Call
from ctxview.model.prompt import Prompt
from ctxview.planner.anchors import LAST, PREVIOUS, SETUP, Anchor, Lifetimes, marks_for
from ctxview.planner.traffic import Traffic, true_size

Policy = frozenset[Anchor]
_MOST_CANDIDATES = 10
_EXHAUSTIVE = 150_000  # Slots served in all, about a quarter of a second. Past it, the search is local.
_SLOTS_A_CALL = 100  # What serving a call costs besides its slots.
_ENOUGH_CONVERSATIONS = 3
_ROUNDING = 1e-9


class _Visit(NamedTuple):
    call: Call
    chain: Chain
    continues: int | None  # The visit whose reply it holds.


class Search:
    def __init__(self, traffic: Traffic, calls: Sequence[Call], chosen: list[int], is_sample: bool) -> None:
        self._traffic, self._scores = traffic, dict[tuple[Policy, str], float]()
        self._visits: list[_Visit] = []
        chain, numbers = None, {index: n for n, index in enumerate(chosen)}
        for index in chosen:
            call, origin = calls[index], traffic.recorded.replay.turn(index).origin
            chain = Chain(traffic.prompt(call), call.workspace, like=chain)
            parent = origin.earlier if origin and origin.continues else -1
            has_grown = parent in numbers and call.request.message_count > calls[parent].request.message_count
            self._visits.append(_Visit(call, chain, numbers[parent] if has_grown else None))
        conversations = sum(visit.continues is None for visit in self._visits)
        # A few conversations do not show how often one ends, so each is taken to go on.
        self.required = self._moving() if is_sample or conversations < _ENOUGH_CONVERSATIONS else Policy()
        self._candidates = self._find_candidates()

    def score(self, policy: Policy, ttl: str) -> float:
        if (policy, ttl) not in self._scores:
            cache, score = Cache(self._traffic.recorded.counter), 0.0
            for number, (call, chain, continues) in enumerate(self._visits):
                marked = chain.marked(
                    [mark for _, mark in marks_for(chain.prompt, policy, Lifetimes(ttl, ttl))]
                )
                heard = -1 if continues is None else continues
                served, _ = cache.serve(number, call, marked, true_size(call), heard)
                score += self._traffic.score(call, served.predicted)
            self._scores[policy, ttl] = score
        return self._scores[policy, ttl]

    def best(self, ttl: str) -> Policy:
        room = range(MOST_BREAKPOINTS - len(self.required) + 1)
        policies = [self.required.union(more) for n in room for more in combinations(self._candidates, n)]
        effort = sum(len(visit.chain.keys) + _SLOTS_A_CALL for visit in self._visits)
        if len(policies) * effort <= _EXHAUSTIVE:
            best = self._cheapest(policies, ttl)
        else:
            starts = [self.required, self.required | {SETUP, PREVIOUS, LAST}]
            best = self._cheapest([self._descend(start, ttl) for start in starts], ttl)
        # It lets other conversations share the setup, whether or not this recording has any.
        is_shared = best & {SETUP, Anchor("tools")} or not best or len(best) == MOST_BREAKPOINTS
        return (
            best if is_shared or not self._can_cache_setup() else self._cheapest([best | {SETUP}, best], ttl)
        )

    def _can_cache_setup(self) -> bool:
        chain = self._visits[-1].chain
        ruler = Ruler(chain, self._traffic.recorded.counter, true_size(self._visits[-1].call), {})
        return ruler.prefix(SETUP.slots_in(chain.prompt)) >= chain.prompt.model.shortest_cached

    def _cheapest(self, policies: Sequence[Policy], ttl: str) -> Policy:
        """The first of those that cost the least."""
        least = min(self.score(policy, ttl) for policy in policies)
        return next(policy for policy in policies if self.score(policy, ttl) <= least * (1 + _ROUNDING))

    def _descend(self, policy: Policy, ttl: str) -> Policy:
        """Drops, adds or swaps one anchor at a time, for as long as that helps."""
        while True:
            fewer = [policy - {anchor} for anchor in sorted(policy - self.required)]
            bases = [*fewer, policy] if len(policy) < MOST_BREAKPOINTS else fewer
            others = [base | {anchor} for base in bases for anchor in self._candidates]
            if (better := self._cheapest([*fewer, policy, *others], ttl)) == policy:
                return policy
            policy = better

    def _moving(self) -> Policy:
        """The anchor that follows a conversation as it grows: the end of what the next request resends."""
        pairs = [(self._visits[n].chain, chain) for _, chain, n in self._visits if n is not None]
        ends = [(earlier.prompt, later.shared_with(earlier)) for earlier, later in pairs]
        back = Counter(
            len(prompt.slots) - shared
            for prompt, shared in ends
            if shared > max(previous_end(prompt), prompt.start_of("messages"))
        )
        return Policy(
            Anchor("last", blocks) for blocks, votes in back.most_common(1) if 2 * votes >= len(pairs)
        )

    def _find_candidates(self) -> list[Anchor]:
        votes: Counter[Anchor] = Counter()
        chains = [visit.chain for visit in self._visits]
        for number, later in enumerate(chains):
            nearest = {later.shared_with(earlier): earlier for earlier in chains[:number]}
            for shared, earlier in nearest.items():
                votes.update({*_naming(earlier.prompt, shared), *_looking_back(later.prompt, shared)})
        plainest = sorted(votes, key=lambda anchor: (-votes[anchor], anchor.blocks, anchor.order))
        by_places: dict[tuple[int, ...], Anchor] = {}
        for anchor in (*self.required, SETUP, LAST, PREVIOUS, *plainest):
            by_places.setdefault(tuple(anchor.slots_in(chain.prompt) for chain in chains), anchor)
        distinct = [anchor for places, anchor in by_places.items() if any(places)]
        return [anchor for anchor in distinct if anchor not in self.required][:_MOST_CANDIDATES]


def _naming(prompt: Prompt, shared: int) -> Iterator[Anchor]:
    """The anchors that would have written what a later request shares with this one."""
    system, messages, end = prompt.start_of("system"), prompt.start_of("messages"), len(prompt.slots)
    if shared > messages:
        yield Anchor("last", end - shared)
        # In the body of a conversation, a count from the start would fit this recording alone.
        if shared < end or not previous_end(prompt):
            yield Anchor("opening", shared - messages - 1)
    elif shared > system:
        yield Anchor("system", shared - system - 1)
    elif shared == system > 0:
        yield Anchor("tools")


def _looking_back(prompt: Prompt, shared: int) -> Iterator[Anchor]:
    """The anchor that would read it, after a turn too long for the lookback."""
    if prompt.start_of("messages") < shared <= previous_end(prompt):
        yield Anchor("previous", previous_end(prompt) - shared)
