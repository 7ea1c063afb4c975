"""Redacts JSON. The API's own words stay, and the numbers of its parameters. Nothing of the user's does."""

from __future__ import annotations

import re
from random import Random
from typing import Any

from ctxview.copying import Verbatim
from ctxview.model.blocks import VERBATIM
from ctxview.model.request import Place
from ctxview.model.values import Json
from ctxview.redact.filler import Filler
from ctxview.redact.vocabulary import is_api_word

_NAMES_A_KIND = frozenset(
    {"type", "ttl", "media_type", "effort", "speed", "service_tier", "inference_geo", "display", "keep"}
    | {"anthropic_version", "prefix_mismatch_behavior"}
)
_HOLDS_DATA = VERBATIM | {"schema", "configs", "payload", "user_location"}
_API_PARAMS = _NAMES_A_KIND | {
    *("max_tokens", "temperature", "top_p", "top_k", "stream", "tool_choice", "thinking", "output_config"),
    *("output_format", "cache_control", "context_management", "compaction", "thread"),
}
_SCHEMA_WORDS = frozenset(
    {"type", "properties", "required", "description", "items", "enum", "default", "additionalProperties"}
    | {"$schema", "$defs", "$ref", "anyOf", "oneOf", "allOf", "title", "format", "minimum", "maximum"}
    | {"object", "array", "string", "number", "integer", "boolean", "null"}
)
_BETA = re.compile(r"[a-z0-9-]{1,60}-20\d\d-?\d\d-?\d\d")
_PUBLIC_MODEL = re.compile(
    r"(?:(?:[a-z-]{2,6}\.)?anthropic\.)?(?:claude-)?(?:[0-9.-]+)?(?:opus|sonnet|haiku|fable|mythos|claude)"
    r"(?:[0-9.:@-]|v\d|latest|fast|default|preview|\[1m\])*",
    re.IGNORECASE,
)
_PUBLIC_ROUTES = frozenset({"anthropic", "bedrock", "converse", "openrouter", "vertex_ai"})


class Trees(Verbatim):
    def __init__(self, filler: Filler, dice: Random) -> None:
        self.filler, self._dice = filler, dice
        self.spared_keys: set[str] = set()
        self._sessions: dict[str, str] = {}

    def text(self, text: str) -> str:
        return self.filler.text(text)

    def session(self, session: str) -> str:
        return self._sessions.setdefault(session, self._dice.randbytes(4).hex())

    def spare_keys(self, steps: tuple[str | int, ...]) -> None:
        """Those on a path that would be replaced."""
        in_data = False
        for key in (step for step in steps if isinstance(step, str)):
            is_own = in_data or not is_api_word(key)
            if is_own and key.isidentifier() and key not in _SCHEMA_WORDS:
                self.spared_keys.add(key)
            in_data = is_own or key in _HOLDS_DATA

    def word(self, word: str) -> str:
        return word if is_api_word(word) or word in self.spared_keys else self.filler.text(word)

    def envelope(self, value: Any, keeps_numbers: bool = False) -> Any:
        """An object of the API's, as far as can be told: a tool's result may be anything."""
        if isinstance(value, list):
            return [self.envelope(item, keeps_numbers) for item in value]
        if isinstance(value, str):
            return self.filler.text(value)
        if not isinstance(value, dict):
            return value if keeps_numbers else self.data(value)
        redacted = {}
        for name, item in value.items():
            if name in _NAMES_A_KIND and isinstance(item, str):
                redacted[name] = item if is_api_word(item) else self.filler.text(item)
            elif name == "model" and isinstance(item, str):
                redacted[name] = self.model(item)
            elif name in _HOLDS_DATA or not is_api_word(name):
                redacted[self.word(name)] = self.data(item)
            else:
                redacted[name] = self.envelope(item, keeps_numbers)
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
                redacted |= self.envelope({name: value}, keeps_numbers=True)
            else:
                redacted[self.word(name)] = self.data(value)
        return redacted

    def place(self, place: Place) -> Place:
        """A Converse block of a kind that is not known is placed under its own name."""
        renamed = (
            (
                ours,
                (*theirs[:-1], self.word(str(theirs[-1])))
                if ours[-1:] == ("payload",) and theirs
                else theirs,
            )
            for ours, theirs in place.renamed
        )
        return place._replace(renamed=tuple(renamed))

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
