"""The rows of a transcript, with only the fields that ctxview reads."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.model.usage import Response
from ctxview.model.values import Json


class Message(Response, kw_only=True):
    content: str | list[Json]
    model: str = ""


class Shape(msgspec.Struct):
    system: Raw = Raw(b"null")
    tools: Raw = Raw(b"null")


class Marker(msgspec.Struct):
    path: list[str | int]
    value: Json | None = None


class Row(msgspec.Struct, rename="camel"):
    type: str = ""
    subtype: object = None
    timestamp: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None

    # The conversation: a tree of user, assistant and attachment rows.
    uuid: str | None = None
    parent_uuid: str | None = None
    message: Raw = Raw(b"null")
    request_ref: str | None = None
    attachment: Json | None = None
    rendered: list[Json] | None = None
    rendered_role: str | None = None
    error: Any = None  # Of an `api_error` row.

    # What was sent: api-request, api-request-shape and api-request-blob rows.
    id: str = ""
    params: Json = {}
    shape_hash: str = ""
    base: str | None = None
    keep: int = 0
    tail: list[str] = []
    cache_control: list[Marker] = []
    shape: Shape | None = None
    hash: str = ""
