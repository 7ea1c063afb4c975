"""Redacts JSON. The API's own words and the numbers in its parameters are kept. The user's data is not."""

import re
from random import Random
from typing import Any

from ctxview.domain.blocks import VERBATIM
from ctxview.domain.request import SentPath
from ctxview.features.redact.filler import Filler
from ctxview.features.redact.kept_words import is_api_word
from ctxview.features.rewrite import VerbatimValues
from ctxview.util.json import Json

_ENUM_FIELDS = frozenset(
    {"type", "ttl", "media_type", "effort", "speed", "service_tier", "inference_geo", "display", "keep"}
    | {"anthropic_version", "prefix_mismatch_behavior"}
)
_DATA_FIELDS = VERBATIM | {"schema", "configs", "payload", "user_location"}
_API_PARAMS = _ENUM_FIELDS | {
    *("max_tokens", "temperature", "top_p", "top_k", "stream", "tool_choice", "thinking", "output_config"),
    *("output_format", "cache_control", "context_management", "compaction", "thread"),
}
# The boolean fields in the SDK's types, and ctxview's own `translated`. Any other boolean is the user's data.
_API_BOOLEANS = frozenset(
    {"active", "clear_tool_inputs", "defer_loading", "disable_parallel_tool_use", "eager_input_streaming"}
    | {"enable_zoom", "enabled", "fallback_has_prefill_claim", "is_error", "is_file_update", "stream"}
    | {"pause_after_compaction", "strict", "use_cache", "translated"}
)
_SCHEMA_WORDS = frozenset(
    {"type", "properties", "required", "description", "items", "enum", "default", "additionalProperties"}
    | {"$schema", "$defs", "$ref", "anyOf", "oneOf", "allOf", "title", "format", "minimum", "maximum"}
    | {"object", "array", "string", "number", "integer", "boolean", "null"}
)
_BETA = re.compile(r"[a-z0-9-]{1,60}-20\d\d-?\d\d-?\d\d")
_PUBLIC_MODEL = re.compile(
    r"(?:(?:anthropic|bedrock):)?(?:(?:[a-z-]{2,6}\.)?anthropic\.)?(?:claude-)?(?:[0-9.-]+)?(?:opus|sonnet|haiku|fable|mythos|claude)"
    r"(?:[0-9.:@-]|v\d|latest|fast|default|preview|thinking|online|beta|(?<=\d)k|\[1m\])*",
    re.IGNORECASE,
)
_PUBLIC_ROUTES = frozenset({"anthropic", "bedrock", "converse", "openrouter", "vertex_ai"})


class RedactedValues(VerbatimValues):
    def __init__(self, filler: Filler, random: Random) -> None:
        self.filler, self._random_source = filler, random
        self.kept_keys: set[str] = set()
        self._sessions: dict[str, str] = {}
        self._booleans: dict[str, list[int]] = {}

    def text(self, text: str) -> str:
        return self.filler.text(text)

    def session(self, session: str) -> str:
        return self._sessions.setdefault(session, self._random_source.randbytes(4).hex())

    def keep_keys(self, steps: tuple[str | int, ...]) -> None:
        """Keeps the keys on this path that would otherwise be replaced, so that the path stays the same."""
        in_data = False
        for key in (step for step in steps if isinstance(step, str)):
            is_user_key = in_data or not is_api_word(key)
            if is_user_key and key.isidentifier() and key not in _SCHEMA_WORDS:
                self.kept_keys.add(key)
            in_data = is_user_key or key in _DATA_FIELDS

    def word(self, word: str) -> str:
        return word if is_api_word(word) or word in self.kept_keys else self.filler.text(word)

    def envelope(self, value: Any, keeps_numbers: bool = False) -> Any:
        """Redacts a value that is expected to be an API object, though a tool result can have any shape."""
        if isinstance(value, list):
            return [self.envelope(item, keeps_numbers) for item in value]
        if isinstance(value, str):
            return self.filler.text(value)
        if not isinstance(value, dict):
            return value if keeps_numbers and not isinstance(value, bool) else self.data(value)
        redacted: Json = {}
        for name, item in value.items():
            if name in _ENUM_FIELDS and isinstance(item, str):
                redacted[name] = item if is_api_word(item) else self.filler.text(item)
            elif name == "model" and isinstance(item, str):
                redacted[name] = self.model(item)
            elif name in _API_BOOLEANS and isinstance(item, bool):
                redacted[name] = item
            elif name in _DATA_FIELDS or isinstance(item, bool) or not is_api_word(name):
                redacted[self.word(name)] = self.data(item, name)
            else:
                redacted[name] = self.envelope(item, keeps_numbers)
        return redacted

    def data(self, value: Any, key: str = "") -> Any:
        """Redacts the user's own JSON. `key` is the name of the field that holds the value."""
        if isinstance(value, bool) and key != "additionalProperties":
            # Two random numbers for each key hide the value, and still show where it changes.
            return self._booleans.setdefault(key, self._random_source.sample(range(1000, 10_000), 2))[value]
        if isinstance(value, list):
            return [self.data(item, key) for item in value]
        if isinstance(value, dict):
            return {
                name if name in self.kept_keys else self.data(name): self.data(item, name)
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
                redacted[self.word(name)] = self.data(value, name)
        return redacted

    def place(self, place: SentPath) -> SentPath:
        """Redacts a path. The path of an unknown Converse block ends with that block's own key."""
        renamed = []
        for ours, theirs in place.renamed:
            is_unknown = ours[-1:] == ("payload",) and theirs
            renamed.append((ours, (*theirs[:-1], self.word(str(theirs[-1]))) if is_unknown else theirs))
        return place._replace(renamed=tuple(renamed))

    def model(self, model: str) -> str:
        """Keeps only public model ids. An ARN has an account number, and the user names a deployment."""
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
