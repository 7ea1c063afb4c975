"""A streamed response as the one message that it adds up to."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from ctxview.formats.bodies import from_base64
from ctxview.formats.json_text import decoded
from ctxview.model.values import Json

_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)
_AWS_PRELUDE = struct.Struct(">III")  # The lengths of the frame and of its headers, and a checksum.
_AWS_EXCEPTION = re.compile(rb":exception-type\x07..([a-z]\w*Exception)", re.DOTALL)
_TEXTS = ("text", "thinking", "signature", "partial_json")


def events_in(body: bytes) -> Iterator[Any]:
    """From server-sent events or, as it starts with a frame's length, from Bedrock's binary stream."""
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
                if block.get("type") == "fallback":  # A whole response names the model that finished it.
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
            case (
                {"error": dict()} | {"choices": list()} | {"usage": dict()}
            ):  # The last two: not Anthropic's.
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
    """Later figures are running totals. One that is left out or null keeps its earlier value."""
    for name, value in later.items() if isinstance(later, dict) else ():
        if name == "usage" and isinstance(value, dict) and isinstance(message.get(name), dict):
            value = message[name] | {key: count for key, count in value.items() if count is not None}
        if value is not None and name not in ("type", "delta", "choices"):
            message[name] = value
