"""The entries of the simulated cache, and how a read renews them.

A read renews every shorter entry that is still alive, and a long conversation has one for each turn. So a
read is applied at once only to the entries near the start of the prompt. For the others it is added to a
list, and an entry goes through that list when a request needs it, which is rare.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from enum import Enum, auto
from typing import TYPE_CHECKING, final

from msgspec import Struct

from ctxview.claude.api.ttl import LIFETIMES, lifetime
from ctxview.util.shared_list import SharedList

if TYPE_CHECKING:
    from ctxview.engine.cache.prefixes import PrefixHashes

_SHORTEST_LIFETIME = min(LIFETIMES.values())
_RENEWED_AT_ONCE = 4  # The slots of the messages. Few conversations share more, so each gets its own list.


class UnreadReason(Enum):
    """Why a prefix that matches is not read."""

    TOO_SHORT = auto()
    NOT_STORED = auto()  # By the caching rules the entry was written, but the usage shows that it was not.
    UNMARKED = auto()  # There is no breakpoint at or after the end of the prefix.
    LOOKBACK = auto()
    EXPIRED = auto()
    RACE = auto()


class _Read(Struct, frozen=True, gc=False):
    keys: SharedList[int]
    slots: int
    time: float | None


class _Reads(list[_Read]):
    """The reads of the prompts that have the same start."""

    fingerprint = 0  # A hash of all the reads so far.


@final
class _PendingReads(Struct, gc=False):
    """The reads that may renew an entry. The first `applied` of them have been dealt with."""

    reads: _Reads
    applied: int
    slots: int  # The length of the entry's prefix.

    def fingerprint(self) -> tuple[int, int]:
        return self.applied, self.reads.fingerprint


class CacheEntry(Struct, gc=False):
    ttl: str
    writer: int  # The index of the call that wrote the entry.
    used: float | None
    ready: float | None  # The time from which the entry can be read.
    tokens: int | None = None  # The size of the prefix, if the size of the writing call was known.
    exact: bool = False
    by_server: bool = False  # The server wrote the entry after a server tool's result, without a breakpoint.
    absent: UnreadReason | None = None  # Why nothing was stored, although there was a breakpoint here.
    shortened: bool = False  # The breakpoint asked for 1 hour, but the usage shows a 5-minute write.
    pending: _PendingReads | None = None

    def idle(self, now: float | None) -> float:
        """Returns the seconds since the entry was last used, or 0 if either time is not recorded."""
        return 0.0 if now is None or self.used is None else now - self.used

    def left(self, now: float | None) -> float:
        return lifetime(self.ttl) - self.idle(now)

    def is_alive(self, now: float | None) -> bool:
        if self.absent:
            return False
        if now is None or self.used is None:
            return True
        return (idle := now - self.used) <= _SHORTEST_LIFETIME or idle <= lifetime(self.ttl)

    def is_being_written(self, now: float | None) -> bool:
        return now is not None and self.ready is not None and now < self.ready


class CacheEntries:
    def __init__(self) -> None:
        self.by_key: dict[int, CacheEntry] = {}  # The times of these entries may be old. `get` updates them.
        self.longest = 0  # No entry has more slots than this.
        self._shortest = sys.maxsize
        # The reads are stored under the key of the prefix that is renewed at once.
        self._reads: dict[int, _Reads] = defaultdict(_Reads)

    def get(self, key: int) -> CacheEntry | None:
        entry = self.by_key.get(key)
        if entry and (pending := entry.pending):
            for read in pending.reads[pending.applied :]:
                if (
                    read.slots > pending.slots
                    and read.keys[pending.slots] == key
                    and entry.is_alive(read.time)
                ):
                    entry.used, entry.ready = read.time, None
            pending.applied = len(pending.reads)
        return entry

    def put(self, hashes: PrefixHashes, slots: int, entry: CacheEntry) -> None:
        self.by_key[hashes.keys[slots]] = entry
        if slots > self.longest:
            self.longest = slots
        if slots < self._shortest:
            self._shortest = slots
        if slots > (near := _near_start(hashes)):
            reads = self._reads[hashes.keys[near]]
            entry.pending = _PendingReads(reads, len(reads), slots)

    def renew_before(self, hashes: PrefixHashes, slots: int, now: float | None) -> None:
        """Renews the live entries that are shorter than a read of this many slots."""
        near, keys, by_key = _near_start(hashes), hashes.keys, self.by_key
        for key in keys.between(self._shortest, slots if slots <= near else near + 1):
            if key in by_key and (entry := by_key[key]).is_alive(now):
                entry.used, entry.ready = now, None
        if slots > near and (reads := self._reads.get(keys[near])) is not None:
            reads.append(_Read(keys, slots, now))
            reads.fingerprint = hash((reads.fingerprint, keys[slots], now or 0))

    def alive_at(self, now: float) -> dict[int, float]:
        """Returns the seconds that each live entry has left, by the entry's key."""
        entries = ((key, self.get(key)) for key in self.by_key)
        return {key: entry.left(now) for key, entry in entries if entry and entry.is_alive(now)}


def _near_start(hashes: PrefixHashes) -> int:
    return hashes.prompt.setup.layout.length + _RENEWED_AT_ONCE
