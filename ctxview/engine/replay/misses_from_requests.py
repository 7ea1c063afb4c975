"""Finds and names the miss of a request that is recorded in full.

A request misses if it sends a prefix again that could have been read from the cache, but was not. The causes
are tried in a fixed order: no breakpoint at all, another cache, a divergence, an entry that matches but is
not read, a reported read that is shorter than the cache rules predict, and finally a part that was not
cached.
"""

from ctxview.claude.api.lookback import LOOKBACK
from ctxview.claude.api.ttl import outlasts
from ctxview.domain.calls import Omission
from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.miss import SMALL_LOSS, Basis, Miss
from ctxview.engine.cache.entries import CacheEntry, UnreadReason
from ctxview.engine.cache.simulator import Lookup, ServedCall, timestamp_of
from ctxview.engine.diff.diagnosis import may_lose_more
from ctxview.engine.diff.request_pair import Relationship
from ctxview.engine.replay.call_pair import CallPair
from ctxview.engine.replay.common_misses import (
    QUIET_HOURS,
    at_divergence,
    context_edited,
    expired,
    expired_early,
    in_batch,
    never_stored,
    unexplained,
)
from ctxview.engine.tokens.sizes import is_below_expected, near_minimum
from ctxview.util.format import duration


def is_plain_hit(earlier: ServedCall, later: ServedCall, lookup: Lookup) -> bool:
    """Returns True for the usual request, for which the slower `find_miss` would find nothing."""
    last, result = earlier.simulated.last_stored, later.simulated
    return (
        last is not None
        and last.key == result.read_key
        and lookup.tokens_read >= result.predicted.read
        and bool(result.breakpoints)
        and not lookup.unread
        and earlier.hashes.scope is later.hashes.scope
        and (later.call.client.builds_requests or lookup.sizes.total - lookup.tokens_read < SMALL_LOSS)
    )


def find_miss(pair: CallPair) -> Miss | None:
    starts_thread = pair.relationship.starts_thread
    if starts_thread and (pair.relationship is Relationship.NONE or _is_cold_start(pair)):
        return _diverged(pair)
    miss = _no_breakpoint(pair) or _other_cache(pair) or _diverged(pair) or _unread_entry(pair)
    if starts_thread and miss and miss.kind is Kind.BELOW_MINIMUM:  # The conversation may grow past it.
        return None
    miss = miss or _short_read(pair) or _not_cached(pair)
    is_about_breakpoint = miss and miss.kind in (Kind.NO_BREAKPOINT, Kind.UNMARKED_PREFIX)
    return None if is_about_breakpoint and _may_hide_breakpoint(pair) else miss


def _is_cold_start(pair: CallPair) -> bool:
    """A separate recording that starts much later has a cold cache, which is no miss."""
    return pair.later.call.session != pair.earlier.call.session and outlasts(pair.idle, "1h")


def _may_hide_breakpoint(pair: CallPair) -> bool:
    """Returns whether a breakpoint that seems to be missing may only be missing from the log."""
    earlier, later = pair.earlier.call, pair.later.call
    if earlier.has_unknown_breakpoints or later.has_unknown_breakpoints:
        return True
    # The usage shows a breakpoint inside a write only if a later call reads up to it before it expires.
    is_inside_write = Omission.BREAKPOINTS in earlier.omissions and pair.earlier.cached_tokens > pair.resent
    return is_inside_write and outlasts(pair.idle, "5m")


def _no_breakpoint(pair: CallPair) -> Miss | None:
    if pair.later.simulated.breakpoints or outlasts(pair.idle, "1h"):
        return None
    if pair.resent < pair.minimum or not (lost := pair.short_of(pair.resent)):
        return None
    fault, divergence = pair.fault, pair.fault and pair.requests.comparison.divergence
    if fault and divergence and pair.shared < pair.minimum and not fault.blames_breakpoint:
        remark = "The request also has no breakpoint. Add one after you fix this."
        return at_divergence(divergence, fault, lost)._replace(remark=remark)
    return _breakpoint_miss(pair, lost)


