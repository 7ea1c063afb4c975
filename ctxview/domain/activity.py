"""What a client did around a call, as far as its own log shows."""

from enum import StrEnum, auto

import msgspec


class Trigger(StrEnum):
    """What happened just before a call. If several did, the first one in this list is reported."""

    MICROCOMPACT = auto()
    RESTART = auto()
    TOOL_SEARCH = auto()
    SKILL = auto()
    SLASH_COMMAND = auto()
    API_ERROR = auto()
    TASK_NOTIFICATION = auto()


class Activity(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """It contains no text from the conversation, so a redacted copy keeps it whole."""

    version: tuple[int, ...] = ()  # The version of the client.
    trigger: Trigger | None = None
    mechanism: str = ""  # The id of a known way in which the client changed this request.
    compacted_at: int = 0  # After this call, the client compacted automatically at this number of tokens.
