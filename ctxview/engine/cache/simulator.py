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
from copy import copy
from enum import Enum, auto
from typing import NamedTuple, final

from msgspec import Struct

from ctxview.claude.api.lookback import within_lookback
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.ttl import DEFAULT_TTL, lifetime
from ctxview.domain.calls import Call, GatewayFault
from ctxview.domain.location import Location
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.prompt import Breakpoint, Prompt, Tier
from ctxview.domain.usage import ModelPass
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR, near_minimum

_FIRST_BYTE = 1.0  # The assumed seconds until a response begins, if not recorded. Few responses begin sooner.


class UnreadReason(Enum):
    """Why a prefix that matches is not read."""

    TOO_SHORT = auto()
    NOT_STORED = auto()  # By the caching rules the entry was written, but the usage shows that it was not.
    UNMARKED = auto()  # There is no breakpoint at or after the end of the prefix.
    LOOKBACK = auto()
    EXPIRED = auto()
    RACE = auto()


class CacheEntry(Struct):
    ttl: str
    writer: int  # The index of the call that wrote the entry.
    used: float | None
    ready: float | None  # The time from which the entry can be read.
    tokens: int | None = None  # The size of the prefix, if the size of the writing call was known.
    exact: bool = False
    by_server: bool = False  # The server wrote the entry after a server tool's result, without a breakpoint.
    absent: UnreadReason | None = None  # Why nothing was stored, although there was a breakpoint here.
    shortened: bool = False  # The breakpoint asked for 1 hour, but the usage shows a 5-minute write.

    def idle(self, now: float | None) -> float:
        """Returns the seconds since the entry was last used, or 0 if either time is not recorded."""
        return 0.0 if now is None or self.used is None else now - self.used

    def left(self, now: float | None) -> float:
        return lifetime(self.ttl) - self.idle(now)

    def is_alive(self, now: float | None) -> bool:
        return self.absent is None and self.left(now) >= 0


class BreakpointResult(NamedTuple):
    """What the cache did at one breakpoint."""

    breakpoint: Breakpoint
    key: int
    stored: bool
    written: int  # The tokens written since the previous breakpoint, or since the entry that was read.
    tokens: int  # The size of the whole prefix.
    ignored: bool = False  # The prefix is long enough to cache, but the usage shows that it was not cached.
    shortened: bool = False


class PrefixEnd(NamedTuple):
    slots: int
    location: Location | None  # None for the empty prefix.


class CacheResult(NamedTuple):
    """What the cache did for one request. Only the `predicted` fields ignore the reported usage."""

    predicted: BilledTokens
    predicted_to: PrefixEnd
    read_to: PrefixEnd | None  # None if the reported read does not end at any known position.
    writer: int | None  # The call that wrote the entry that was read, unless it came before the recording.
    breakpoints: list[BreakpointResult]
    up_to_1h: float  # The tokens up to the last 1-hour breakpoint.

    @property
    def stored(self) -> list[BreakpointResult]:
        return [each for each in self.breakpoints if each.stored]


@final
class ServedCall(Struct, frozen=True):
    index: int
    call: Call
    hashes: PrefixHashes
    simulated: CacheResult

    @property
    def cached_tokens(self) -> int:
        report, predicted = self.call.cache_report, self.simulated.predicted
        return report.cached if report and report.reports_writes else predicted.read + predicted.written


class Lookup(NamedTuple):
    """What a request found in the cache. It is used to explain a miss, and is too large to keep."""

    sizes: PrefixSizes
    slots: int
    found: CacheEntry | None
    # Longer entries that match but were not read, by slots.
    unread: dict[int, tuple[UnreadReason, CacheEntry]]


def timestamp_of(call: Call) -> float | None:
    return call.time.timestamp() if call.time else None


