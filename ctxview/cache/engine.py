"""The prompt cache itself: entries are written at breakpoints, found by lookback, and renewed by use.

Each request gets a prediction that uses nothing of its own cache figures. Then the entries are brought in
line with those figures, if it has any, so that one surprise does not spoil every later prediction.
"""

from __future__ import annotations

import math
from copy import copy
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from ctxview.cache.cost import Split
from ctxview.cache.lookback import within_reach
from ctxview.cache.prefixes import Chain
from ctxview.cache.ruler import Ruler
from ctxview.model.calls import Call
from ctxview.model.prompt import Breakpoint, Prompt, Tier
from ctxview.tokens.counter import TokenCounter
from ctxview.tokens.sizes import near_minimum

LIFETIMES = {"5m": 300, "1h": 3600}  # Seconds from the start of the last request that used the entry.
_FIRST_BYTE = 1.0  # Seconds until a response begins, where that is not recorded. Few begin sooner.
_SPLIT_ERROR = 0.25  # How far the counted size of a prefix may be from the reported one.


class Unread(Enum):
    """Why a prefix that matches is not read."""

    TOO_SHORT = auto()
    NOT_STORED = auto()  # The rules say that it was written, and the API said that it was not.
    UNMARKED = auto()  # No breakpoint stands at or after it.
    LOOKBACK = auto()
    EXPIRED = auto()
    RACE = auto()


class Entry(Struct):
    ttl: str
    writer: int  # An index into the calls.
    used: float | None
    ready: float | None  # When it can first be read.
    tokens: int | None = None  # Set if the writer's size was known.
    exact: bool = False
    by_server: bool = False  # At no breakpoint, but after the result of one of the server's own tools.
    absent: Unread | None = None  # A breakpoint stood here, but nothing was stored.

    def idle(self, now: float | None) -> float:
        """Without times, no time passes."""
        return 0.0 if now is None or self.used is None else now - self.used

    def left(self, now: float | None) -> float:
        return LIFETIMES.get(self.ttl, LIFETIMES["5m"]) - self.idle(now)

    def is_alive(self, now: float | None) -> bool:
        return self.absent is None and self.left(now) >= 0


class Mark(NamedTuple):
    """What became of one breakpoint."""

    breakpoint: Breakpoint
    key: int
    stored: bool
    written: int  # Tokens, since the breakpoint before it or the entry that was read.
    tokens: int  # Of its whole prefix.


class Place(NamedTuple):
    """Where a prefix ends."""

    slots: int
    path: str | None  # None for the empty one.


class Served(NamedTuple):
    """One request's way through the cache. The report decides, but for the `predicted` fields."""

    predicted: Split
    predicted_to: Place
    read_to: Place | None  # None if what the API read ends at no place that is known.
    writer: int | None  # Of the entry that was read, unless it was there before the recording.
    marks: list[Mark]
    up_to_1h: float  # Tokens that lie within the last 1h breakpoint.

    @property
    def stored(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.stored]


class Lookup(NamedTuple):
    """What a request found, to explain a miss with. It is too large to keep."""

    ruler: Ruler
    slots: int
    found: Entry | None
    passed: dict[int, tuple[Unread, Entry]]  # The deeper entries that match, by slots.


def outlasts(idle: float, ttl: str) -> bool:
    """Whether a pause of so many seconds is past the TTL. One that the API does not know lasts no time."""
    return idle > LIFETIMES.get(ttl, 0)


def seconds(call: Call) -> float | None:
    return call.time.timestamp() if call.time else None


