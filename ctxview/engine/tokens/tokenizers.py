"""The ways to count a text offline. Each library is imported when it is first used."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from ctxview.domain.calls import Recording
from ctxview.domain.models import Generation
from ctxview.engine.tokens.estimator import estimate, fitted_weights
from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    import tiktoken

_CTOK_VERSIONS = {"v1": "3.0", "v2": "4.8"}
CTOK_BUDGET = 1_000_000  # `auto` waits for ctok up to this many bytes. It counts only 0.25 MB a second.


class Tokenizer(NamedTuple):
    name: str
    tokens_in: Callable[[str, Generation], int]


def _estimate(text: str, generation: Generation) -> int:
    return estimate(text, fitted_weights()[generation].text)


def _ctok_message(text: str, generation: Generation) -> int:
    import ctok

    return int(ctok.token_count(text, _CTOK_VERSIONS[generation]))


@cache
def _ctok_frame(generation: Generation) -> int:
    """Returns the tokens that ctok adds for a message's framing. The text "a" is one token."""
    return _ctok_message("a", generation) - 1


def count_with_ctok(text: str, generation: Generation) -> int:
    return _ctok_message(text, generation) - _ctok_frame(generation) if text else 0


@cache
def cl100k() -> tiktoken.Encoding:
    import tiktoken

    try:
        return tiktoken.get_encoding("cl100k_base")
    except (OSError, ValueError) as error:
        raise CtxviewError(
            "tiktoken could not download its cl100k_base vocabulary; "
            "set TIKTOKEN_CACHE_DIR to a folder that contains it, or use --tokenizer estimate"
        ) from error


def _tiktoken(text: str, generation: Generation) -> int:
    return estimate(text, fitted_weights()[generation].tiktoken, len(cl100k().encode_ordinary(text)))


def is_worth_ctok(recording: Recording) -> bool:
    """Returns whether to count the whole recording with ctok: it is small, and a call has no usage."""
    return recording.distinct_bytes <= CTOK_BUDGET and any(
        not (call.reported_tokens or call.failure or call.request.missing) for call in recording.calls
    )


def choose_tokenizer(name: str, may_be_slow: bool = False) -> Tokenizer:
    """Returns the named tokenizer. `auto` and `api` (to split its totals) get the best offline one."""
    has_ctok = find_spec("ctok") is not None
    if name == "ctok" and not has_ctok:
        raise CtxviewError("--tokenizer ctok needs the ctok package, which ctxview installs on Python 3.12+")
    if name == "ctok" or (name in ("auto", "api") and has_ctok and may_be_slow):
        return Tokenizer("ctok", count_with_ctok)
    if name == "tiktoken":
        cl100k()
        return Tokenizer("tiktoken", _tiktoken)
    return Tokenizer("estimate", _estimate)
