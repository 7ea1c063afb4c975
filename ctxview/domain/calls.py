"""Calls, the clients that send them, and the recording that contains them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Annotated, Literal, NamedTuple

import msgspec

from ctxview.domain.activity import Activity
from ctxview.domain.blocks import Block, Tag
from ctxview.domain.request import Group, MissingPart, Request
from ctxview.domain.rules import Rule
from ctxview.domain.usage import ModelPass, Usage
from ctxview.util.errors import CtxviewError


class JsonStyle(NamedTuple):
    """How the JSON of a request was formatted. The formatting does not affect the cache."""

    layout: bytes  # The white space around the first key.
    escaped: bool | None  # Whether non-ASCII text is written as escapes. None if all the text is ASCII.


class FilePosition(NamedTuple):
    """The file that a call was read from, and the line on which its document starts."""

    file: str
    line: int | None = None


_NOWHERE = FilePosition("")
_WITHOUT_BREAKPOINTS = (MissingPart.CUT, MissingPart.BODY)
# The names under which apps give their own ids to a call.
CONVERSATION_FIELDS = ("conversation_id", "session_id", "thread_id", "chat_id", "litellm_session_id")
USER_FIELDS = ("user_id", "user")
CODE_TAG = "code"  # The tag with the file and line that made a call, if its trace has them.


# What the usage showed that a gateway does to the breakpoints.
GatewayFault = Literal["drops_all", "drops_history", "shortens_ttl"]


class PlannedCall(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a call in a plan keeps from the real call. The replay predicts its cache reads and writes."""

    tokens: Annotated[int, msgspec.Meta(gt=0, le=10**12)] | None = None  # The real size, if it was known.
    usage: Usage | None = None  # Used for the output, the server's own passes and the price multipliers.
    # A prefix that calls outside the recording kept in the cache, as a tier and a number of blocks in it.
    warm: tuple[Literal["tools", "system", "messages"], Annotated[int, msgspec.Meta(gt=0)]] | None = None
    # The usage showed that a change of effort or thinking loses the tools and system prompt on this model.
    keys_setup: bool = False
    gateway: GatewayFault | None = None


class Client(msgspec.Struct, frozen=True, eq=False):
    """The program that sent a call, and how ctxview treats it. The defaults fit the user's own app."""

    builds_requests: bool = False  # The user cannot change the layout of its requests or its side requests.
    fixable_rules: frozenset[Rule] = frozenset(Rule)  # `check` looks for only these risks in one request.
    fewer_tools_fix: str = ""  # If set, this text replaces the advice to defer tools.
    compaction_buffer: int = 0  # The client keeps this many tokens of the window free.
    has_unique_ids: bool = False  # The client's session ids and reply ids can be trusted to be unique.
    sessions_share_setup: bool = True  # Separate sessions are meant to send the same tools and system prompt.
    agents_share_text: bool = False  # The system prompts of different agents have long passages in common.


OWN_APP = Client()


class Correction(Enum):
    """How a call was changed to agree with its usage. Each value is the message for the user."""

    HIDDEN_MARKERS = (
        "The usage shows caching for {}, but the log has no cache_control there. The log probably leaves "
        "the breakpoints out, or a gateway adds them. ctxview put them where the usage shows them."
    )
    INCLUSIVE_INPUT = (
        "For {}, a gateway probably counted the cached tokens inside input_tokens too, so ctxview subtracted "
        "them. Cache writes that are not reported are priced as normal input."
    )


class Omission(Enum):
    """A part of a request that a trace may leave out without saying so."""

    BREAKPOINTS = "breakpoints"
    TOOLS = "tools"
    PARAMETERS = "parameters"


