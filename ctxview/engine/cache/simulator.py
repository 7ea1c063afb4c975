"""Simulates the prompt cache: entries are written at breakpoints, found by lookback, and renewed by use.

Each request first gets a prediction that ignores its reported cache counts. The entries are then corrected to
match those counts, if there are any, so that one wrong prediction does not spoil all the later ones.

In this example S is a system prompt above the minimum, Q a question, A an answer and * a 5-minute breakpoint:

    Time  Prompt              Reads  Writes          Why
    0:00  S* Q1*              -      S Q1            The cache is empty. Each breakpoint stores an entry.
    0:30  S* Q1 A1 Q2*        S Q1   A1 Q2           The lookback from Q2 finds the entry that ends at Q1.
    4:00  S* Q9*              S      Q9              Only the entry at S matches. Reading it renews it.
    6:00  S* Q1 A1 Q2 A2 Q3*  S      Q1 A1 Q2 A2 Q3  The entries at Q1 and Q2 expired at 5:30, but S did not.
"""

from __future__ import annotations

import math
from typing import final

from msgspec import Struct
from msgspec.structs import replace

from ctxview.claude.api.lookback import is_near_breakpoint, within_lookback
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.ttl import DEFAULT_TTL
from ctxview.domain.calls import Call, GatewayFault
from ctxview.domain.location import Location
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.prompt import Breakpoint, Prompt, Tier
from ctxview.domain.usage import ModelPass
from ctxview.engine.cache.entries import CacheEntries, CacheEntry, UnreadReason
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR, near_minimum

_FIRST_BYTE = 1.0  # The assumed seconds until a response begins, if not recorded. Few responses begin sooner.


@final
class BreakpointResult(Struct, frozen=True, gc=False):
    """What the cache did at one breakpoint."""

    breakpoint: Breakpoint
    key: int
    stored: bool
    written: int  # The tokens written since the previous breakpoint, or since the entry that was read.
    tokens: int  # The size of the whole prefix.
    ignored: bool = False  # The prefix is long enough to cache, but the usage shows that it was not cached.
    shortened: bool = False


@final
class PrefixEnd(Struct, frozen=True, gc=False):
    slots: int
    location: Location | None  # None for the empty prefix.


@final
class CacheResult(Struct, frozen=True, gc=False):
    """What the cache did for one request. Only the `predicted` fields ignore the reported usage."""

    predicted: BilledTokens
    predicted_to: PrefixEnd
    read_to: PrefixEnd | None  # None if the reported read does not end at any known position.
    writer: int | None  # The call that wrote the entry that was read, unless it came before the recording.
    breakpoints: tuple[BreakpointResult, ...]
    up_to_1h: float  # The tokens up to the last 1-hour breakpoint.
    read_key: int

    @property
    def stored(self) -> list[BreakpointResult]:
        return [each for each in self.breakpoints if each.stored]

    @property
    def places(self) -> dict[int, Location]:
        """Returns where the request's breakpoints and its read end, by slots."""
        places = {each.breakpoint.covers: each.breakpoint.location for each in self.breakpoints}
        if self.read_to and self.read_to.location:
            places.setdefault(self.read_to.slots, self.read_to.location)
        return places

    @property
    def last_stored(self) -> BreakpointResult | None:
        for each in reversed(self.breakpoints):
            if each.stored:
                return each
        return None


@final
class ServedCall(Struct, frozen=True, gc=False):
    index: int
    call: Call
    hashes: PrefixHashes
    simulated: CacheResult

    @property
    def cached_tokens(self) -> int:
        report, predicted = self.call.cache_report, self.simulated.predicted
        return report.cached if report and report.reports_writes else predicted.read + predicted.written


@final
class Lookup(Struct, gc=False):
    """What a request found in the cache. It is used to explain a miss, and is too large to keep."""

    sizes: PrefixSizes
    slots: int
    found: CacheEntry | None
    # Longer entries that match but were not read, by slots.
    unread: dict[int, tuple[UnreadReason, CacheEntry]]
    tokens_read: int = 0  # As reported, or else as predicted.


def timestamp_of(call: Call) -> float | None:
    return call.time.timestamp() if call.time else None


