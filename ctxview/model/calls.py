"""Calls, and the recording that holds them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec

from ctxview.model.errors import CtxviewError
from ctxview.model.request import Request
from ctxview.model.values import Json

USAGE_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class _Counts(msgspec.Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def prompt_tokens(self) -> int:
        """`input_tokens` alone is only the part that was not cached."""
        parts = (self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens)
        return sum(max(part or 0, 0) for part in parts)

    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) or 0 for name in USAGE_FIELDS}


class _Iteration(_Counts):
    type: str = "message"


class Usage(_Counts):
    """What the API reported for one call."""

    iterations: list[_Iteration] | None = None
    server_tool_use: Json | None = None

    @property
    def context_tokens(self) -> int:
        """How full the window was. The top-level figures add up every pass that the server made."""
        passes = self._passes()
        return (passes[-1] if passes else self).prompt_tokens

    @property
    def exceeds_request(self) -> bool:
        """The server ran tools of its own, so the figures cover text that the request does not hold."""
        return len(self._passes()) > 1 or any((self.server_tool_use or {}).values())

    def _passes(self) -> list[_Iteration]:
        return [step for step in self.iterations or () if step.type == "message"]


class Spelling(NamedTuple):
    """How a request's JSON was written, which the API does not see."""

    layout: bytes  # The white space around its first key.
    escaped: bool | None  # Whether text outside ASCII is written as escapes. None if there is none.


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    request: Request
    session: str  # The client's session id, or else the file.
    time: datetime | None = None
    usage: Usage | None = None
    reply_id: str = ""
    agent: str = ""  # Set where the file says that a subagent made the call.
    betas: str = ""
    claude_code: bool = False
    spelling: Spelling | None = None  # Kept for a file's first call alone, as it costs a pass over the text.

    @property
    def reported_read(self) -> int | None:
        """What was read from the cache, where the usage says so of this request alone."""
        return self.usage.cache_read_input_tokens if self.usage and not self.usage.exceeds_request else None

    @property
    def reported_tokens(self) -> int | None:
        return (self.usage.context_tokens or None) if self.usage else None


@dataclass(frozen=True, slots=True)
class Skipped:
    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}: line {self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


@dataclass(frozen=True)
class Recording:
    """The calls of one or more files, in the order they were sent."""

    name: str
    calls: list[Call]
    skipped: list[Skipped]
    distinct_bytes: int
    sides: tuple[str, str] | None = None  # Of two files with a request each, opened to be compared.

    def index_of(self, number: int) -> int:
        """Requests are numbered from 1."""
        if not 1 <= number <= len(self.calls):
            raise CtxviewError(f"{self.name}: no request {number}; it holds 1 to {len(self.calls)}")
        return number - 1
