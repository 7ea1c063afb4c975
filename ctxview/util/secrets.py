"""Removes API keys and other secrets from request bodies and URLs."""

import re
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Raw

from ctxview.util.json import Fields, decoded

_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|credential|password")
# Gateways accept fields with these names in the request body, next to the prompt.
_SECRET_FIELD = re.compile(
    r"(?:api|access)[_-]?key|token$|secret|password|authorization|headers$|credentials", re.IGNORECASE
)
# These fields are kept whole. Inside them, a name such as "password" is a schema property or user data.
_PROMPT = ("messages", "system", "tools", "toolConfig", "output_config", "output_format", "response_format")
_SHORTEST_SECRET = 16  # A short placeholder key such as "test" may also be a word in the prompt.
_LONGEST_PATH = 2000


def without_keys(body: Fields) -> Fields:
    return {
        name: raw if name in _PROMPT else Raw(msgspec.json.encode(_scrubbed(decoded(bytes(raw)))))
        for name, raw in body.items()
        if not _SECRET_FIELD.search(name)
    }


def _scrubbed(value: object) -> object:
    """Removes secret fields, and masks long URL path segments, where some MCP servers put their key."""
    match value:
        case dict():
            return {name: _scrubbed(item) for name, item in value.items() if not _SECRET_FIELD.search(name)}
        case list():
            return list(map(_scrubbed, value))
        case str() if re.match(r"https?://", value):
            return re.sub(rf"(?<=[^/]/)[^/]{{{_SHORTEST_SECRET},}}", "*", without_secrets(value))
    return value


def secrets_in_headers(headers: Mapping[str, str]) -> Iterator[bytes]:
    for name, value in headers.items():
        if _SECRET_HEADER.search(name):
            yield from re.findall(rb"[\w.+/~-]{%d,}" % _SHORTEST_SECRET, value.encode(errors="replace"))


def without_secrets(url: str) -> str:
    """Returns the URL without its query and user information, because those can contain keys."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", url, maxsplit=1)[0][-_LONGEST_PATH:])