class Call(msgspec.Struct, frozen=True, eq=False):
    request: Request
    session: str  # The client's session id, or else the file.
    time: datetime | None = None  # In UTC.
    usage: Usage | None = None
    reply_id: str = ""
    agent: str = ""  # The id of the subagent that made the call, if the file gives one.
    betas: str = ""
    client: Client = OWN_APP
    json_style: JsonStyle | None = None  # Only a file's first call has this, as it needs a scan of the text.
    first_byte: datetime | None = None  # When the response began. Its cache entries are readable from then.
    workspace: str = ""
    served_by: str = ""  # The model named in the response, which resolves an alias or a deployment name.
    after_compaction: bool = False  # The client marked this call as the first after a compaction.
    applied_edits: tuple[str, ...] = ()  # The types of the context edits that the server applied.
    miss_reason: str = ""  # The reason for a miss that the API's own cache diagnostics reported.
    failure: str = ""  # The type of the error, if the call failed.
    reply: Group | None = None  # It is kept only for a message thread, or for the probe to replay.
    batch_id: str = ""  # The call's `custom_id`, if it was part of a batch.
    pending: bool = False  # The client logged the request when it was sent, and no reply is recorded yet.
    where: FilePosition = _NOWHERE
    planned: PlannedCall | None = None
    activity: Activity | None = None  # Only a client's own transcript shows this.
    from_progress: bool = False  # A subagent's call that was read from its parent's progress rows.
    project: str = ""  # The folder in which the session started. Only a transcript records it.
    tags: tuple[tuple[str, str], ...] = ()  # The names and values that the user's app gave the call.
    conversation: str = ""  # The id that the user's app gave the conversation.
    provider: str = ""  # The provider that a router sent the call to. Each has its own cache.
    reply_tag: Tag = ""  # The tag of the reply's last block, if the response is recorded.
    correction: Correction | None = None
    user_agent: str = ""
    user: str = ""  # The id that the user's app gave its own user, if that is not in the request.
    omissions: frozenset[Omission] = frozenset()

    @property
    def reported_tokens(self) -> int | None:
        return (self.usage.context_tokens or None) if self.usage else None

    @property
    def size_as_sent(self) -> int | None:
        """Returns the reported tokens of the request alone, without what the server added to it."""
        first = self.usage.first_pass if self.usage else None
        return first.prompt_tokens if first else None

    @property
    def cache_report(self) -> ModelPass | None:
        """Returns the usage of the request as it was sent, or None if that has no cache counts."""
        first = self.usage.first_pass if self.usage else None
        return first if first and first.has_cache_counts else None

    @property
    def has_unknown_breakpoints(self) -> bool:
        """Returns whether the log may leave out breakpoints, and the usage cannot show where they were."""
        # Most calls have no omissions, and hashing an enum member is slow.
        may_be_dropped = bool(self.omissions) and Omission.BREAKPOINTS in self.omissions
        if self.request.missing:
            return may_be_dropped or self.request.missing in _WITHOUT_BREAKPOINTS
        if self.cache_report or self.planned:
            return False
        return may_be_dropped or bool(self.usage and self.usage.cached)

    @property
    def has_unknown_ttl(self) -> bool:
        """Returns whether the call wrote to the cache, and its log does not show the TTL."""
        report = self.cache_report
        has_no_split = report is not None and report.written > 0 and report.written_1h is None
        return has_no_split and Omission.BREAKPOINTS in self.omissions

    @property
    def may_hide_miss(self) -> bool:
        """Returns whether a trace lacks so much of this call that a miss may go unnoticed."""
        return self.has_unknown_breakpoints and not self.failure

    @property
    def has_unlisted_tools(self) -> bool:
        """Returns whether the request has a placeholder for the tools that its log leaves out."""
        return Omission.TOOLS in self.omissions and bool(self.request.tools.blocks)

    @property
    def billed_usage(self) -> Usage | None:
        return self.usage or (self.planned.usage if self.planned else None)

    @property
    def exact_output(self) -> int | None:
        """Returns the reported output tokens, or None if there are none or they are only a placeholder."""
        return self.usage.output_tokens if self.usage and not self.usage.estimated_output_tokens else None

    @property
    def compacted_at(self) -> int:
        """Returns the size at which the client compacted automatically after this call, or 0."""
        return self.activity.compacted_at if self.activity else 0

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
    is_unreadable: bool = True  # False if nothing is lost, as with a call to another provider's model.
    unit: Literal["lines", "calls", "files"] = "lines"
    count: int = 1  # One entry stands for all the calls or files that were passed over for the same reason.

    def __str__(self) -> str:
        return f"{self.file}: line {self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


class StoredCounts(msgspec.Struct):
    """The original block sizes, saved in a copy. Redacted text cannot give them, and plans need them."""

    tokenizer: str = ""
    blocks: dict[tuple[Block, str], tuple[float, bool]] = {}  # The key is a block and a tokenizer generation.


class Recording(msgspec.Struct, frozen=True):
    """The calls of one or more files, in the order they were sent."""

    name: str
    calls: list[Call]
    skipped: list[Skipped]
    distinct_bytes: int
    sides: tuple[str, str] | None = None  # The names of two single-request files that are being compared.
    files: dict[str, str] = {}  # The first file of each session.
    is_folder: bool = False
    counted: StoredCounts = msgspec.field(default_factory=StoredCounts)

    def index_of(self, number: int, last: int | None = None) -> int:
        """Returns the index for a request number, which starts at 1. Raises if there is no such request."""
        if not 1 <= number <= (last := last or len(self.calls)):
            raise CtxviewError(f"{self.name}: there is no request {number}; choose a number from 1 to {last}")
        return number - 1
