"""The rows of a transcript, with only the fields that ctxview reads. Their text is left to texts.py."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.model.usage import Response
from ctxview.model.values import Json

SPEAKING = ("user", "assistant", "attachment")
SENT = ("api-request", "api-request-shape", "api-request-blob")


class Part(msgspec.Struct, gc=False):
    """Enough of a block to link it to others."""

    type: str
    id: Any = None
    tool_use_id: Any = None
    text: Any = None


class Message(Response, kw_only=True, gc=False):
    content: str | list[Part]
    model: str = ""


class Row(msgspec.Struct, rename="camel", gc=False):
    """The conversation is a tree of user, assistant and attachment rows."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    session_id: str | None = None
    type: str = ""
    message: Message | None = None
    uuid: str | None = None
    timestamp: str | None = None
    subtype: object = None
    agent_id: str | None = None
    request_ref: str | None = None
    attachment: Json | None = None
    rendered: list[Json] | None = None
    rendered_role: str | None = None
    error: Any = None  # Of an `api_error` row.

    @property
    def agent(self) -> str:
        return self.agent_id or ("sidechain" if self.is_sidechain else "")


class Shape(msgspec.Struct):
    system: Raw = Raw(b"null")
    tools: Raw = Raw(b"null")


class Marker(msgspec.Struct):
    path: list[str | int]
    value: Json | None = None


class SentRow(msgspec.Struct, rename="camel"):
    """What newer versions record of each request, in rows of the `SENT` types."""

    type: str = ""
    timestamp: str | None = None
    id: str = ""
    params: Json = {}
    shape_hash: str = ""
    base: str | None = None
    keep: int = 0
    tail: list[str] = []
    cache_control: list[Marker] = []
    shape: Shape | None = None
    hash: str = ""
    message: Raw = Raw(b"null")
