"""The window that Claude Code uses. It compacts at this size, which can be smaller than the model's."""

import re
from typing import NamedTuple

from ctxview.claude.api.window import LONG, USUAL, Window, asks_for_long_window
from ctxview.claude.claude_code.mechanisms import Version
from ctxview.domain.calls import Call
from ctxview.domain.models import Model

# These figures are from `claude -p /context`. docs/claude-code.md lists the versions.
_NEWEST = 400_000
_LONG_BY_DEFAULT_FROM: Version = (2, 1, 300)
_NEWEST_FROM: Version = (2, 1, 358)
_OLD_BUFFER, _OLD_BUFFER_UNTIL = 45_000, (2, 1, 17)
_NEWER_MODELS = re.compile(r"(?:opus|sonnet|haiku|fable|mythos)-(?:4-[7-9]|[5-9])(?:-|$)")
_COMPACTS_WITHIN = 50_000  # An automatic compaction starts at most this far below the window's size.


class SessionEvidence(NamedTuple):
    """What the session's calls to the same model show."""

    largest: int = 0
    compacted_at: int = 0  # The size at the nearest automatic compaction, or 0 if there was none.


def claude_code_window(call: Call, model: Model, used: int, evidence: SessionEvidence) -> Window:
    version = call.activity.version if call.activity else ()
    buffer = _OLD_BUFFER if version and version <= _OLD_BUFFER_UNTIL else call.client.compaction_buffer
    if compacted_at := evidence.compacted_at:
        sizes = (size for size in (USUAL, _NEWEST, LONG) if 0 <= size - compacted_at <= _COMPACTS_WITHIN)
        size = next(sizes, round(compacted_at + buffer, -3))  # The user can set any size.
        if used <= size:
            return Window(size, buffer, "compaction")
    default = _default_size(call, model, version)
    if call.reported_tokens and (default or USUAL) < max(used, evidence.largest) <= LONG:
        return Window(LONG, buffer, "usage")
    return Window(default, buffer, "claude_code") if default else Window(USUAL, buffer, "assumed")


def _default_size(call: Call, model: Model, version: Version) -> int | None:
    if not _NEWER_MODELS.match(model.id):
        return LONG if asks_for_long_window(call) else model.window and min(model.window, USUAL)
    if version >= _NEWEST_FROM or not (version or asks_for_long_window(call)):
        return _NEWEST
    return LONG if version >= _LONG_BY_DEFAULT_FROM or asks_for_long_window(call) else USUAL
