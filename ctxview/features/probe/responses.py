"""Encodes the stand-in's message as the API, Bedrock or Vertex would send it, whole or as a stream."""

import base64
import struct
import zlib
from collections.abc import Iterator

import msgspec

from ctxview.ingest.dialects.converse import USAGE_NAMES
from ctxview.ingest.http.endpoints import Endpoint
from ctxview.util.json import Json, compact

_JSON, _EVENTS, _AWS_EVENTS = "application/json", "text/event-stream", "application/vnd.amazon.eventstream"
_AWS_STRING = 7  # The type of a header's value.
_AWS_OVERHEAD = 16  # Two lengths and two checksums.


def encoded(message: Json, endpoint: Endpoint, is_stream: bool) -> tuple[bytes, str]:
    """Returns the body and its content type."""
    is_converse = endpoint.dialect == "converse"
    if not is_stream:
        return msgspec.json.encode(_converse_response(message) if is_converse else message), _JSON
    if is_converse:
        return b"".join(_aws_frame(*event) for event in _converse_events(message)), _AWS_EVENTS
    if endpoint.platform == "bedrock":
        chunks = (base64.b64encode(msgspec.json.encode(event)).decode() for event in _events(message))
        return b"".join(_aws_frame("chunk", {"bytes": chunk}) for chunk in chunks), _AWS_EVENTS
    lines = (f"event: {event['type']}\ndata: {compact(event)}\n\n" for event in _events(message))
    return "".join(lines).encode(), _EVENTS


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        start, deltas = dict(block), []
        for name in ("text", "thinking", "signature"):
            if name in block:
                start[name] = ""
                deltas.append({"type": f"{name}_delta", name: block[name]})
        if "input" in block:
            start["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": compact(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _converse_blocks(message: Json) -> Iterator[Json]:
    for block in message["content"]:
        if block["type"] == "text":
            yield {"text": block["text"]}
        elif block["type"] == "tool_use":
            yield {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}


def _converse_metadata(message: Json) -> Json:
    usage = {theirs: message["usage"][ours] for theirs, ours in USAGE_NAMES.items()}
    return {"usage": usage | {"totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 0}}


def _converse_response(message: Json) -> Json:
    reply = {"role": "assistant", "content": list(_converse_blocks(message))}
    return {"output": {"message": reply}, "stopReason": message["stop_reason"]} | _converse_metadata(message)


def _converse_events(message: Json) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(_converse_blocks(message)):
        position, delta = {"contentBlockIndex": index}, block
        if call := block.get("toolUse"):
            delta = {"toolUse": {"input": compact(call.pop("input"))}}
            yield "contentBlockStart", position | {"start": {"toolUse": call}}
        yield "contentBlockDelta", position | {"delta": delta}
        yield "contentBlockStop", position
    yield "messageStop", {"stopReason": message["stop_reason"]}
    yield "metadata", _converse_metadata(message)


def _aws_frame(event_type: str, event: Json) -> bytes:
    fields = {":event-type": event_type, ":content-type": _JSON, ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _AWS_STRING, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = msgspec.json.encode(event)
    lengths = struct.pack(">II", len(headers) + len(payload) + _AWS_OVERHEAD, len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
