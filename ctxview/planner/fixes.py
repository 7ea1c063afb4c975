"""The fixes that a plan tries. Their names are part of the JSON output."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from ctxview.model.values import Json


class Fix(Enum):
    MOVE_VOLATILE = "Move what changes behind the breakpoint"
    RESEND_UNCHANGED = "Resend text exactly as it was"
    SORT_TOOLS = "Send the tools in a fixed order"
    KEEP_TOOLS = "Send every tool in every request"
    DEFER_TOOLS = "Defer the tools that are never called"
    PLACE_BREAKPOINTS = "Put the breakpoints in the best places"
    TTL_5M = "Use the 5-minute TTL"
    TTL_1H = "Use the 1-hour TTL"
    TTL_MIXED = "Use 1 hour for tools and system only"
    KEEP_ALIVE = "Keep the cache warm through pauses"
    ALL = "All that help, together"

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def title(self) -> str:
        return self.value


class Change(NamedTuple):
    """One thing for the user to do, shown on one request."""

    fix: Fix
    call: int  # An index into the recorded calls.
    path: str | None
    words: str
    example: Json | None = None  # A part of a request, or a whole one.