def _not_cached(pair: CallPair) -> Miss | None:
    """Returns a miss if the earlier request had breakpoints, but did not cache all that is sent again."""
    if pair.lookup.sizes.total - pair.read < SMALL_LOSS:  # Most calls end here, with nothing counted.
        return None
    if not pair.is_from_own_code or outlasts(pair.idle, "1h"):
        return None
    is_ignored = any(each.ignored for each in pair.earlier.simulated.breakpoints)
    if not (is_ignored or _lacks_breakpoint(pair)):
        return None
    if pair.resent < pair.minimum or (lost := pair.short_of(pair.resent)) < SMALL_LOSS:
        return None
    if is_ignored:
        return never_stored(lost, pair.later.hashes.prompt.model.minimum)._replace(remark=_also_changed(pair))
    return _breakpoint_miss(pair, lost)


def _lacks_breakpoint(pair: CallPair) -> bool:
    """Returns whether the earlier request had no breakpoint at the end of what is sent again."""
    ends = [each.breakpoint.covers for each in pair.earlier.simulated.breakpoints]
    if not ends or ends[-1] < pair.shared_slots:
        return True
    if ends[-1] == pair.shared_slots:
        return pair.resent > pair.shared
    # Another conversation may have cached the changed setup. Then only the unmarked history is lost.
    if pair.fault and not pair.relationship.starts_thread:
        return ends[-1] <= pair.later.simulated.predicted_to.slots < pair.earlier.hashes.prompt.length
    # The earlier request cached more than is shared. That is a divergence, except in a new conversation.
    return (
        pair.shared_slots not in ends
        and pair.diagnosis is not None
        and pair.diagnosis.kind is Kind.NEW_THREAD
    )


def _breakpoint_miss(pair: CallPair, lost: int) -> Miss:
    """Returns a miss for a missing breakpoint, with a fix that says where to put one."""
    slots, fault, fix = pair.later.hashes.prompt.slot_list, pair.fault, Kind.NO_BREAKPOINT.fix
    subject = (
        "Text" if pair.resent > pair.shared else f"The prefix up to {slots[pair.shared_slots - 1].location()}"
    )
    what = "is sent again without a breakpoint"
    if pair.relationship.starts_thread:
        what = "matches an earlier conversation but has no breakpoint"
    # A breakpoint on the last block only adds cost, unless the next request contains all of this one.
    if fault and fault.blames_breakpoint and pair.shared < pair.minimum:
        fix = Kind.UNMARKED_PREFIX.fix
    elif not pair.extends and not (_also_changed(pair) and pair.later.call.request.has_reply):
        fix = "Put a breakpoint on the last block that stays the same."
    if outlasts(pair.idle, "5m"):
        fix += ' Give it "ttl": "1h" for pauses like this one.'
    return Miss.of(Kind.NO_BREAKPOINT, f"{subject} {what}", lost)._replace(
        fix=fix, remark=_also_changed(pair)
    )


def _also_changed(pair: CallPair) -> str:
    fault = pair.fault
    return (
        f"There is a second problem. {fault.summary}. {fault.fix}"
        if fault and not fault.blames_breakpoint
        else ""
    )


def _other_cache(pair: CallPair) -> Miss | None:
    was, now = pair.earlier.hashes.scope, pair.later.hashes.scope
    if was is now:
        return None
    if was.provider != now.provider:
        kind, summary = Kind.PROVIDER, f"The router switched from {was.provider:.40} to {now.provider:.40}"
    elif was.workspace != now.workspace and not pair.relationship.starts_thread:
        kind, summary = Kind.WORKSPACE, "The request went to a different workspace"
    else:
        return None
    cached = min(pair.earlier.cached_tokens, pair.later.cached_tokens)
    if pair.extends:
        lost = pair.short_of(cached)
    elif (lost := pair.short_of(min(cached, pair.resent))) < SMALL_LOSS:
        return None
    return Miss.of(kind, summary, lost)._replace(remark=_also_changed(pair)) if lost else None


