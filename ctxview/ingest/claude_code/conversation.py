"""The conversation in a transcript: its replies, and the messages that led to each reply.

Each row's text is represented by a number, so a conversation is quick to build and to pass between processes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, groupby

from msgspec import Struct

from ctxview.domain.blocks import Tag, text_tag
from ctxview.domain.usage import NO_RESPONSE, Usage
from ctxview.ingest.claude_code.rows import BlockRef, RowMessage, TranscriptRow, attached_role, attached_texts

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
    after_compaction: bool = False
    failure: str = ""
    usage: Usage | None = None
    applied_edits: tuple[str, ...] = ()
    miss_reason: str = ""
    sent_at: str | None = None
    history: int = NO_MESSAGE  # The index of its request's last message in `Outline.messages`.


class Outline(Struct, array_like=True):
    session: str | None
    messages: list[MessageRef]  # A message always comes after its `earlier` message.
    replies: list[Reply]
    bytes_in_file: int  # The size of the rows whose text was left in the file.

    def then(self, later: Outline) -> Outline:
        """Returns this outline joined with a later one. `later` is modified, and must not be used again."""
        shift = len(self.messages)
        for message in later.messages:
            message.earlier += shift * (message.earlier != NO_MESSAGE)
        for reply in later.replies:
            reply.history += shift * (reply.history != NO_MESSAGE)
        size = self.bytes_in_file + later.bytes_in_file
        return Outline(
            later.session or self.session, self.messages + later.messages, self.replies + later.replies, size
        )


class _Step(Struct, eq=False, gc=False):
    """A row with content. A reply's first row stands for the whole reply and its tool results.

    The parent links alone would miss the results of parallel tool calls, which are on side branches.
    """

    before: _Link
    role: str
    texts: list[int]
    ending: str | list[BlockRef]  # The content of its last row.
    results: _Step | None = None


# The latest step at or before a row. If the row comes before its parent in the file, the parent's uuid.
_Link = _Step | str | None


def _failure(error: object) -> str:
    """Returns the type of an API error. Each version nests the error differently, or stores it as text."""
    if named := re.search(r"\b(?!api_error\b)[a-z_]+_error\b", str(error)):
        return named[0]
    status = error.get("status") if isinstance(error, dict) else None
    return f"http_{status}" if isinstance(status, int) else NO_RESPONSE


def _tag_of(content: str | list[BlockRef]) -> Tag:
    if isinstance(content, str):
        return text_tag("text", content)
    if not content:
        return ""
    last = content[-1]
    return str(last.tool_use_id or last.id or "") or text_tag(last.type, last.text)


class Conversation:
    """Links the rows of a transcript. `add` runs for every row of a file, so it is written for speed."""

    def __init__(self) -> None:
        self.session: str | None = None
        self.bytes_in_file = 0
        self.replies: dict[str, Reply] = {}  # This includes failed attempts, which have no id or model.
        self._user_texts: list[int | None] = []  # None marks each reply between the texts.
        self._rows: dict[str | None, tuple[_Link, str | None]] = {}  # Each row's link and time, by uuid.
        self._began: dict[str, tuple[_Step, str | None, str | None]] = {}  # A reply's step, parent and time.
        self._callers: dict[str, _Step] = {}
        self._just_compacted: set[str] = set()  # The agents that have had no reply since a compaction.
        self._unresolved: set[str] = set()  # Parents and tool calls that were unknown when a row named them.

    def add(self, row: TranscriptRow, text: int = 0) -> None:
        self.session = row.session_id or self.session
        rows, uuid, message = self._rows, row.uuid, row.message
        if not uuid or uuid in rows:
            return
        parent = rows.get(row.parent_uuid)
        link = parent[0] if parent else row.parent_uuid
        if not parent and row.parent_uuid:
            self._unresolved.add(row.parent_uuid)
        if message and row.type == "assistant":
            link = link if message.model == "<synthetic>" else self._add_reply(row, message, text, link)
        elif message and row.type == "user":
            link = self._add_user(message.content, text, link)
        elif row.subtype == "compact_boundary":
            self._just_compacted.add(row.agent)
        elif row.subtype == "api_error":
            self.replies[uuid] = Reply("", "", row.agent, row.request_ref, failure=_failure(row.error))
            self._began[uuid] = _Step(link, "", [], ""), row.parent_uuid, row.timestamp
        elif row.type == "attachment" and (attached := attached_texts(row)):
            link = _Step(link, attached_role(row), [text], attached[-1])
        rows[uuid] = link, row.timestamp

    def _add_reply(self, row: TranscriptRow, message: RowMessage, text: int, link: _Link) -> _Link:
        name, content = message.id or str(row.uuid), message.content
        if reply := self.replies.get(name):
            step = self._began[name][0]
            step.texts.append(text)
            step.ending = content or step.ending
        else:
            agent = row.agent
            reply = self.replies[name] = Reply(name, message.model, agent, row.request_ref)
            if agent in self._just_compacted:
                self._just_compacted.remove(agent)
                reply.after_compaction = True
            link = step = _Step(link, "assistant", [text], content)
            self._began[name] = step, row.parent_uuid, row.timestamp
            self._user_texts.append(None)
        reply.usage = message.usage or reply.usage
        if message.context_management or message.diagnostics:
            reply.applied_edits = message.applied_edits or reply.applied_edits
            reply.miss_reason = message.miss_reason or reply.miss_reason
        if not isinstance(content, str):
            for part in content:
                if call_id := part.tool_use_id or part.id:
                    self._callers[str(call_id)] = step
        return link

    def _add_user(self, content: str | list[BlockRef], text: int, link: _Link) -> _Link:
        self._user_texts.append(text)
        caller = None
        if content and not isinstance(content, str):
            call_id = str(content[0].tool_use_id or content[0].id or "")
            if (caller := self._callers.pop(call_id, None)) is None and call_id:
                self._unresolved.add(call_id)
        if caller is None:
            return _Step(link, "user", [text], content)
        if caller.results:
            caller.results.texts.append(text)
            caller.results.ending = content
        else:
            caller.results = _Step(None, "user", [text], content)
        return link

    def names(self) -> Iterator[int]:
        """Returns the hashes of all ids that a row in another part of the file could use or define."""
        return map(hash, chain(self._rows, self.replies, self._callers, self._unresolved))

    @property
    def awaits_reply(self) -> bool:
        """Returns whether a reply that is still to come must be marked as the first after a compaction."""
        return bool(self._just_compacted)

    def user_runs(self) -> list[list[int]]:
        """Returns the texts of the user rows, with one list for each gap between replies."""
        runs = groupby(self._user_texts, lambda text: text is None)
        return [[text for text in run if text is not None] for _, run in runs]

    def replied(self) -> list[MessageRef]:
        """Returns every reply and its tool results, from all branches."""
        steps = (each for step, _, _ in self._began.values() if step.role for each in (step, step.results))
        return [MessageRef(step.role, step.texts, "", is_joined=True) for step in steps if step]

    def outline(self) -> Outline:
        """Builds the outline from the parent links, so a history leaves out a branch that was rewound."""
        rows, messages = self._rows, list[MessageRef]()
        reached: dict[_Link, int] = {None: NO_MESSAGE}
        for reply, (first, parent_uuid, ended) in zip(
            self.replies.values(), self._began.values(), strict=True
        ):
            # A reply's timestamp is its end. The request was sent when the row before it was written.
            parent = rows.get(parent_uuid)
            reply.sent_at = (parent[1] if parent else None) or ended
            link, pending = first.before, []
            while link not in reached:
                reached[link] = NO_MESSAGE  # This placeholder stops a cycle of links.
                pending.append(link)
                link = link.before if isinstance(link, _Step) else rows.get(link, (None,))[0]
            last = reached[link]
            for link in reversed(pending):
                if isinstance(link, _Step):
                    role, results = link.role, link.results
                    messages.append(
                        MessageRef(role, link.texts, _tag_of(link.ending), role == "assistant", last)
                    )
                    if results:
                        messages.append(
                            MessageRef(
                                "user", results.texts, _tag_of(results.ending), True, len(messages) - 1
                            )
                        )
                    last = len(messages) - 1
                reached[link] = last
            reply.history = last
        return Outline(self.session, messages, list(self.replies.values()), self.bytes_in_file)