class PromptCache:
    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self._entries: dict[int, CacheEntry] = {}

    def serve(
        self, index: int, call: Call, hashes: PrefixHashes, total: int | None, parent: ServedCall | None
    ) -> tuple[ServedCall, Lookup]:
        """Serves one call. `total` is its true size, if known, and `parent` is the call that it continues."""
        if call.planned and call.planned.gateway:
            hashes = hashes.marked(_passed_on(hashes.prompt, call.planned.gateway))
        last_answered = -1
        # A request that contains its parent's reply was sent after that reply, whatever the timestamps say.
        if parent and call.request.message_count > parent.call.request.message_count:
            last_answered = parent.index
            self._add_server_entries(parent, hashes)
        now, prompt, report = timestamp_of(call), hashes.prompt, call.cache_report
        if call.planned and call.planned.warm:
            self._warm(index, now, hashes, *call.planned.warm)

        # 1. Find the entries that match a prefix, and predict a read of the longest one that is usable.
        matching = {slots: entry for slots, entry in enumerate(map(self._entries.get, hashes.keys)) if entry}
        known = {slots: entry.tokens for slots, entry in matching.items() if entry.tokens is not None}
        sizes, lookback = PrefixSizes(hashes, self._counter, total, known), within_lookback(prompt)
        lookup = _look_up(matching, lookback, prompt, sizes, now, last_answered)
        cacheable = [each for each in prompt.breakpoints if _is_long_enough(prompt, sizes, each.covers)]
        predicted = _predict(sizes, cacheable, lookup.slots)

        # 2. If the usage reports a different read, trust the usage, and find where that read ends.
        read, is_exact = lookup.slots, True
        if report and report.read != predicted.read:
            ends = lookback.intersection(matching) | {each.covers for each in prompt.breakpoints}
            read, is_exact = _slots_read(sizes, ends, report.read)
        source = matching.get(read) if is_exact else None
        writer = source.writer if source and source.absent is None else None

        # 3. Renew the entry that was read, and the shorter entries that are still alive.
        for slots, entry in matching.items():
            if slots == read or (slots < read and entry.is_alive(now)):
                entry.used, entry.ready, entry.absent = now, None, None

        # 4. Store an entry at each breakpoint, and save the reported sizes for later predictions.
        paid = BilledTokens.reported(report, 0) if report else predicted
        to_store = _as_reported(call, cacheable, hashes, sizes)
        results = self._store(index, call, hashes, sizes, to_store, read, paid)
        if report and is_exact and (entry_read := self._entries.get(hashes.keys[read])):
            entry_read.tokens, entry_read.exact = report.read, True
        expected, actual = _prefix_end(prompt, lookup.slots), _prefix_end(prompt, read) if is_exact else None
        result = CacheResult(predicted, expected, actual, writer, results, _up_to_1h(prompt, sizes))
        return ServedCall(index, call, hashes, result), lookup

    def alive_at(self, now: float) -> dict[int, float]:
        """Returns the seconds that each live entry has left, by the entry's key."""
        return {key: entry.left(now) for key, entry in self._entries.items() if entry.is_alive(now)}

    def _add_server_entries(self, parent: ServedCall, hashes: PrefixHashes) -> None:
        """Adds the entries that the server writes after its own tool results, if the parent had a marker."""
        start = len(parent.hashes.prompt.slots)
        if not (parent.simulated.breakpoints and hashes.has_prefix(start, parent.hashes.keys[start])):
            return
        for slots, slot in enumerate(hashes.prompt.slots[start:], start + 1):
            if slot.role == "assistant" and slot.block.kind.endswith("_tool_result"):
                entry = CacheEntry(DEFAULT_TTL, parent.index, timestamp_of(parent.call), None, by_server=True)
                self._entries.setdefault(hashes.keys[slots], entry)

    def _warm(self, index: int, now: float | None, hashes: PrefixHashes, tier: Tier, blocks: int) -> None:
        slots = hashes.prompt.start_of(tier) + min(blocks, len(hashes.prompt.tier(tier)))
        entry = self._entries.get(hashes.keys[slots])
        if entry and entry.is_alive(now):
            entry.ready = None
        elif slots:
            ttls = (each.ttl for each in hashes.prompt.breakpoints if each.covers >= slots)
            self._entries[hashes.keys[slots]] = CacheEntry(next(ttls, DEFAULT_TTL), index, now, None)

    def _store(
        self,
        index: int,
        call: Call,
        hashes: PrefixHashes,
        sizes: PrefixSizes,
        to_store: list[Breakpoint],
        read_slots: int,
        paid: BilledTokens,
    ) -> list[BreakpointResult]:
        now, model = timestamp_of(call), hashes.prompt.model
        ready = call.first_byte.timestamp() if call.first_byte else None if now is None else now + _FIRST_BYTE
        results, reached, end, storing = [], paid.read, paid.read + paid.written, set(to_store)
        for breakpoint in hashes.prompt.breakpoints:
            key, tokens = hashes.keys[breakpoint.covers], sizes.prefix(breakpoint.covers)
            stored, is_last = breakpoint in storing, breakpoint in to_store[-1:]
            entry, is_written = self._entries.get(key), stored and breakpoint.covers > read_slots
            if entry is None or not entry.is_alive(now) or not (stored or breakpoint.covers <= read_slots):
                exact = entry is not None and entry.exact
                entry = self._entries[key] = CacheEntry(breakpoint.ttl, index, now, ready, None, exact)
                if not stored:
                    is_short = tokens < model.min_cached or near_minimum(tokens, model.minimum)
                    entry.absent = UnreadReason.TOO_SHORT if is_short else UnreadReason.NOT_STORED
                elif is_written and _is_shortened(call, breakpoint, tokens, is_last):
                    entry.ttl, entry.shortened = DEFAULT_TTL, True
            entry.used = now
            if is_last and call.cache_report and call.cache_report.reports_writes:
                entry.tokens, entry.exact = end, True
            elif entry.tokens is None and sizes.is_scaled:
                entry.tokens = tokens
            written = max((end if is_last else min(tokens, end)) - reached, 0) if is_written else 0
            reached += written
            stored, ignored = entry.absent is None, entry.absent is UnreadReason.NOT_STORED
            results.append(
                BreakpointResult(breakpoint, key, stored, written, tokens, ignored, entry.shortened)
            )
        return results


