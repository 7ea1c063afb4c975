"""Reads what `redact` and `plan -o` write: ctxview's own format, with extra fields for each call."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.activity import Activity
from ctxview.domain.calls import OWN_APP, Call, Omission, PlannedCall
from ctxview.domain.request import Dialect, Group, MissingPart, Request, SentPath, first_messages, groups_of
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.endpoints import Endpoint
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.readers.native import NativeReader
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, parse, top_level

REDACTED, REWRITTEN = "redacted", "rewritten"  # The key that holds the extras.
_Tokens = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class GroupExtras(msgspec.Struct, omit_defaults=True):
    """The extra fields for the tools, the system prompt or one message."""

    # For each block's index: its tokens, and whether it also has content of unknown size.
    sizes: dict[int, tuple[_Tokens, bool]] = {}
    places: list[SentPath] = []
    # If true, the group is left out of this line, because the base request has the same one.
    same_as_base: bool = msgspec.field(default=False, name="is_the_bases")


class CallExtras(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    number: int
    session: str
    tokenizer: Annotated[str, msgspec.Meta(pattern=r"\A(estimate|tiktoken|ctok)\Z")]
    generation: str
    parts: list[GroupExtras]  # The tools, the system prompt, and each message in this line.
    base: int | None = None  # The number of the call whose first `keep` messages come before these.
    keep: int = 0
    gap: str | None = None
    dialect: Dialect | None = None
    claude_code: bool = False
    batch_id: str = ""
    planned: PlannedCall | None = None
    activity: Activity | None = None
    omissions: list[Omission] = []


def _key_in(fields: Fields) -> str:
    return REWRITTEN if REWRITTEN in fields else REDACTED


class CopyReader(NativeReader):
    HAS_FINAL_CALLS = False

    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self._requests: dict[int | None, Request] = {}

    @staticmethod
    def recognises(fields: Fields) -> bool:
        key = _key_in(fields)
        return key in fields and top_level(fields[key]).keys() >= {"version", "parts"}

    def call_in(self, document: Document) -> Call:
        fields = top_level(document.json)
        extras = parse(fields.get(key := _key_in(fields), b"null"), CallExtras, key)
        exchange = self.exchange_in(document)
        exchange.endpoint = Endpoint("messages", platform=exchange.endpoint.platform)
        call = exchange.call(self.state.requests, self.source.here, extras.session)
        request = self._requests[extras.number] = self._full_request(call.request, extras)
        return replace(
            call,
            request=request,
            planned=extras.planned,
            activity=extras.activity,
            client=CLAUDE_CODE if extras.claude_code else OWN_APP,
            batch_id=extras.batch_id,
            omissions=frozenset(extras.omissions),
        )

    def _full_request(self, request: Request, extras: CallExtras) -> Request:
        base = self._requests.get(extras.base)
        groups = groups_of(request)
        if extras.base is not None and base is None:
            raise Malformed(f"this request builds on request {extras.base}, which is missing")
        if len(groups) != len(extras.parts):
            raise Malformed('the "parts" list does not match the request')
        tools, system, *added = (
            self._restored(*each, extras) for each in zip(groups, extras.parts, strict=True)
        )
        history = first_messages(base.history, extras.keep) if base else None
        for message in added:
            history = self.state.interner.extend(history, message)
        return replace(
            request,
            tools=base.tools if base and extras.parts[0].same_as_base else tools,
            system=base.system if base and extras.parts[1].same_as_base else system,
            history=history,
            missing=MissingPart.__members__.get(extras.gap, MissingPart.MESSAGES) if extras.gap else None,
            dialect=extras.dialect,
        )

    def _restored(self, group: Group, part: GroupExtras, extras: CallExtras) -> Group:
        counted = self.state.counted
        counted.tokenizer = extras.tokenizer
        for index, block in enumerate(group.blocks):
            if index in part.sizes:
                counted.blocks[block, extras.generation] = part.sizes[index]
        is_placed = part.places and len(part.places) == len(group.blocks)
        return self.state.interner.placed(group, part.places) if is_placed else group