def _diverged(pair: CallPair) -> Miss | None:
    last, later = pair.earlier.simulated.last_stored, pair.later
    if (
        not last
        or later.hashes.has_prefix(last.breakpoint.covers, last.key)
        or pair.is_short_new_conversation
    ):
        return None
    stored, deepest, idle = pair.earlier.simulated.stored, last.breakpoint, pair.idle
    if pair.relationship.starts_thread and all(outlasts(idle, each.breakpoint.ttl) for each in stored):
        return None
    if later.hashes.scope.workspace != pair.earlier.hashes.scope.workspace:
        return None
    divergence, diagnosis = pair.requests.comparison.divergence, pair.diagnosis
    if divergence is None or diagnosis is None:
        return None
    if diagnosis.kind is Kind.COMPACTION:
        rewritten = min(pair.earlier.cached_tokens, later.cached_tokens) - pair.read
        return at_divergence(divergence, diagnosis, max(rewritten, 0))
    kept = later.simulated.predicted_to.slots
    end = 0 if diagnosis.expected else pair.readable_tokens(diagnosis, kept, deepest.covers)
    if end and deepest.covers < pair.earlier.hashes.prompt.length and pair.resent - end >= SMALL_LOSS:
        end = pair.resent  # The text after the last breakpoint is waste too.
    if end < (later.hashes.prompt.model.minimum or 0) or not (lost := pair.short_of(end)):
        return None
    if diagnosis.kind is Kind.THINKING_DROPPED and outlasts(idle, deepest.ttl):
        return expired(idle, deepest.ttl, lost)  # Thinking is dropped at every turn. The pause cost more.
    return at_divergence(divergence, diagnosis, lost)._replace(remark=_second_cause(pair, deepest.ttl))


def _second_cause(pair: CallPair, ttl: str) -> str:
    predicted = pair.later.simulated.predicted.read
    if outlasts(pair.idle, ttl):
        return f"The {ttl} cache entry also expired during a pause of {duration(pair.idle)}. Fix that too."
    if is_below_expected(pair.read, predicted, exact=False) and not may_lose_more(pair.requests):
        return f"Even with this change, about {predicted:,} tokens should have been read from the cache."
    return ""


def _unread_entry(pair: CallPair) -> Miss | None:
    """Checks the entries that the earlier request wrote or read, longest first, for one that was not read."""
    if not (unread := pair.lookup.unread):
        return None
    places = pair.earlier.simulated.places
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
        idle = entry.idle(timestamp_of(call))
        is_early = entry.shortened and not outlasts(idle, "1h")
        if outlasts(idle, "1h") and pair.is_from_own_code and not call.request.has_reply:
            return expired(idle, entry.ttl, lost)._replace(fix=QUIET_HOURS)
        return expired_early(idle, lost) if is_early else expired(idle, entry.ttl, lost)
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
    if found is None or not pair.found_is_sure or (read := pair.read) >= expected:
        return None
    if not is_below_expected(read, expected, found.exact):
        return None
    lost, divergence = expected - read, pair.requests.comparison.divergence
    if later.call.applied_edits:
        return context_edited(later.call, lost)
    if later.call.batch_id:
        return in_batch(lost)
    if divergence and pair.diagnosis and may_lose_more(pair.requests):
        return at_divergence(divergence, pair.diagnosis, lost)
    before, now = pair.earlier.call.cache_report, later.call.cache_report
    if before and now and pair.is_from_own_code:
        idle = found.idle(timestamp_of(later.call))
        if not (before.cached or now.cached):
            return never_stored(lost, later.hashes.prompt.model.minimum)
        if found.ttl == "1h" and outlasts(idle, "5m") and not before.written_1h:
            return expired_early(idle, lost)
    return unexplained(pair.earlier.call, later.call, lost)
