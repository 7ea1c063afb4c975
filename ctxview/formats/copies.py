"""What `redact` and `plan --emit` write: ctxview's own recording, with extras beside each call."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from ctxview.formats.documents import Document, Source
from ctxview.formats.endpoints import Endpoint
from ctxview.formats.json_text import Fields, top_level
from ctxview.formats.native import NativeReader
from ctxview.formats.reader import Shared
from ctxview.model.calls import Call, Planned
from ctxview.model.errors import Malformed
from ctxview.model.request import Dialect, Gap, Group, Place, Request, first_messages, groups_of
from ctxview.model.values import parse

REDACTED, REWRITTEN = "redacted", "rewritten"  # The key that holds the extras.
Tokens = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class Part(msgspec.Struct, omit_defaults=True):
    """About the tools, the system prompt or a message."""

    sizes: dict[int, tuple[Tokens, bool]] = {}  # By the block's index: its tokens, and whether it hides more.
    places: list[Place] = []
    is_the_bases: bool = False  # It is left out, as it is the same as in the base.


class Extras(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    number: int
    session: str
    tokenizer: Annotated[str, msgspec.Meta(pattern=r"\A(estimate|tiktoken|ctok)\Z")]
    generation: str
    parts: list[Part]  # The tools, the system prompt, and each message in this line.
    base: int | None = None  # The number of the call whose first `keep` messages come before these.
    keep: int = 0
    gap: str | None = None
    dialect: Dialect | None = None
    claude_code: bool = False
    batch_id: str = ""
    planned: Planned | None = None


def _key_in(fields: Fields) -> str:
    return REWRITTEN if REWRITTEN in fields else REDACTED


class CopyReader(NativeReader):
    def __init__(self, source: Source, shared: Shared) -> None:
        super().__init__(source, shared)
        self._requests: dict[int | None, Request] = {}

    @staticmethod
    def recognises(fields: Fields) -> bool:
        key = _key_in(fields)
        return key in fields and top_level(fields[key]).keys() >= {"version", "parts"}

    def call_in(self, document: Document) -> Call:
        fields = top_level(document.json)
        extras = parse(fields.get(key := _key_in(fields), b"null"), Extras, key)
        exchange = self.exchange_in(document)
        exchange.endpoint = Endpoint("messages")
        call = exchange.call(self.shared.requests, self.source.here, extras.session)
        request = self._requests[extras.number] = self._whole(call.request, extras)
        call = replace(call, request=request, planned=extras.planned)
        return replace(call, claude_code=extras.claude_code, batch_id=extras.batch_id)

    def _whole(self, request: Request, extras: Extras) -> Request:
        base = self._requests.get(extras.base)
        groups = groups_of(request)
        if extras.base is not None and base is None:
            raise Malformed(f"it goes on from request {extras.base}, which is missing")
        if len(groups) != len(extras.parts):
            raise Malformed("its list of parts does not fit the request")
        tools, system, *added = (
            self._as_it_was(*each, extras) for each in zip(groups, extras.parts, strict=True)
        )
        history = first_messages(base.history, extras.keep) if base else None
        for message in added:
            history = self.shared.interner.extend(history, message)
        return replace(
            request,
            tools=base.tools if base and extras.parts[0].is_the_bases else tools,
            system=base.system if base and extras.parts[1].is_the_bases else system,
            history=history,
            gap=Gap.__members__.get(extras.gap, Gap.MESSAGES) if extras.gap else None,
            dialect=extras.dialect,
        )

    def _as_it_was(self, group: Group, part: Part, extras: Extras) -> Group:
        counted = self.shared.counted
        counted.tokenizer = extras.tokenizer
        for index, block in enumerate(group.blocks):
            if index in part.sizes:
                counted.blocks[block, extras.generation] = part.sizes[index]
        is_placed = part.places and len(part.places) == len(group.blocks)
        return self.shared.interner.placed(group, part.places) if is_placed else group
