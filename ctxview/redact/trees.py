"""Redacts JSON. In the API's own objects, keys, numbers and names of kinds stay; in the user's, none does."""

from __future__ import annotations

import re
from typing import Any

from ctxview.model.blocks import VERBATIM
from ctxview.model.values import Json
from ctxview.redact.filler import Filler

_API_KEY = re.compile(r"[a-z][a-z0-9_]{0,47}")
_API_WORD = re.compile(r"[a-z0-9][a-z0-9_/+.-]{0,47}")
_NAMES_A_KIND = frozenset(
    {"type", "ttl", "media_type", "effort", "speed", "service_tier", "inference_geo", "display", "keep"}
    | {"anthropic_version", "prefix_mismatch_behavior"}
)
_HOLDS_DATA = VERBATIM | {"schema", "configs", "payload", "user_location"}
_API_PARAMS = _NAMES_A_KIND | {
    *("max_tokens", "temperature", "top_p", "top_k", "stream", "tool_choice", "thinking", "output_config"),
    *("output_format", "cache_control", "context_management", "compaction", "thread", "mcp_servers"),
}
_SCHEMA_WORDS = frozenset(
    {"type", "properties", "required", "description", "items", "enum", "default", "additionalProperties"}
    | {"$schema", "$defs", "$ref", "anyOf", "oneOf", "allOf", "title", "format", "minimum", "maximum"}
    | {"object", "array", "string", "number", "integer", "boolean", "null"}
)
_BETA = re.compile(r"[a-z0-9-]{1,60}-20\d\d-?\d\d-?\d\d")
_PUBLIC_MODEL = re.compile(
    r"(?:(?:[a-z-]{2,6}\.)?anthropic\.)?claude-(?:[0-9.-]+)?(?:opus|sonnet|haiku|fable|mythos)"
    r"(?:[0-9.:@-]|v\d|latest|fast|default|preview|\[1m\])*"
)
_PUBLIC_ROUTES = frozenset({"anthropic", "bedrock", "converse", "openrouter", "vertex_ai"})


class Trees:
    def __init__(self, filler: Filler) -> None:
        self.filler = filler
        self.spared_keys: set[str] = set()

    def spare_keys(self, steps: tuple[str | int, ...]) -> None:
        """Those on a path that lie in the user's own data."""
        inside = next((n for n, step in enumerate(steps) if step in _HOLDS_DATA), len(steps))
        keys = (step for step in steps[inside + 1 :] if isinstance(step, str) and step not in _SCHEMA_WORDS)
        self.spared_keys.update(key for key in keys if key.isidentifier())

    def envelope(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.envelope(item) for item in value]
        if not isinstance(value, dict):
            return self.filler.text(value) if isinstance(value, str) else value
        redacted = {}
        for name, item in value.items():
            if not _API_KEY.fullmatch(name):
                redacted[self.filler.text(name)] = self.data(item)
            elif name in _NAMES_A_KIND and isinstance(item, str) and _API_WORD.fullmatch(item):
                redacted[name] = item
            elif name == "model" and isinstance(item, str):
                redacted[name] = self.model(item)
            else:
                redacted[name] = self.data(item) if name in _HOLDS_DATA else self.envelope(item)
        return redacted

    def data(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, dict):
            return {
                name if name in self.spared_keys else self.data(name): self.data(item)
                for name, item in value.items()
            }
        if isinstance(value, str):
            return value if value in _SCHEMA_WORDS else self.filler.text(value)
        return value if value is None or isinstance(value, bool) else self.filler.number(value)

    def params(self, params: Json) -> Json:
        redacted: Json = {}
        for name, value in params.items():
            if name in _API_PARAMS:
                redacted |= self.envelope({name: value})
            else:
                redacted[name if _API_KEY.fullmatch(name) else self.filler.text(name)] = self.data(value)
        return redacted

    def model(self, model: str) -> str:
        """An ARN holds an account's number, and a deployment has a name of the user's."""
        parts = [
            part if part in _PUBLIC_ROUTES or _PUBLIC_MODEL.fullmatch(part) else self.filler.text(part)
            for part in model.split("/")
        ]
        if model.startswith("arn:aws:bedrock"):
            parts[0] = "arn:aws:bedrock"
        return "/".join(parts)

    def betas(self, betas: str) -> str:
        listed = (beta.strip() for beta in betas.split(","))
        return ",".join(beta if _BETA.fullmatch(beta) else self.filler.text(beta) for beta in listed)