class _Paid(Struct, frozen=True, gc=False):
    """What a call read and wrote, as reported or else as predicted."""

    read_slots: int
    read: int
    cached: int  # The tokens that were read or written.
    reports_writes: bool  # If true, `cached` is the exact size of the call's longest entry.


class PromptCache:
    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self.entries = CacheEntries()

    def serve(
        self,
        index: int,
        call: Call,
        hashes: PrefixHashes,
        total: int | None,
        earlier: ServedCall | None,
        continues: bool = True,
    ) -> tuple[ServedCall, Lookup]:
        """Serves one call, which is compared with `earlier`. `total` is its true size, if that is known."""
        planned, entries = call.planned, self.entries
        if planned and planned.gateway:
            hashes = hashes.marked(_passed_on(hashes.prompt, planned.gateway))
        last_answered = -1
        # A request that contains its parent's reply was sent after that reply, whatever the timestamps say.
        if earlier and continues and call.request.message_count > earlier.call.request.message_count:
            last_answered = earlier.index
            self._add_server_entries(earlier, hashes)
        now, prompt, report = timestamp_of(call), hashes.prompt, call.cache_report
        if planned and planned.warm:
            self._warm(index, now, hashes, *planned.warm)

        # 1. Predict a read of the longest entry that matches a prefix and is usable.
        sizes = PrefixSizes(hashes, self._counter, total, entries.by_key)
        lookup = self._look_up(hashes, sizes, now, last_answered, earlier)
        cacheable, minimum = [], prompt.model.min_cached
        for breakpoint in prompt.breakpoints:
            if sizes.prefix(breakpoint.covers) >= minimum:
                cacheable.append(breakpoint)
        predicted = _predict(sizes, cacheable, lookup.slots)
        if report:
            tokens_read, written, reports_writes = report.read, report.written, report.reports_writes
        else:
            tokens_read, written, reports_writes = predicted.read, predicted.written, False
        lookup.tokens_read = tokens_read

        # 2. If the usage reports a different read, trust the usage, and find where that read ends.
        read, is_exact = lookup.slots, True
        if tokens_read != predicted.read:
            ends = {slots for slots in within_lookback(prompt) if hashes.keys[slots] in entries.by_key}
            ends.update(each.covers for each in prompt.breakpoints)
            read, is_exact = _slots_read(sizes, ends, tokens_read)
        source = entries.get(read_key := hashes.keys[read])
        writer = source.writer if source and is_exact and source.absent is None else None

        # 3. Renew the entry that was read, and the shorter entries that are still alive.
        if source:
            source.used, source.ready, source.absent = now, None, None
        entries.renew_before(hashes, read, now)

        # 4. Store an entry at each breakpoint, and save the reported sizes for later predictions.
        paid = _Paid(read, tokens_read, tokens_read + written, reports_writes)
        to_store = _as_reported(call, report, paid, cacheable, prompt, sizes)
        results = self._store(index, call, now, hashes, sizes, to_store, paid)
        if report and is_exact and (entry_read := entries.by_key.get(read_key)):
            entry_read.tokens, entry_read.exact = tokens_read, True
        expected = _prefix_end(prompt, lookup.slots)
        actual = expected if read == lookup.slots else _prefix_end(prompt, read)
        up_to_1h = _up_to_1h(prompt, sizes)
        result = CacheResult(
            predicted, expected, actual if is_exact else None, writer, results, up_to_1h, read_key
        )
        return ServedCall(index, call, hashes, result), lookup

    def _add_server_entries(self, parent: ServedCall, hashes: PrefixHashes) -> None:
        """Adds the entries that the server writes after its own tool results, if the parent had a marker."""
        start = slots = parent.hashes.prompt.length
        for slot in hashes.prompt.slot_list.between(start, hashes.prompt.length):
            slots += 1
            if slot.role != "assistant" or "_tool_result" not in slot.block.kind:
                continue
            is_resent = parent.simulated.breakpoints and hashes.has_prefix(start, parent.hashes.keys[start])
            if is_resent and hashes.keys[slots] not in self.entries.by_key:
                entry = CacheEntry(DEFAULT_TTL, parent.index, timestamp_of(parent.call), None, by_server=True)
                self.entries.put(hashes, slots, entry)

    def _warm(self, index: int, now: float | None, hashes: PrefixHashes, tier: Tier, blocks: int) -> None:
        slots = min(hashes.prompt.start_of(tier) + blocks, hashes.prompt.end_of(tier))
        entry = self.entries.get(hashes.keys[slots])
        if entry and entry.is_alive(now):
            entry.ready = None
        elif slots:
            ttls = (each.ttl for each in hashes.prompt.breakpoints if each.covers >= slots)
            self.entries.put(hashes, slots, CacheEntry(next(ttls, DEFAULT_TTL), index, now, None))

    def _look_up(
        self,
        hashes: PrefixHashes,
        sizes: PrefixSizes,
        now: float | None,
        last_answered: int,
        earlier: ServedCall | None,
    ) -> Lookup:
        """Finds the longest readable entry. Entries are copied, because serving the request changes them."""
        prompt, keys, entries, by_key = hashes.prompt, hashes.keys, self.entries, self.entries.by_key
        unread: dict[int, tuple[UnreadReason, CacheEntry]] = {}
        lookback: set[int] | None = None  # It is slow to list, and most requests read an entry near the end.
        slots = 1 + (prompt.length if prompt.length < entries.longest else entries.longest)
        wanted: set[int] | None = None  # Beyond the lookback, only the earlier call's entries explain a miss.
        while slots := slots - 1:
            if (wanted is not None and slots not in wanted) or (key := keys[slots]) not in by_key:
                continue
            entry = by_key[key]
            if lookback is None and not is_near_breakpoint(prompt, slots):
                lookback = within_lookback(prompt)
                wanted = lookback.union(earlier.simulated.places if earlier else ())
            if entry.absent:
                reason = entry.absent
            elif entry.by_server and sizes.prefix(slots) < prompt.model.min_cached:
                reason = UnreadReason.TOO_SHORT
            elif lookback is not None and slots not in lookback:
                is_covered = prompt.breakpoints and slots <= prompt.breakpoints[-1].covers
                reason = UnreadReason.LOOKBACK if is_covered else UnreadReason.UNMARKED
            elif not (entries.get(key) and entry.is_alive(now)):
                reason = UnreadReason.EXPIRED
            elif entry.writer > last_answered and entry.is_being_written(now):
                reason = UnreadReason.RACE
            else:
                return Lookup(sizes, slots, replace(entry), unread)
            unread[slots] = reason, replace(entry)
        return Lookup(sizes, 0, None, unread)

    def _store(
        self,
        index: int,
        call: Call,
        now: float | None,
        hashes: PrefixHashes,
        sizes: PrefixSizes,
        to_store: list[Breakpoint],
        paid: _Paid,
    ) -> tuple[BreakpointResult, ...]:
        results, reached, end, read_slots = [], paid.read, paid.cached, paid.read_slots
        first_stored, last = (to_store[0].covers, to_store[-1]) if to_store else (0, None)
        for breakpoint in hashes.prompt.breakpoints:
            covers, is_last = breakpoint.covers, breakpoint is last
            key, tokens = hashes.keys[covers], sizes.prefix(covers)
            stored = covers >= first_stored and (is_last or breakpoint in to_store)
            is_written = stored and covers > read_slots
            entry = self.entries.get(key)
            if entry is None or not entry.is_alive(now) or not (stored or covers <= read_slots):
                exact = entry is not None and entry.exact
                entry = CacheEntry(breakpoint.ttl, index, now, _readable_from(call, now), None, exact)
                self.entries.put(hashes, covers, entry)
                if not stored:
                    entry.absent = _why_absent(hashes.prompt, tokens)
                elif is_written and breakpoint.ttl == "1h" and _is_shortened(call, tokens, is_last):
                    entry.ttl, entry.shortened = DEFAULT_TTL, True
            entry.used, written = now, 0
            if is_last and paid.reports_writes:
                entry.tokens, entry.exact = end, True
            elif entry.tokens is None and sizes.is_scaled:
                entry.tokens = tokens
            if is_written:
                stop = end if is_last or tokens > end else tokens
                if stop > reached:
                    written, reached = stop - reached, stop
            stored = entry.absent is None
            ignored = not stored and entry.absent is UnreadReason.NOT_STORED
            results.append(
                BreakpointResult(breakpoint, key, stored, written, tokens, ignored, entry.shortened)
            )
        return tuple(results)


