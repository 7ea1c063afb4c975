"""Which URLs make a model answer. By path alone, since gateways have hosts of their own."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

DialectName = Literal["messages", "openai", "converse"]
_PATHS: tuple[tuple[str, DialectName], ...] = (
    (r"/messages", "messages"),
    (r"/model/(.+)/invoke(?:-with-response-stream)?", "messages"),
    (r"/models/(?!count-tokens)([^/]+):(?:streamR|r)awPredict", "messages"),
    (r"/model/(.+)/converse(?:-stream)?", "converse"),
    (r"/chat/completions", "openai"),
)
_LONGEST_PATH = 2000


class Endpoint(NamedTuple):
    dialect: DialectName | None = None  # None where only the body can tell.
    model: str = ""  # Bedrock and Vertex name it in the URL.


def without_secrets(url: str) -> str:
    """Less its query and user, where keys are put."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", url, maxsplit=1)[0][-_LONGEST_PATH:])


def endpoint_of(url: str) -> Endpoint | None:
    path = unquote(without_secrets(url)).rstrip("/")
    for pattern, dialect in _PATHS:
        if found := re.search(pattern + "$", path):
            return Endpoint(dialect, found[1] if found.lastindex else "")
    return None
