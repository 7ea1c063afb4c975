"""Finds and names the miss of a request that is recorded in full.

A request misses if it could have read an entry that the earlier request left, but did not. The causes are
tried in a fixed order: no breakpoint, a divergence, an entry that matches but is not read, and finally a
reported read that is shorter than the cache rules predict.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ctxview.claude.api.lookback import LOOKBACK
from ctxview.claude.api.ttl import outlasts
from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.miss import Basis, Miss
from ctxview.engine.cache.simulator import (
    CacheEntry,
    Lookup,
    ServedCall,
    UnreadReason,
    timestamp_of,
)
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose, may_lose_more
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.replay.common_misses import (
    at_divergence,
    context_edited,
    expired,
    in_batch,
    never_stored,
    unexplained,
)
from ctxview.engine.tokens.sizes import NOISE, is_below_expected, near_minimum
from ctxview.util.format import duration


@dataclass(frozen=True)
class CallPair:
    """A call that is checked for a miss, and the earlier call that it is compared with."""

    earlier: ServedCall
    later: ServedCall
    relationship: Relationship
    lookup: Lookup
    found_is_sure: bool  # The call that wrote the entry in `lookup` has usage, so that call did not fail.

    @cached_property
    def requests(self) -> RequestPair:
        return RequestPair.of(self.earlier.hashes.prompt, self.later.hashes.prompt, self.relationship)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        return diagnose(self.requests)

    @property
    def idle(self) -> float:
        return self.later.call.seconds_since(self.earlier.call) or 0

    @property
    def minimum(self) -> int:
        return self.later.hashes.prompt.model.min_cached

    @cached_property
    def shared_slots(self) -> int:
        return self.later.hashes.shared_with(self.earlier.hashes)

    @property
    def read(self) -> int:
        return (self.later.call.cache_report or self.later.simulated.predicted).read

    def short_of(self, end: int) -> int:
        """Returns how many of the first `end` tokens were not read. Reported usage overrides a prediction."""
        beyond_rules = self.read - self.later.simulated.predicted.read
        return 0 if end - self.read <= max(min(beyond_rules, NOISE * end), 0) else end - self.read


def find_miss(pair: CallPair) -> Miss | None:
    if pair.relationship.starts_thread:
        return _diverged(pair) or _unshared_setup(pair)
    return _no_breakpoint(pair) or _diverged(pair) or _unread_entry(pair) or _short_read(pair)


def _no_breakpoint(pair: CallPair) -> Miss | None:
    if pair.later.simulated.breakpoints or outlasts(pair.idle, "1h"):
        return None
    shared = pair.lookup.sizes.prefix(pair.shared_slots)
    if shared < pair.minimum or not (lost := pair.short_of(shared)):
        return None
    return _breakpoint_miss(pair, "is sent again without a breakpoint", lost)


def _unshared_setup(pair: CallPair) -> Miss | None:
    """Returns a miss if a new conversation did not read the prefix that it shares with a similar one."""
    if pair.relationship is not Relationship.SIBLING or outlasts(pair.idle, "1h"):
        return None
    if unread := _unread_entry(pair):
        return unread if unread.kind in (Kind.RACE, Kind.TTL_EXPIRED) else None
    if any(each.breakpoint.covers == pair.shared_slots for each in pair.earlier.simulated.breakpoints):
        return None
    lost = pair.short_of(pair.lookup.sizes.prefix(pair.shared_slots))
    what = "matches an earlier conversation but has no breakpoint"
    return _breakpoint_miss(pair, what, lost) if lost >= pair.minimum else None


def _breakpoint_miss(pair: CallPair, what: str, lost: int) -> Miss:
    """Returns a miss for a missing breakpoint, with a fix that says where to put one."""
    summary = f"The prefix up to {pair.later.hashes.prompt.slots[pair.shared_slots - 1].location()} {what}"
    miss = Miss.of(Kind.NO_BREAKPOINT, summary, lost)
    # A breakpoint on the last block only adds cost, unless the next request contains all of this one.
    if pair.shared_slots < len(pair.earlier.hashes.prompt.slots):
        miss = miss._replace(fix="Put a breakpoint on the last block that stays the same.")
    with_ttl = f'{miss.fix} Give it "ttl": "1h" for pauses like this one.'
    return miss._replace(fix=with_ttl) if outlasts(pair.idle, "5m") else miss


def _diverged(pair: CallPair) -> Miss | None:
    stored, later = pair.earlier.simulated.stored, pair.later
    if not stored or later.hashes.has_prefix(stored[-1].breakpoint.covers, stored[-1].key):
        return None
    deepest, idle = stored[-1].breakpoint, pair.idle
    if pair.relationship.starts_thread and all(outlasts(idle, each.breakpoint.ttl) for each in stored):
        return None
    if later.hashes.workspace != pair.earlier.hashes.workspace:
        cached = min(_cached_tokens(pair.earlier), _cached_tokens(later))
        lost = 0 if pair.relationship.starts_thread else pair.short_of(cached)
        return Miss.of(Kind.WORKSPACE, "The request went to a different workspace", lost) if lost else None
    divergence, diagnosis = pair.requests.comparison.divergence, pair.diagnosis
    if divergence is None or diagnosis is None:
        return None
    if diagnosis.kind is Kind.COMPACTION:
        rewritten = min(_cached_tokens(pair.earlier), _cached_tokens(later)) - pair.read
        return at_divergence(divergence, diagnosis, max(rewritten, 0))
    end = 0 if diagnosis.expected else _readable_tokens(pair, diagnosis, deepest.covers)
    if end < (later.hashes.prompt.model.minimum or 0) or not (lost := pair.short_of(end)):
        return None
    if diagnosis.kind is Kind.THINKING_DROPPED and outlasts(idle, deepest.ttl):
        return expired(idle, deepest.ttl, lost)  # Thinking is dropped at every turn. The pause cost more.
    return at_divergence(divergence, diagnosis, lost)._replace(remark=_second_cause(pair, deepest.ttl))


def _cached_tokens(served: ServedCall) -> int:
    paid = served.call.cache_report or served.simulated.predicted
    return paid.read + paid.written


def _readable_tokens(pair: CallPair, diagnosis: Diagnosis, cached_slots: int) -> int:
    """Returns the predicted read plus the later cached tokens that are resent, or 0 if none are resent."""
    sizes, kept = pair.lookup.sizes, pair.later.simulated.predicted_to.slots
    if diagnosis.quotes:
        return min(_cached_tokens(pair.earlier), sizes.total)
    resent = 0.0
    for state, old, new in pair.requests.pairs:
        if old and new and state != "left" and old.position < cached_slots and new.position >= kept:
            # If a block grew, only its earlier size could have been read.
            share = min(len(old.slot.block.json) / len(new.slot.block.json), 1)
            resent += share * sizes.block(new.position)
    return sizes.prefix(kept) + round(resent + (0 if kept else sizes.opening)) if resent else 0


def _second_cause(pair: CallPair, ttl: str) -> str:
    predicted = pair.later.simulated.predicted.read
    if outlasts(pair.idle, ttl):
        return f"The {ttl} cache entry also expired during a pause of {duration(pair.idle)}. Fix that too."
    if is_below_expected(pair.read, predicted, exact=False) and not may_lose_more(pair.requests):
        return f"Even with this change, about {predicted:,} tokens should have been read from the cache."
    return ""


def _unread_entry(pair: CallPair) -> Miss | None:
    """Checks the entries that the earlier request wrote or read, longest first, for one that was not read."""
    simulated, unread = pair.earlier.simulated, pair.lookup.unread
    places = {each.breakpoint.covers: each.breakpoint.location for each in simulated.breakpoints}
    if simulated.read_to and simulated.read_to.location:
        places.setdefault(simulated.read_to.slots, simulated.read_to.location)
    for slots in sorted(places.keys() & unread.keys(), reverse=True):
        if pair.later.hashes.has_prefix(slots, pair.earlier.hashes.keys[slots]):
            lost = pair.short_of(pair.lookup.sizes.prefix(slots))
            if lost and (miss := _why_unread(pair, slots, places[slots], lost, *unread[slots])):
                return miss
    return None


def _why_unread(
    pair: CallPair, slots: int, location: Location, lost: int, reason: UnreadReason, entry: CacheEntry
) -> Miss | None:
    call, prompt, breakpoints = pair.later.call, pair.later.hashes.prompt, pair.later.simulated.breakpoints
    the_entry = f"the cache entry at {location}"
    if reason is UnreadReason.LOOKBACK:
        summary = f"No breakpoint is within {LOOKBACK} blocks of {the_entry}"
        return Miss.of(Kind.LOOKBACK_EXCEEDED, summary, lost)
    if reason is UnreadReason.EXPIRED:
        return expired(entry.idle(timestamp_of(call)), entry.ttl, lost)
    if reason is UnreadReason.RACE:
        basis: Basis = "documented" if pair.earlier.call.first_byte else "assumed"
        summary = "The request was sent before a parallel request had written the cache entry"
        return Miss.of(Kind.RACE, summary, lost)._replace(basis=basis)
    if reason is UnreadReason.UNMARKED:
        # A fork sets its breakpoint a little earlier on purpose, so that it writes nothing new.
        if (
            breakpoints
            and prompt.slots[breakpoints[-1].breakpoint.covers - 1].tier == prompt.slots[slots - 1].tier
        ):
            return None
        return Miss.of(Kind.NO_BREAKPOINT, f"No breakpoint is at or after {the_entry}", lost)
    if all(each.stored for each in breakpoints if each.breakpoint.covers >= slots):
        return None  # The prefix has just reached the minimum, so this is its first write.
    minimum = prompt.model.minimum
    if reason is UnreadReason.TOO_SHORT and minimum:
        summary = f"The prefix up to {location} is below this model's minimum of {minimum:,} tokens"
        is_sure = pair.later.call.cache_report or not near_minimum(lost, minimum)
        basis = "documented" if is_sure else "assumed"
        return Miss.of(Kind.BELOW_MINIMUM, summary, lost)._replace(basis=basis)
    return never_stored(lost, minimum) if reason is UnreadReason.NOT_STORED else None


def _short_read(pair: CallPair) -> Miss | None:
    found, later = pair.lookup.found, pair.later
    expected = later.simulated.predicted.read
    if found is None or not pair.found_is_sure or not is_below_expected(pair.read, expected, found.exact):
        return None
    lost, divergence = expected - pair.read, pair.requests.comparison.divergence
    if later.call.applied_edits:
        return context_edited(later.call, lost)
    if later.call.batch_id:
        return in_batch(lost)
    if divergence and pair.diagnosis and may_lose_more(pair.requests):
        return at_divergence(divergence, pair.diagnosis, lost)
    return unexplained(pair.earlier.call, later.call, lost)
