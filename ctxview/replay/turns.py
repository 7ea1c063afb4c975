"""What the replay takes and gives for each call."""

from __future__ import annotations

from msgspec import Struct

from ctxview.cache.cost import Bill, Split
from ctxview.cache.engine import Served
from ctxview.cache.threads import MAIN, Threads
from ctxview.diff.case import Tie
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call

UNSHARED = (Kind.NO_BREAKPOINT, Kind.TTL_EXPIRED)  # Why a new conversation writes a setup again.


class Origin(Struct, frozen=True, gc=False):
    """The call that another is judged against."""

    earlier: int  # An index into the calls.
    tie: Tie
    continues: bool = False  # It holds the earlier one's last turn, rather than only its setup.
    aside: bool = False  # It is on a thread other than the main one.

    @classmethod
    def of(cls, threads: Threads, index: int, call: Call) -> Origin | None:
        parent, aside = threads.parents[index], threads.names[index] != MAIN
        if parent is not None:
            tie = Tie.FORKED_FROM if index in threads.forks else Tie.PARENT
            return cls(parent, tie, index in threads.continuing, aside)
        if (earlier := threads.earlier(index)) is None:
            return None
        # Claude Code's sessions differ in their working directory and git status by design.
        is_sibling = threads.nearest[index] == earlier and not call.claude_code
        return cls(earlier, Tie.SIBLING if is_sibling else Tie.NONE, False, aside)


class Turn(Struct, frozen=True, gc=False):
    origin: Origin | None
    tokens: int | None  # How full the window was. None where that would take a count of a partial request.
    served: Served | None  # None for a request that is refused, or not recorded in full.
    reported: Split | None = None
    bill: Bill | None = None
    ttl: str | None = None  # Of the longest prefix that it left in the cache.
    idle: float | None = None  # Seconds since the request that it continues.
    loss: Loss | None = None
    excused: bool = False  # The loss is no miss.
    refused: bool = False  # It failed, or it would: it reads, writes and costs nothing.

    @property
    def predicted(self) -> Split | None:
        return self.served.predicted if self.served else Split() if self.refused else None

    @property
    def billed(self) -> Split | None:
        return self.reported or self.predicted

    @property
    def miss(self) -> Loss | None:
        return None if self.excused else self.loss

    @property
    def unshared(self) -> Loss | None:
        """What a thread's first request could have read from another conversation."""
        is_unshared = (
            self.loss and self.loss.kind in UNSHARED and self.origin and self.origin.tie.starts_thread
        )
        return self.loss if is_unshared else None

    @property
    def waste(self) -> Loss | None:
        """A miss other than a compaction."""
        return self.loss if self.loss and not self.excused and self.loss.is_waste else None
