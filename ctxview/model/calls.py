"""Calls, and the recording that holds them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec

from ctxview.model.blocks import Block
from ctxview.model.errors import CtxviewError
from ctxview.model.request import Group, Request
from ctxview.model.usage import Pass, Usage


class Spelling(NamedTuple):
    """How a request's JSON was written, which the API does not see."""

    layout: bytes  # The white space around its first key.
    escaped: bool | None  # Whether text outside ASCII is written as escapes. None if there is none.


class Where(NamedTuple):
    """The file that a call was read from, and the line on which its document starts."""

    file: str
    line: int | None = None


_NOWHERE = Where("")


class Planned(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a call in a what-if keeps of the real one. Its cache figures are left to the replay."""

    tokens: Annotated[int, msgspec.Meta(gt=0, le=10**12)] | None = None  # If the real size was known.
    usage: Usage | None = None  # For the output, the server's own passes and the multipliers.
    # A prefix that traffic outside the recording kept in the cache: a tier, and so many blocks into it.
    warm: tuple[Literal["tools", "system", "messages"], Annotated[int, msgspec.Meta(gt=0)]] | None = None


class Call(msgspec.Struct, frozen=True, eq=False):
    request: Request
    session: str  # The client's session id, or else the file.
    time: datetime | None = None  # In UTC.
    usage: Usage | None = None
    reply_id: str = ""
    agent: str = ""  # Set where the file says that a subagent made the call.
    betas: str = ""
    claude_code: bool = False
    spelling: Spelling | None = None  # Kept for a file's first call alone, as it costs a pass over the text.
    first_byte: datetime | None = None  # When the response began, and its entries could be read.
    workspace: str = ""
    served_by: str = ""  # The response's model, which resolves an alias or a deployment's name.
    after_compaction: bool = False  # The client marked it as the first request after one.
    applied_edits: tuple[str, ...] = ()  # The server's context edits.
    miss_reason: str = ""  # The verdict of the API's own cache diagnostics.
    failure: str = ""  # The type of the error that it got instead of an answer.
    said: Group | None = None  # The reply, kept only where a message thread may build on it.
    batch_id: str = ""  # Its `custom_id`, if it was part of a batch.
    pending: bool = False  # The client wrote it down as it left, and no reply is recorded yet.
    where: Where = _NOWHERE
    planned: Planned | None = None

    @property
    def reported_tokens(self) -> int | None:
        return (self.usage.context_tokens or None) if self.usage else None

    @property
    def cache_report(self) -> Pass | None:
        """The usage of the request as it was sent, if it has cache figures."""
        first = self.usage.first_pass if self.usage else None
        return first if first and first.covers_cache else None

    @property
    def billed_usage(self) -> Usage | None:
        return self.usage or (self.planned.usage if self.planned else None)

    @property
    def was_answered(self) -> bool:
        return self.billed_usage is not None or bool(self.reply_id)

    def seconds_since(self, earlier: Call) -> float | None:
        return (self.time - earlier.time).total_seconds() if self.time and earlier.time else None


@dataclass(frozen=True, slots=True)
class Skipped:
    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}: line {self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


class Counted(msgspec.Struct):
    """The sizes that blocks had when they were copied. Filler cannot show them, and a plan rests on them."""

    tokenizer: str = ""
    blocks: dict[tuple[Block, str], tuple[float, bool]] = {}  # By generation.


class Recording(msgspec.Struct, frozen=True):
    """The calls of one or more files, in the order they were sent."""

    name: str
    calls: list[Call]
    skipped: list[Skipped]
    distinct_bytes: int
    sides: tuple[str, str] | None = None  # Of two files with a request each, opened to be compared.
    files: dict[str, str] = {}  # The first file of each session.
    is_folder: bool = False
    counted: Counted = msgspec.field(default_factory=Counted)

    def index_of(self, number: int) -> int:
        """Requests are numbered from 1."""
        if not 1 <= number <= len(self.calls):
            raise CtxviewError(f"{self.name}: no request {number}; it holds 1 to {len(self.calls)}")
        return number - 1
