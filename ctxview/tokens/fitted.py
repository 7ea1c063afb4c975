"""The numbers that scripts/fit_tokens.py fits, for each tokenizer generation."""

from functools import cache
from pathlib import Path

import msgspec

from ctxview.model.models import Generation


class Fitted(msgspec.Struct, frozen=True):
    text: dict[str, float]  # Tokens for each occurrence of a pattern in estimator.py.
    structure: dict[str, float]  # Tokens for each part of the framing in structure.py.
    tiktoken: dict[str, float]  # The same patterns, as corrections to cl100k_base.


@cache
def fitted() -> dict[Generation, Fitted]:
    numbers = Path(__file__).with_name("fitted.json").read_bytes()
    return msgspec.json.decode(numbers, type=dict[Generation, Fitted])
