"""Writes the words that redaction may keep: the Messages API's field names and fixed values, from the SDK."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from anthropic import BaseModel
from anthropic.types import BetaErrorResponse
from anthropic.types.beta import BetaMessage
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming

TARGET = Path(__file__).parent.parent / "ctxview/features/redact/api_words.json"


def fields_of(shape: type) -> dict[str, Any]:
    if issubclass(shape, BaseModel):
        return {name: field.annotation for name, field in shape.model_fields.items()}
    return get_type_hints(shape)


def words_in(*roots: type) -> set[str]:
    words, seen, waiting = set(), set(), list(roots)
    while waiting:
        shape = waiting.pop()
        if get_origin(shape) is Literal:
            words.update(value for value in get_args(shape) if isinstance(value, str))
        elif isinstance(shape, type) and shape.__module__.startswith("anthropic.") and shape not in seen:
            seen.add(shape)
            fields = fields_of(shape)
            words.update(fields)
            waiting += fields.values()
        else:
            waiting += get_args(shape)
    return words


if __name__ == "__main__":
    found = words_in(MessageCreateParamsStreaming, BetaMessage, BetaErrorResponse)
    TARGET.write_text(json.dumps(sorted(found), indent=0) + "\n")