class Cache:
    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self._entries: dict[int, Entry] = {}

    def serve(
        self, index: int, call: Call, chain: Chain, total: int | None, heard: int
    ) -> tuple[Served, Lookup]:
        """The calls up to `heard` are known to have been answered, however little time has passed."""
        now, prompt, report = seconds(call), chain.prompt, call.cache_report
        if call.planned and call.planned.warm:
            self._warm(index, now, chain, *call.planned.warm)
        on_path = {slots: entry for slots, entry in enumerate(map(self._entries.get, chain.keys)) if entry}
        known = {slots: entry.tokens for slots, entry in on_path.items() if entry.tokens is not None}
        ruler, reach = Ruler(chain, self._counter, total, known), within_reach(prompt)
        lookup = _look_up(on_path, reach, prompt, ruler, now, heard)
        valid = [mark for mark in prompt.breakpoints if _is_long_enough(prompt, ruler, mark.covers)]
        predicted = _predict(ruler, valid, lookup.slots)

        read, is_exact = lookup.slots, True
        if report and report.read != predicted.read:
            ends = reach.intersection(on_path) | {mark.covers for mark in prompt.breakpoints}
            read, is_exact = _slots_read(ruler, ends, report.read)
        source = on_path.get(read) if is_exact else None
        writer = source.writer if source and source.absent is None else None
        for slots, entry in on_path.items():
            if slots == read or (slots < read and entry.is_alive(now)):
                entry.used, entry.ready, entry.absent = now, None, None

        paid = Split.reported(report, 0) if report else predicted
        marks = self._store(index, call, chain, ruler, _as_reported(call, valid, chain), read, paid)
        if report and is_exact and (entry_read := self._entries.get(chain.keys[read])):
            entry_read.tokens, entry_read.exact = report.read, True
        expected, actual = _place(prompt, lookup.slots), _place(prompt, read) if is_exact else None
        return Served(predicted, expected, actual, writer, marks, _up_to_1h(prompt, ruler)), lookup

    def alive_at(self, now: float) -> dict[int, float]:
        """The seconds that each entry has left, by its key."""
        return {key: entry.left(now) for key, entry in self._entries.items() if entry.is_alive(now)}

    def add_server_entries(self, writer: int, call: Call, chain: Chain, start: int) -> None:
        """While it runs tools of its own for a request with a marker, the server caches their results."""
        for slots, slot in enumerate(chain.prompt.slots[start:], start + 1):
            if slot.role == "assistant" and slot.block.kind.endswith("_tool_result"):
                self._entries.setdefault(
                    chain.keys[slots], Entry("5m", writer, seconds(call), None, by_server=True)
                )

    def _warm(self, index: int, now: float | None, chain: Chain, tier: Tier, blocks: int) -> None:
        slots = chain.prompt.start_of(tier) + min(blocks, len(chain.prompt.tier(tier)))
        entry = self._entries.get(chain.keys[slots])
        if entry and entry.is_alive(now):
            entry.ready = None
        elif slots:
            ttls = (mark.ttl for mark in chain.prompt.breakpoints if mark.covers >= slots)
            self._entries[chain.keys[slots]] = Entry(next(ttls, "5m"), index, now, None)

    def _store(
        self,
        index: int,
        call: Call,
        chain: Chain,
        ruler: Ruler,
        valid: list[Breakpoint],
        read_slots: int,
        paid: Split,
    ) -> list[Mark]:
        now, model = seconds(call), chain.prompt.model
        ready = call.first_byte.timestamp() if call.first_byte else None if now is None else now + _FIRST_BYTE
        marks, reached, end, kept = [], paid.read, paid.read + paid.written, set(valid)
        for mark in chain.prompt.breakpoints:
            key, tokens = chain.keys[mark.covers], ruler.prefix(mark.covers)
            stored, is_last = mark in kept, mark in valid[-1:]
            entry = self._entries.get(key)
            if entry is None or not entry.is_alive(now) or not (stored or mark.covers <= read_slots):
                exact = entry is not None and entry.exact
                entry = self._entries[key] = Entry(mark.ttl, index, now, ready, None, exact)
                if not stored:
                    is_short = tokens < model.shortest_cached or near_minimum(tokens, model.minimum)
                    entry.absent = Unread.TOO_SHORT if is_short else Unread.NOT_STORED
            entry.used = now
            if is_last and call.cache_report:
                entry.tokens, entry.exact = end, True
            elif entry.tokens is None and ruler.is_scaled:
                entry.tokens = tokens
            is_written = stored and mark.covers > read_slots
            written = max((end if is_last else min(tokens, end)) - reached, 0) if is_written else 0
            reached += written
            marks.append(Mark(mark, key, entry.absent is None, written, tokens))
        return marks


def _is_long_enough(prompt: Prompt, ruler: Ruler, slots: int) -> bool:
    return ruler.prefix(slots) >= prompt.model.shortest_cached


def _look_up(
    on_path: dict[int, Entry], reach: set[int], prompt: Prompt, ruler: Ruler, now: float | None, heard: int
) -> Lookup:
    """The entries are copied, since serving the request changes them."""
    last_marked = prompt.breakpoints[-1].covers if prompt.breakpoints else 0
    passed: dict[int, tuple[Unread, Entry]] = {}
    for slots, entry in reversed(on_path.items()):
        if entry.absent:
            why = entry.absent
        elif entry.by_server and not _is_long_enough(prompt, ruler, slots):
            why = Unread.TOO_SHORT
        elif slots not in reach:
            why = Unread.UNMARKED if slots > last_marked else Unread.LOOKBACK
        elif not entry.is_alive(now):
            why = Unread.EXPIRED
        elif now is not None and entry.ready is not None and now < entry.ready and entry.writer > heard:
            why = Unread.RACE
        else:
            return Lookup(ruler, slots, copy(entry), passed)
        passed[slots] = why, copy(entry)
    return Lookup(ruler, 0, None, passed)


def _predict(ruler: Ruler, valid: list[Breakpoint], found: int) -> Split:
    read = ruler.prefix(found)
    beyond = [(mark.ttl, ruler.prefix(mark.covers)) for mark in valid if mark.covers > found]
    long = max([read, *(tokens for ttl, tokens in beyond if ttl == "1h")])
    end = max([long, *(tokens for _, tokens in beyond)])
    return Split(read, long - read, end - long, ruler.total - end)


def _slots_read(ruler: Ruler, ends: set[int], tokens: int) -> tuple[int, bool]:
    """Where a reported read ends, and true. If that is no known place, the last one before it."""
    nearest = min(sorted({0, *ends}), key=lambda slots: abs(ruler.prefix(slots) - tokens))
    if abs(ruler.prefix(nearest) - tokens) <= _SPLIT_ERROR * tokens:
        return nearest, True
    return max((slots for slots in ends if ruler.prefix(slots) <= tokens), default=0), False


def _as_reported(call: Call, valid: list[Breakpoint], chain: Chain) -> list[Breakpoint]:
    """The breakpoints at which something was stored. The API knows the size better than any count."""
    usage = call.cache_report or call.usage
    if usage is None or not usage.covers_cache:
        return valid
    return (valid or chain.prompt.breakpoints[-1:]) if usage.read or usage.written else []


def _place(prompt: Prompt, slots: int) -> Place:
    marked = (mark.path for mark in prompt.breakpoints if mark.covers == slots)
    return Place(slots, (next(marked, None) or prompt.slots[slots - 1].path()) if slots else None)


def _up_to_1h(prompt: Prompt, ruler: Ruler) -> float:
    long = [mark for mark in prompt.breakpoints if mark.ttl == "1h"]
    return (
        0 if not long else math.inf if long[-1] is prompt.breakpoints[-1] else ruler.prefix(long[-1].covers)
    )


def falls_short(read: int, expected: int, exact: bool) -> bool:
    """By more than the error of the count. Reports of one entry differ by a few tokens of framing."""
    return expected - read > max(100, expected * (0.01 if exact else _SPLIT_ERROR))
