"""The replay's input and output for each call: its predecessor, its result and its use of breakpoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, final

from msgspec import Struct

from ctxview.claude.api.pricing import Bill, BilledTokens
from ctxview.domain.calls import Call
from ctxview.domain.location import Location
from ctxview.domain.miss import Miss
from ctxview.domain.prompt import Prompt
from ctxview.engine.diff.request_pair import Relationship
from ctxview.engine.threads.thread_names import MAIN
from ctxview.engine.threads.threads import Threads

if TYPE_CHECKING:
    from ctxview.engine.cache.simulator import CacheResult


@final
class Predecessor(Struct, frozen=True, gc=False):
    """The earlier call that a call is compared with."""

    earlier: int  # An index into the calls.
    relationship: Relationship
    continues: bool = False  # The later call contains the earlier call's last turn, not only its setup.
    is_side_thread: bool = False  # The later call is not on the main thread.

    @classmethod
    def of(cls, threads: Threads, calls: Sequence[Call], index: int) -> Predecessor | None:
        parent, is_side_thread = threads.parents[index], threads.named.names[index] != MAIN
        if parent is not None:
            relationship = Relationship.FORKED_FROM if index in threads.forks else Relationship.PARENT
            return cls(parent, relationship, index in threads.continuing, is_side_thread)
        if (earlier := threads.earlier(index)) is None:
            return None
        is_sibling = threads.nearest[index] == earlier and calls[index].client.sessions_share_setup
        return cls(earlier, Relationship.SIBLING if is_sibling else Relationship.NONE, False, is_side_thread)


class CallResult(Struct, frozen=True, gc=False):
    predecessor: Predecessor | None
    tokens: int | None  # The size of the prompt. None for an incomplete request with no reported size.
    simulated: CacheResult | None  # None for a request that is refused, or not recorded in full.
    reported: BilledTokens | None = None
    reported_as_sent: BilledTokens | None = None  # From `Call.cache_report`: it excludes the server's passes.
    bill: Bill | None = None
    ttl: str | None = None  # The TTL of the longest prefix that the call left in the cache.
    idle: float | None = None  # Seconds since the parent request.
    # Loops over all calls test this field first, because that is faster than the properties below.
    detected_miss: Miss | None = None
    is_expected: bool = False  # True if `detected_miss` is expected, and so is not counted as a miss.
    refused: bool = False  # The call failed or would fail, so it reads, writes and costs nothing.

    @property
    def predicted(self) -> BilledTokens | None:
        return self.simulated.predicted if self.simulated else BilledTokens() if self.refused else None

    @property
    def billed(self) -> BilledTokens | None:
        return self.reported or self.predicted

    @property
    def billed_as_sent(self) -> BilledTokens | None:
        """Returns the tokens of the request alone, without the server's passes. None if the call failed."""
        return None if self.refused else self.reported_as_sent or self.billed

    @property
    def miss(self) -> Miss | None:
        return None if self.is_expected else self.detected_miss

    @property
    def waste(self) -> Miss | None:
        """Returns the miss, unless it is expected or is a compaction."""
        miss = self.detected_miss
        return miss if miss and not self.is_expected and miss.is_waste else None


class BreakpointUse(NamedTuple):
    # "covered" means that the breakpoint is inside a longer prefix that was read.
    # None means that the request is not recorded in full.
    what: Literal["read", "covered", "written", "not_cached", "refused"] | None
    written: int | None = 0
    looked_back_to: Location | None = None  # The earlier entry that was read. The write starts there.


def breakpoint_uses(prompt: Prompt, result: CallResult) -> Iterator[BreakpointUse]:
    if result.simulated is None:
        use = BreakpointUse("refused") if result.refused else BreakpointUse(None, None)
        yield from (use for _ in prompt.breakpoints)
        return
    read_to, previous = result.simulated.read_to, 0
    for each in result.simulated.breakpoints:
        covers = each.breakpoint.covers
        if each.written:
            found = read_to.location if read_to and previous < read_to.slots < covers else None
            yield BreakpointUse("written", each.written, found)
        elif read_to and covers == read_to.slots:
            yield BreakpointUse("read")
        else:
            is_covered = each.stored or (read_to and covers < read_to.slots)
            yield BreakpointUse("covered" if is_covered else "not_cached")
        previous = covers