def _passed_on(prompt: Prompt, gateway: GatewayFault) -> list[Breakpoint]:
    if gateway == "shortens_ttl":
        return [each._replace(ttl=DEFAULT_TTL) for each in prompt.breakpoints]
    end = prompt.start_of("messages") if gateway == "drops_history" else 0
    return [each for each in prompt.breakpoints if each.covers <= end]


def _is_long_enough(prompt: Prompt, sizes: PrefixSizes, slots: int) -> bool:
    return sizes.prefix(slots) >= prompt.model.min_cached


def _look_up(
    matching: dict[int, CacheEntry],
    lookback: set[int],
    prompt: Prompt,
    sizes: PrefixSizes,
    now: float | None,
    last_answered: int,
) -> Lookup:
    """Finds the longest readable entry. Entries are copied, because serving the request changes them."""
    last_breakpoint = prompt.breakpoints[-1].covers if prompt.breakpoints else 0
    unread: dict[int, tuple[UnreadReason, CacheEntry]] = {}
    for slots, entry in reversed(matching.items()):
        if entry.absent:
            reason = entry.absent
        elif entry.by_server and not _is_long_enough(prompt, sizes, slots):
            reason = UnreadReason.TOO_SHORT
        elif slots not in lookback:
            reason = UnreadReason.UNMARKED if slots > last_breakpoint else UnreadReason.LOOKBACK
        elif not entry.is_alive(now):
            reason = UnreadReason.EXPIRED
        elif (
            now is not None and entry.ready is not None and now < entry.ready and entry.writer > last_answered
        ):
            reason = UnreadReason.RACE
        else:
            return Lookup(sizes, slots, copy(entry), unread)
        unread[slots] = reason, copy(entry)
    return Lookup(sizes, 0, None, unread)


def _predict(sizes: PrefixSizes, cacheable: list[Breakpoint], found: int) -> BilledTokens:
    read = sizes.prefix(found)
    beyond = [(each.ttl, sizes.prefix(each.covers)) for each in cacheable if each.covers > found]
    end_1h = max([read, *(tokens for ttl, tokens in beyond if ttl == "1h")])
    end = max([end_1h, *(tokens for _, tokens in beyond)])
    return BilledTokens(read, end_1h - read, end - end_1h, sizes.total - end)


def _slots_read(sizes: PrefixSizes, ends: set[int], tokens: int) -> tuple[int, bool]:
    """Returns (slots, is_exact) for a reported read. If no known end fits, it takes the last one before."""
    nearest = min(sorted({0, *ends}), key=lambda slots: abs(sizes.prefix(slots) - tokens))
    if abs(sizes.prefix(nearest) - tokens) <= SPLIT_ERROR * tokens:
        return nearest, True
    return max((slots for slots in ends if sizes.prefix(slots) <= tokens), default=0), False


def _as_reported(
    call: Call, cacheable: list[Breakpoint], hashes: PrefixHashes, sizes: PrefixSizes
) -> list[Breakpoint]:
    """Returns the breakpoints that stored an entry. The usage overrides the offline check of the minimum."""
    usage = call.cache_report or call.usage
    if usage is None or not usage.has_cache_counts:
        return cacheable
    if not usage.cached:
        return [] if usage.reports_writes else cacheable
    if usage is call.cache_report and usage.reports_writes and not call.client.builds_requests:
        cacheable = [each for each in cacheable if _is_within(usage, sizes, each)] or cacheable[:1]
    return cacheable or hashes.prompt.breakpoints[-1:]


def _is_within(usage: ModelPass, sizes: PrefixSizes, breakpoint: Breakpoint) -> bool:
    """Returns whether the reported reads and writes reach this breakpoint, allowing for counting errors."""
    tokens = sizes.prefix(breakpoint.covers)
    return tokens - usage.cached < SMALL_LOSS + SPLIT_ERROR * min(tokens, sizes.total - tokens)


def _is_shortened(call: Call, breakpoint: Breakpoint, tokens: int, is_last: bool) -> bool:
    usage = call.cache_report
    if usage is None or breakpoint.ttl != "1h" or usage.written_1h != 0 or call.client.builds_requests:
        return False
    return is_last or tokens > (1 + SPLIT_ERROR) * usage.read  # Otherwise this prefix may have been read.


def _prefix_end(prompt: Prompt, slots: int) -> PrefixEnd:
    locations = (each.location for each in prompt.breakpoints if each.covers == slots)
    return PrefixEnd(slots, (next(locations, None) or prompt.slots[slots - 1].location()) if slots else None)


def _up_to_1h(prompt: Prompt, sizes: PrefixSizes) -> float:
    hourly = [each for each in prompt.breakpoints if each.ttl == "1h"]
    if not hourly:
        return 0
    return math.inf if hourly[-1] is prompt.breakpoints[-1] else sizes.prefix(hourly[-1].covers)
