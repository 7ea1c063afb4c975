"""What the replay takes and gives for each call."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from ctxview.cache.cost import Bill, Split
from ctxview.cache.engine import Served
from ctxview.cache.threads import MAIN, Threads
from ctxview.diff.case import Tie
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call

UNSHARED = (Kind.NO_BREAKPOINT, Kind.TTL_EXPIRED)  # Why a new conversation writes a setup again.


class Origin(NamedTuple):
    """The call that another is judged against."""

    earlier: int  # An index into the calls.
    tie: Tie
    continues: bool = False  # It holds the earlier one's last turn, rather than only its setup.
    aside: bool = False  # It is on a thread other than the main one.

    @classmethod
    def of(cls, threads: Threads, index: int, call: Call) -> Origin | None:
        earlier = threads.earlier(index)
        if earlier is None:
            return None
        if threads.parents[index] == earlier:
            tie = Tie.FORKED_FROM if index in threads.forks else Tie.PARENT
        else:
            # Claude Code's sessions differ in their working directory and git status by design.
            tie = Tie.SIBLING if threads.nearest[index] == earlier and not call.claude_code else Tie.NONE
        continues = index in threads.continuing and not tie.starts_thread
        return cls(earlier, tie, continues, threads.names[index] != MAIN)


class Turn(Struct, frozen=True):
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
        starts_thread = self.origin is not None and self.origin.tie.starts_thread
        return self.loss if starts_thread and self.loss and self.loss.kind in UNSHARED else None

    @property
    def waste(self) -> Loss | None:
        """A miss other than a compaction."""
        return self.miss if self.miss and self.miss.is_waste else None
