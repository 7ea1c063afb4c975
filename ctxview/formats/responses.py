"""A response in any dialect, whole or streamed, in Anthropic's terms."""

from __future__ import annotations

from typing import Any

import msgspec

from ctxview.formats.bodies import decompressed
from ctxview.formats.dialects import converse, openai
from ctxview.formats.events import assemble, events_in
from ctxview.formats.json_text import decoded, is_json
from ctxview.model.errors import Malformed
from ctxview.model.usage import NO_RESPONSE, Response
from ctxview.model.values import Json, parse

_FIRST_ERROR_STATUS = 300  # A call that is redirected is made again.


def message_in(body: bytes, content_encoding: str = "") -> Json:
    plain = decompressed(body, content_encoding)
    tree = decoded(plain) if plain.lstrip().startswith((b"{", b"[")) else None
    if isinstance(tree, dict):
        return tree
    return assemble(tree if isinstance(tree, list) else events_in(plain))


def with_outcome(message: Json, status: int | None) -> Json:
    """A failed call gets an error with a type. Status 0 is how logs write that nothing came."""
    if status is None or 0 < status < _FIRST_ERROR_STATUS:
        is_unnamed = message.get("error") and not Response(error=message["error"]).failure
        return message | {"error": {"type": "error"}} if is_unnamed else message
    if Response(error=message.get("error")).failure:
        return {"error": message["error"]}
    return {"error": {"type": f"http_{status}" if status > 0 else NO_RESPONSE}}


def response_of(message: Json, usage: Any = None, place: str = "response") -> Response:
    """`usage` outranks the message's own."""
    usage = usage or message.get("usage")
    if isinstance(usage, dict):
        usage = openai.usage_of(usage) or converse.usage_of(usage) or usage
    known = {name: message[name] for name in Response.__struct_fields__ if name in message}
    return parse(msgspec.json.encode(known | {"usage": usage}), Response, place)


def answered(body: bytes, status: int | None, content_encoding: str = "") -> Response:
    message = with_outcome(message_in(body, content_encoding), status)
    if body.strip() and not message and not is_json(body):
        raise Malformed("the response is neither JSON nor an event stream")
    return response_of(message)