def _passed_on(prompt: Prompt, gateway: GatewayFault) -> list[Breakpoint]:
    if gateway == "shortens_ttl":
        return [replace(each, ttl=DEFAULT_TTL) for each in prompt.breakpoints]
    end = prompt.start_of("messages") if gateway == "drops_history" else 0
    return [each for each in prompt.breakpoints if each.covers <= end]


def _readable_from(call: Call, now: float | None) -> float | None:
    if call.first_byte:
        return call.first_byte.timestamp()
    return None if now is None else now + _FIRST_BYTE


def _why_absent(prompt: Prompt, tokens: int) -> UnreadReason:
    is_short = tokens < prompt.model.min_cached or near_minimum(tokens, prompt.model.minimum)
    return UnreadReason.TOO_SHORT if is_short else UnreadReason.NOT_STORED


def _predict(sizes: PrefixSizes, cacheable: list[Breakpoint], found: int) -> BilledTokens:
    read = end_1h = end = sizes.prefix(found)
    for each in cacheable:
        if each.covers > found:
            tokens = sizes.prefix(each.covers)
            if tokens > end:
                end = tokens
            if each.ttl == "1h" and tokens > end_1h:
                end_1h = tokens
    return BilledTokens(read, end_1h - read, end - end_1h, sizes.total - end)


