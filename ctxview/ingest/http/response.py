"""Reads a response in any dialect, whole or streamed, as one Anthropic message."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from ctxview.domain.usage import NO_RESPONSE, Response
from ctxview.ingest.dialects import converse, openai
from ctxview.ingest.http.body import decompressed, from_base64
from ctxview.util.errors import Malformed
from ctxview.util.json import Json, decoded, encode, is_json, parse

_FIRST_ERROR_STATUS = 300  # A redirect counts as an error, because the client sends the call again.
_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)
_AWS_PRELUDE = struct.Struct(">III")  # The lengths of the frame and of its headers, and a checksum.
_AWS_EXCEPTION = re.compile(rb":exception-type\x07..([a-z]\w*Exception)", re.DOTALL)
_TEXTS = ("text", "thinking", "signature", "partial_json")


def message_in(body: bytes, content_encoding: str = "") -> Json:
    plain = decompressed(body, content_encoding)
    tree = decoded(plain) if plain.lstrip().startswith((b"{", b"[")) else None
    if isinstance(tree, dict):
        return tree
    return assemble(tree if isinstance(tree, list) else events_in(plain))


def with_outcome(message: Json, status: int | None) -> Json:
    """Returns the message, with a typed error if the call failed. Logs use status 0 for no response."""
    if status is None or 0 < status < _FIRST_ERROR_STATUS:
        is_unnamed = message.get("error") and not Response(error=message["error"]).failure
        return message | {"error": {"type": "error"}} if is_unnamed else message
    if Response(error=message.get("error")).failure:
        return {"error": message["error"]}
    return {"error": {"type": f"http_{status}" if status > 0 else NO_RESPONSE}}


def response_of(message: Json, usage: Any = None, place: str = "response") -> Response:
    """Parses a message. If `usage` is given, it replaces the usage in the message."""
    usage = usage or message.get("usage")
    if isinstance(usage, dict):
        usage = openai.usage_of(usage) or converse.usage_of(usage) or usage
    known = {name: message[name] for name in Response.__struct_fields__ if name in message} if message else {}
    known["usage"] = usage
    return parse(encode(known), Response, place)


def parse_response(body: bytes, status: int | None, content_encoding: str = "") -> Response:
    message = with_outcome(message_in(body, content_encoding), status)
    if body.strip() and not message and not is_json(body):
        raise Malformed("the response is neither JSON nor an event stream")
    return response_of(message)


def events_in(body: bytes) -> Iterator[Any]:
    """Parses server-sent events, or Bedrock's binary stream, in which the first byte (of a length) is 0."""
    return _aws_events(body) if body.startswith(b"\0") else map(decoded, _DATA.findall(body))


def _aws_events(body: bytes) -> Iterator[Any]:
    start = 0
    while start + _AWS_PRELUDE.size <= len(body):
        length, headers, _ = _AWS_PRELUDE.unpack_from(body, start)
        payload = start + _AWS_PRELUDE.size + headers
        if failed := _AWS_EXCEPTION.search(body, start, payload):
            yield {"error": {"type": failed[1].decode()}}
        match decoded(body[payload : start + length - 4]):
            case {"bytes": str(inner)}:
                yield decoded(from_base64(inner))
            case event:
                yield event
        if payload >= start + length:
            return
        start += length


def assemble(events: Iterable[Any]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(opening)}:
                message |= opening
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                blocks[index] = dict(block)
                if block.get("type") == "fallback":  # Name the model that finished, as a whole response does.
                    _overlay(message, block.get("to"))
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)} if (
                index in blocks
            ):
                for name, value in delta.items():
                    if name in _TEXTS and isinstance(value, str):
                        pieces.setdefault((index, name), []).append(value)
                    elif name == "citation":
                        cited = blocks[index].get("citations")
                        blocks[index]["citations"] = [*(cited if isinstance(cited, list) else ()), value]
                    elif name != "type":
                        blocks[index][name] = value
            case {"type": "content_block_stop", "index": int(index), "incomplete": True}:
                blocks.pop(index, None)
            case {"type": "message_delta"}:
                for part in (event.get("delta"), event):
                    _overlay(message, part)
            case {"error": dict()} | {"choices": list()} | {"usage": dict()}:  # The last two are dialects.
                _overlay(message, event)
            case {"metadata": {"usage": dict(usage)}}:
                message["usage"] = usage
    for (index, name), parts in pieces.items():
        if index in blocks and name != "partial_json":
            blocks[index][name] = "".join(parts)
        elif index in blocks:
            blocks[index]["input"] = decoded("".join(parts).encode()) or {}
    return message | {"content": list(blocks.values())} if blocks else message


def _overlay(message: Json, later: object) -> None:
    """Updates the message from a later event. Counts are running totals, and a null changes nothing."""
    for name, value in later.items() if isinstance(later, dict) else ():
        if name == "usage" and isinstance(value, dict) and isinstance(message.get(name), dict):
            value = message[name] | {key: count for key, count in value.items() if count is not None}
        if value is not None and name not in ("type", "delta", "choices"):
            message[name] = value
