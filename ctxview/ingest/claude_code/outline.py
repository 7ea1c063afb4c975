"""The outline of a transcript: its replies, the messages that led to each, and the events between them.

Each row's text is represented by a number, so an outline is quick to build and to pass between processes.
"""

from __future__ import annotations

from msgspec import Struct

from ctxview.claude.claude_code.events import Event
from ctxview.domain.blocks import Tag
from ctxview.domain.usage import Usage

NO_MESSAGE = -1


class MessageRef(Struct, array_like=True, gc=False):
    """One message. `texts` has the numbers by which `RowTexts` finds the text of its rows."""

    role: str
    texts: list[int]
    tag: Tag  # The tag of its last block.
    is_joined: bool = False  # True if it can span several rows, as a reply and its tool results do.
    earlier: int = NO_MESSAGE  # The index of the previous message in `Outline.messages`.


class Reply(Struct, array_like=True, gc=False):
    """The response to one API call."""

    id: str
    model: str
    agent: str
    request_ref: str | None
    version: str = ""
    after_compaction: bool = False
    failure: str = ""
    usage: Usage | None = None
    estimated_output: float | None = 0.0  # None if the output count in the usage is final.
    applied_edits: tuple[str, ...] = ()
    miss_reason: str = ""
    sent_at: str | None = None
    history: int = NO_MESSAGE  # The index of its request's last message in `Outline.messages`.
    thought: bool = False
    unstreamed: bool = False  # A streamed reply has one row for each block, and this one does not.
    from_progress: bool = False
    is_recorded: bool = False  # An `api-request` row has its request, so `history` is not set.


class EventRef(Struct, array_like=True, gc=False):
    replies_before: int
    agent: str
    event: Event
    detail: str = ""


class Outline(Struct, array_like=True):
    session: str | None
    messages: list[MessageRef]  # A message always comes after its `earlier` message.
    replies: list[Reply]
    events: list[EventRef]
    bytes_in_file: int  # The size of the rows whose text was left in the file.
    folder: str  # The working folder at the first message.
    unchanged: int = 0  # This many replies are as they were in the previous outline of the same file.

    def then(self, later: Outline) -> Outline:
        """Returns this outline joined with a later one. Both are modified, and must not be used again."""
        shift = len(self.messages)
        for message in later.messages:
            message.earlier += shift * (message.earlier != NO_MESSAGE)
        for reply in later.replies:
            reply.history += shift * (reply.history != NO_MESSAGE)
        for event in later.events:
            event.replies_before += len(self.replies)
        self.messages += later.messages  # `RowTexts` reuses its histories only for the same list.
        return Outline(
            later.session or self.session,
            self.messages,
            self.replies + later.replies,
            self.events + later.events,
            self.bytes_in_file + later.bytes_in_file,
            self.folder or later.folder,
            self.unchanged,
        )
