"""Finds the size of the model's context window, and how much of it is reserved for compaction."""

from typing import Literal, NamedTuple

from ctxview.domain.calls import Call
from ctxview.domain.models import Model

USUAL, LONG = 200_000, 1_000_000
_DEFAULT_TRIGGER = 150_000
WindowSource = Literal["user", "model", "claude_code", "compaction", "usage", "assumed"]


class Window(NamedTuple):
    size: int
    buffer: int
    source: WindowSource

    @property
    def assumed(self) -> bool:
        return self.source in ("usage", "assumed")


def asks_for_long_window(call: Call) -> bool:
    return "context-1m" in call.betas or call.request.model.endswith("[1m]")


def model_window(call: Call, model: Model, used: int, size: int | None = None) -> Window:
    """Returns the window that the API allows. `size` is the user's override."""
    source: WindowSource = "user"
    if size is None:
        size, source = model.window or USUAL, "model" if model.window else "assumed"
        if asks_for_long_window(call):
            size, source = max(size, LONG), "model"
        elif size < min(used, LONG) and call.reported_tokens:
            size, source = LONG, "usage"  # The API answered, so the window was larger than the table says.
        elif size < min(used, LONG) and source == "assumed":
            size = LONG
    trigger = _compaction_trigger(call)
    return Window(size, max(size - trigger, 0) if trigger else 0, source)


def _compaction_trigger(call: Call) -> int | None:
    match call.request.context_edit("compact_"):
        case None:
            return None
        case {"trigger": {"value": int(tokens)}}:
            return tokens
    return _DEFAULT_TRIGGER
