"""Finds the size of the context window, and how much of it is reserved for compaction."""

from typing import NamedTuple

from ctxview.domain.calls import Call
from ctxview.domain.models import Model

_USUAL, _LONG = 200_000, 1_000_000
_DEFAULT_TRIGGER = 150_000


class Window(NamedTuple):
    size: int
    buffer: int
    assumed: bool


def window_for(call: Call, model: Model, used: int, size: int | None, buffer: int | None) -> Window:
    """Returns the window of a call. `size` and `buffer` are the user's overrides."""
    assumed = False
    if size is None:
        size, assumed = model.window or _USUAL, model.window is None
        if "context-1m" in call.betas or call.request.model.endswith("[1m]"):
            size, assumed = max(size, _LONG), False
        elif size < min(used, _LONG) and (assumed or call.reported_tokens):
            size, assumed = _LONG, True  # The API answered, so the window was larger than the table says.
    if buffer is None:
        trigger = _compaction_trigger(call)
        buffer = max(size - trigger, 0) if trigger else call.client.compaction_buffer
    return Window(size, min(buffer, size), assumed)


def _compaction_trigger(call: Call) -> int | None:
    match call.request.context_edit("compact_"):
        case None:
            return None
        case {"trigger": {"value": int(tokens)}}:
            return tokens
    return _DEFAULT_TRIGGER
