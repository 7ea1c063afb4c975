"""One call as a line of ctxview's own recording, with no key in it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from msgspec import Raw

from ctxview.formats.bodies import decompressed
from ctxview.formats.endpoints import Endpoint, without_secrets
from ctxview.formats.exchange import KEPT_HEADERS
from ctxview.formats.json_text import Fields, decoded
from ctxview.formats.responses import message_in, with_outcome
from ctxview.model.errors import Malformed
from ctxview.model.usage import NO_RESPONSE
from ctxview.model.values import Json

_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|credential|password")
# Gateways take these beside the prompt.
_SECRET_FIELD = re.compile(
    r"(?:api|access)[_-]?key|token$|secret|password|authorization|headers$|credentials", re.IGNORECASE
)
# There such a name is a property in a schema, or data.
_PROMPT = ("messages", "system", "tools", "toolConfig", "output_config", "output_format", "response_format")
_SHORTEST_SECRET = 16  # A stand-in such as "test" is also a word of the prompt.


@dataclass
class Traffic:
    """What is known of a call so far. Header names are in lower case."""

    endpoint: Endpoint
    headers: Mapping[str, str]
    body: bytes
    time: datetime
    first_byte: datetime | None = None
    status: int = 0
    response_headers: Mapping[str, str] = field(default_factory=dict)
    chunks: list[bytes] = field(default_factory=list)


def line_for(traffic: Traffic) -> bytes | None:
    """None if it was no Messages call."""
    body: Fields | None = decoded(
        decompressed(traffic.body, traffic.headers.get("content-encoding", "")), Fields
    )
    if not body or "messages" not in body:
        return None
    response, headers = _response(traffic), {**traffic.headers, **traffic.response_headers}
    line = {
        "time": traffic.time,
        "first_byte": traffic.first_byte,
        "model": traffic.endpoint.model,
        "headers": {name: headers[name] for name in KEPT_HEADERS if name in headers},
        "request": without_keys(body),
        "usage": response.pop("usage", None),
        "response": response,
    }
    written = msgspec.json.encode({name: value for name, value in line.items() if value})
    for secret in _secrets(traffic.headers):  # A tool may have printed it, or an error may quote it.
        written = written.replace(secret, b"*" * len(secret))
    # In JSON, a line end is only ever space between values.
    return written.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def _response(traffic: Traffic) -> Json:
    try:
        message = message_in(b"".join(traffic.chunks), traffic.response_headers.get("content-encoding", ""))
    except Malformed:
        return with_outcome({}, traffic.status)
    return with_outcome(message, traffic.status) or {"error": {"type": NO_RESPONSE}}


def without_keys(body: Fields) -> Fields:
    return {
        name: raw if name in _PROMPT else Raw(msgspec.json.encode(_scrubbed(decoded(bytes(raw)))))
        for name, raw in body.items()
        if not _SECRET_FIELD.search(name)
    }


def _scrubbed(value: object) -> object:
    """Some MCP servers have the key in their URL's path."""
    match value:
        case dict():
            return {name: _scrubbed(item) for name, item in value.items() if not _SECRET_FIELD.search(name)}
        case list():
            return list(map(_scrubbed, value))
        case str() if re.match(r"https?://", value):
            return re.sub(rf"(?<=[^/]/)[^/]{{{_SHORTEST_SECRET},}}", "*", without_secrets(value))
    return value


def _secrets(headers: Mapping[str, str]) -> Iterator[bytes]:
    for name, value in headers.items():
        if _SECRET_HEADER.search(name):
            yield from re.findall(rb"[\w.+/~-]{%d,}" % _SHORTEST_SECRET, value.encode(errors="replace"))
