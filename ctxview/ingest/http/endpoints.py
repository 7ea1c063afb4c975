"""Recognises the URLs that call a model. Only the path is used, because gateways have their own hosts."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from ctxview.domain.request import Platform
from ctxview.util.secrets import without_secrets

DialectName = Literal["messages", "openai", "converse"]
_PATHS: tuple[tuple[str, DialectName, Platform | None], ...] = (
    (r"/messages", "messages", None),
    (r"/model/(.+)/invoke(?:-with-response-stream)?", "messages", "bedrock"),
    (r"/models/(?!count-tokens)([^/]+):(?:streamR|r)awPredict", "messages", "vertex"),
    (r"/model/(.+)/converse(?:-stream)?", "converse", "bedrock"),
    (r"/chat/completions", "openai", None),
)


class Endpoint(NamedTuple):
    dialect: DialectName | None = None  # None if the dialect must be detected from the body.
    model: str = ""  # Bedrock and Vertex put the model in the URL.
    platform: Platform | None = None


UNKNOWN_ENDPOINT = Endpoint()


@lru_cache(maxsize=64)
def endpoint_of(url: str) -> Endpoint | None:
    path = unquote(without_secrets(url)).rstrip("/")
    for pattern, dialect, platform in _PATHS:
        if found := re.search(pattern + "$", path):
            return Endpoint(dialect, found[1] if found.lastindex else "", platform)
    return None
