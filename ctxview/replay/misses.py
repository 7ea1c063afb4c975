"""Finds and names the miss of a request that is recorded in full.

A miss is cache that the earlier request left and this one could have read. The causes are tried in a fixed
order: no breakpoint, a divergence, an entry that matches but is not read, and last a read that the API
reported as shorter than the rules allow.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import final

from msgspec import Struct

from ctxview.cache.divergence import compare
from ctxview.cache.engine import Entry, Lookup, Served, Unread, falls_short, outlasts, seconds
from ctxview.cache.lookback import LOOKBACK
from ctxview.cache.prefixes import Chain
from ctxview.diff.case import Case, Tie
from ctxview.diff.diagnosis import Diagnosis, diagnose
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Basis, Loss, may_lose_more
from ctxview.model.calls import Call
from ctxview.model.words import duration
from ctxview.replay.causes import (
    UNKNOWN,
    at_divergence,
    context_edited,
    expired,
    in_batch,
    never_stored,
    unexplained,
)
from ctxview.tokens.sizes import NOISE, near_minimum


@final
class Visit(Struct, frozen=True):
    call: Call
    chain: Chain
    served: Served


@dataclass(frozen=True)
class Step:
    """From the earlier request to the one that is judged."""

    earlier: Visit
    later: Visit
    tie: Tie
    lookup: Lookup
    found_is_sure: bool  # The call that wrote the entry which was found has usage, so it did not fail.

    @cached_property
    def case(self) -> Case:
        before, after = self.earlier.chain.prompt, self.later.chain.prompt
        return Case(before, after, compare(before, after), self.tie)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        divergence = self.case.comparison.divergence
        return diagnose(self.case, divergence) if divergence else None

    @property
    def idle(self) -> float:
        return self.later.call.seconds_since(self.earlier.call) or 0

    @property
    def minimum(self) -> int:
        return self.later.chain.prompt.model.shortest_cached

    @cached_property
    def shared_slots(self) -> int:
        return self.later.chain.shared_with(self.earlier.chain)

    @property
    def read(self) -> int:
        return (self.later.call.cache_report or self.later.served.predicted).read

    def short_of(self, end: int) -> int:
        """Of the first `end` tokens, those not read. A reported read outranks the rules."""
        beyond_rules = self.read - self.later.served.predicted.read
        return 0 if end - self.read <= max(min(beyond_rules, NOISE * end), 0) else end - self.read


def find_loss(step: Step) -> Loss | None:
    if step.tie.starts_thread:
        return _diverged(step) or _unshared(step)
    return _unmarked(step) or _diverged(step) or _unread(step) or _fell_short(step)


def _unmarked(step: Step) -> Loss | None:
    if step.later.served.marks or outlasts(step.idle, "1h"):
        return None
    shared = step.lookup.ruler.prefix(step.shared_slots)
    if shared < step.minimum or not (lost := step.short_of(shared)):
        return None
    return _for_want_of_a_mark(step, "is sent again, but the request sets no breakpoint", lost)


def _unshared(step: Step) -> Loss | None:
    """What a new conversation has in common with a like one, and did not read."""
    if step.tie is not Tie.SIBLING or outlasts(step.idle, "1h"):
        return None
    if unread := _unread(step):
        return unread if unread.kind in (Kind.RACE, Kind.TTL_EXPIRED) else None
    if any(mark.breakpoint.covers == step.shared_slots for mark in step.earlier.served.marks):
        return None
    lost = step.short_of(step.lookup.ruler.prefix(step.shared_slots))
    what = "is that of an earlier conversation, but has no breakpoint"
    return _for_want_of_a_mark(step, what, lost) if lost >= step.minimum else None


def _for_want_of_a_mark(step: Step, what: str, lost: int) -> Loss:
    """On the last block, a breakpoint only adds to the bill unless the next request holds all of this one."""
    where = "the last block of every request"
    if step.shared_slots < len(step.earlier.chain.prompt.slots):
        where = "the last block that stays the same"
    ttl = ', with "ttl": "1h" for pauses like this one' if outlasts(step.idle, "5m") else ""
    summary = f"The prefix up to {step.later.chain.prompt.slots[step.shared_slots - 1].path()} {what}"
    return Loss.of(Kind.NO_BREAKPOINT, summary, lost)._replace(fix=f"Put a breakpoint on {where}{ttl}.")


def _diverged(step: Step) -> Loss | None:
    stored, later = step.earlier.served.stored, step.later
    if not stored or later.chain.holds(stored[-1].breakpoint.covers, stored[-1].key):
        return None
    deepest, idle = stored[-1].breakpoint, step.idle
    if step.tie.starts_thread and all(outlasts(idle, mark.breakpoint.ttl) for mark in stored):
        return None
    if later.chain.workspace != step.earlier.chain.workspace:
        lost = 0 if step.tie.starts_thread else step.short_of(min(_cached(step.earlier), _cached(later)))
        return Loss.of(Kind.WORKSPACE, "It was sent to another workspace", lost, UNKNOWN) if lost else None
    divergence, diagnosis = step.case.comparison.divergence, step.diagnosis
    if divergence is None or diagnosis is None:
        return None
    if diagnosis.kind is Kind.COMPACTION:
        rewritten = min(_cached(step.earlier), _cached(later)) - step.read
        return at_divergence(divergence, diagnosis, max(rewritten, 0))
    end = 0 if diagnosis.expected else _resent(step, diagnosis, deepest.covers)
    if end < (later.chain.prompt.model.minimum or 0) or not (lost := step.short_of(end)):
        return None
    if diagnosis.kind is Kind.THINKING_DROPPED and outlasts(idle, deepest.ttl):
        return expired(idle, deepest.ttl, lost)  # The model does that at every question; the pause cost more.
    return at_divergence(divergence, diagnosis, lost)._replace(remark=_beside(step, deepest.ttl))


def _cached(visit: Visit) -> int:
    paid = visit.call.cache_report or visit.served.predicted
    return paid.read + paid.written


def _resent(step: Step, diagnosis: Diagnosis, cached_slots: int) -> int:
    """What the rules say is read, and then all that was cached and is sent again. 0 if nothing is."""
    ruler, kept = step.lookup.ruler, step.later.served.predicted_to.slots
    if diagnosis.quotes:
        return min(_cached(step.earlier), ruler.total)
    again = 0.0
    for state, old, new in step.case.pairs:
        if old and new and state != "left" and old.position < cached_slots and new.position >= kept:
            # Of a block that grew, only as much as there was could have been read.
            share = min(len(old.slot.block.json) / len(new.slot.block.json), 1)
            again += share * ruler.block(new.position)
    return ruler.prefix(kept) + round(again + (0 if kept else ruler.opening)) if again else 0


def _beside(step: Step, ttl: str) -> str:
    predicted = step.later.served.predicted.read
    if outlasts(step.idle, ttl):
        return f"After {duration(step.idle)} idle, the {ttl} entry had expired too: mend that as well."
    if falls_short(step.read, predicted, exact=False) and not may_lose_more(step.case):
        return (
            f"The change does not explain all of it: about {predicted:,} tokens should still have been read."
        )
    return ""


def _unread(step: Step) -> Loss | None:
    """The entries that the earlier request left or read, deepest first."""
    served, passed = step.earlier.served, step.lookup.passed
    places = {mark.breakpoint.covers: mark.breakpoint.path for mark in served.marks}
    if served.read_to and served.read_to.path:
        places.setdefault(served.read_to.slots, served.read_to.path)
    for slots in sorted(places.keys() & passed.keys(), reverse=True):
        if step.later.chain.holds(slots, step.earlier.chain.keys[slots]):
            lost = step.short_of(step.lookup.ruler.prefix(slots))
            if lost and (loss := _why_unread(step, slots, places[slots], lost, *passed[slots])):
                return loss
    return None


def _why_unread(step: Step, slots: int, path: str, lost: int, why: Unread, entry: Entry) -> Loss | None:
    call, prompt, marks = step.later.call, step.later.chain.prompt, step.later.served.marks
    matches = f"The entry at {path} still matches, but"
    if why is Unread.LOOKBACK:
        return Loss.of(
            Kind.LOOKBACK_EXCEEDED, f"{matches} no breakpoint is within {LOOKBACK} blocks of it", lost
        )
    if why is Unread.EXPIRED:
        return expired(entry.idle(seconds(call)), entry.ttl, lost)
    if why is Unread.RACE:
        basis: Basis = "documented" if step.earlier.call.first_byte else "assumed"
        summary = "It was sent before the response that writes its entry had begun"
        return Loss.of(Kind.RACE, summary, lost, UNKNOWN)._replace(basis=basis)
    if why is Unread.UNMARKED:
        # A fork sets its breakpoint a little earlier on purpose, to write nothing new.
        if marks and prompt.slots[marks[-1].breakpoint.covers - 1].tier == prompt.slots[slots - 1].tier:
            return None
        return Loss.of(Kind.NO_BREAKPOINT, f"{matches} no breakpoint is at or after it", lost)
    if all(mark.stored for mark in marks if mark.breakpoint.covers >= slots):
        return None  # It has just grown long enough, and this is its first write.
    minimum = prompt.model.minimum
    if why is Unread.TOO_SHORT and minimum:
        summary = f"The prefix up to {path} is under this model's minimum of {minimum:,} tokens"
        is_sure = step.later.call.cache_report or not near_minimum(lost, minimum)
        return Loss.of(Kind.BELOW_MINIMUM, summary, lost)._replace(
            basis="documented" if is_sure else "assumed"
        )
    return never_stored(lost, minimum) if why is Unread.NOT_STORED else None


def _fell_short(step: Step) -> Loss | None:
    found, later = step.lookup.found, step.later
    expected = later.served.predicted.read
    if found is None or not step.found_is_sure or not falls_short(step.read, expected, found.exact):
        return None
    lost, divergence = expected - step.read, step.case.comparison.divergence
    if later.call.applied_edits:
        return context_edited(later.call, lost)
    if later.call.batch_id:
        return in_batch(lost)
    if divergence and step.diagnosis and may_lose_more(step.case):
        return at_divergence(divergence, step.diagnosis, lost)
    return unexplained(step.earlier.call, later.call, lost)