def _slots_read(sizes: PrefixSizes, ends: set[int], tokens: int) -> tuple[int, bool]:
    """Returns (slots, is_exact) for a reported read. If no known end fits, it takes the last one before."""
    nearest = min(sorted({0, *ends}), key=lambda slots: abs(sizes.prefix(slots) - tokens))
    if abs(sizes.prefix(nearest) - tokens) <= SPLIT_ERROR * tokens:
        return nearest, True
    return max((slots for slots in ends if sizes.prefix(slots) <= tokens), default=0), False


def _as_reported(
    call: Call,
    report: ModelPass | None,
    paid: _Paid,
    cacheable: list[Breakpoint],
    prompt: Prompt,
    sizes: PrefixSizes,
) -> list[Breakpoint]:
    """Returns the breakpoints that stored an entry. The usage overrides the offline check of the minimum."""
    usage = report or call.usage
    if usage is None or not (report or usage.has_cache_counts):
        return cacheable
    if not (paid.cached if report else usage.cached):
        return [] if usage.reports_writes else cacheable
    if paid.reports_writes and not call.client.builds_requests:
        reached = []
        for each in cacheable:
            tokens = sizes.prefix(each.covers)
            if tokens <= paid.cached or _is_counting_error(tokens, paid.cached, sizes.total):
                reached.append(each)
        cacheable = reached or cacheable[:1]
    return cacheable or prompt.breakpoints[-1:]


def _is_counting_error(tokens: int, cached: int, total: int) -> bool:
    """Returns whether a prefix may only seem to be longer than the reported reads and writes."""
    return tokens - cached < SMALL_LOSS + SPLIT_ERROR * min(tokens, total - tokens)


def _is_shortened(call: Call, tokens: int, is_last: bool) -> bool:
    """Returns whether a 1-hour breakpoint was billed as a 5-minute write."""
    usage = call.cache_report
    if usage is None or usage.written_1h != 0 or call.client.builds_requests:
        return False
    return is_last or tokens > (1 + SPLIT_ERROR) * usage.read  # Otherwise this prefix may have been read.


def _prefix_end(prompt: Prompt, slots: int) -> PrefixEnd:
    for each in prompt.breakpoints:
        if each.covers == slots:
            return PrefixEnd(slots, each.location)
    return PrefixEnd(slots, prompt.slot_list[slots - 1].location() if slots else None)


def _up_to_1h(prompt: Prompt, sizes: PrefixSizes) -> float:
    last = None
    for each in prompt.breakpoints:
        if each.ttl == "1h":
            last = each
    if last is None:
        return 0
    return math.inf if last is prompt.breakpoints[-1] else sizes.prefix(last.covers)
