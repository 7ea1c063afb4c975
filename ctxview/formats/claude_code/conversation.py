"""The conversation in a transcript: its replies, and the messages that led to each.

It holds no text, only a number for each row's, so it is quick to make and to pass between processes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, groupby

from msgspec import Struct

from ctxview.formats.claude_code.attachments import attached_role, attached_texts
from ctxview.formats.claude_code.rows import Message, Part, Row
from ctxview.model.blocks import Tag, text_tag
from ctxview.model.usage import NO_RESPONSE, Usage

NO_MESSAGE = -1


class Said(Struct, array_like=True, gc=False):
    """One message."""

    role: str
    texts: list[int]
    tag: Tag  # Of its last block.
    is_joined: bool = False  # It is spread over rows, as a reply and its tool results are.
    earlier: int = NO_MESSAGE  # In an outline's messages.


class Reply(Struct, array_like=True, gc=False):
    """One API call's answer."""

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
    history: int = NO_MESSAGE  # The last of its request, in an outline's messages.


class Outline(Struct, array_like=True):
    session: str | None
    messages: list[Said]  # Each after the one that it follows.
    replies: list[Reply]
    bytes_in_file: int  # Of the rows whose text was left there.

    def then(self, later: Outline) -> Outline:
        """`later` is used up."""
        shift = len(self.messages)
        for said in later.messages:
            said.earlier += shift * (said.earlier != NO_MESSAGE)
        for reply in later.replies:
            reply.history += shift * (reply.history != NO_MESSAGE)
        size = self.bytes_in_file + later.bytes_in_file
        return Outline(
            later.session or self.session, self.messages + later.messages, self.replies + later.replies, size
        )


class _Step(Struct, eq=False, gc=False):
    """A row that says something. A reply's first brings in all of it: parallel calls' results lie aside."""

    before: _Link
    role: str
    texts: list[int]
    ending: str | list[Part]  # The content of its last row.
    results: _Step | None = None


# To the latest step up to some row. Where a row comes before its parent, it is that parent's uuid.
_Link = _Step | str | None


def _failure(error: object) -> str:
    """Versions nest the API's error differently, or keep it as text."""
    if named := re.search(r"\b(?!api_error\b)[a-z_]+_error\b", str(error)):
        return named[0]
    status = error.get("status") if isinstance(error, dict) else None
    return f"http_{status}" if isinstance(status, int) else NO_RESPONSE


def _tag_of(content: str | list[Part]) -> Tag:
    if isinstance(content, str):
        return text_tag("text", content)
    if not content:
        return ""
    last = content[-1]
    return str(last.tool_use_id or last.id or "") or text_tag(last.type, last.text)


class Conversation:
    """`add` runs for every row of a file, so it is written for speed."""

    def __init__(self) -> None:
        self.session: str | None = None
        self.bytes_in_file = 0
        self.replies: dict[str, Reply] = {}  # Failed attempts too, which have no id and no model.
        self._user_texts: list[int | None] = []  # With None for each reply between them.
        self._rows: dict[str | None, tuple[_Link, str | None]] = {}  # Each with its time.
        self._began: dict[str, tuple[_Step, str | None, str | None]] = {}  # A reply's parent row and time.
        self._callers: dict[str, _Step] = {}
        self._just_compacted: set[str] = set()  # By agent.
        self._loose: set[str] = set()  # The parents and tool calls that were not known when a row named them.

    def add(self, row: Row, text: int = 0) -> None:
        self.session = row.session_id or self.session
        rows, uuid, message = self._rows, row.uuid, row.message
        if not uuid or uuid in rows:
            return
        parent = rows.get(row.parent_uuid)
        link = parent[0] if parent else row.parent_uuid
        if not parent and row.parent_uuid:
            self._loose.add(row.parent_uuid)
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

    def _add_reply(self, row: Row, message: Message, text: int, link: _Link) -> _Link:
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

    def _add_user(self, content: str | list[Part], text: int, link: _Link) -> _Link:
        self._user_texts.append(text)
        caller = None
        if content and not isinstance(content, str):
            call_id = str(content[0].tool_use_id or content[0].id or "")
            if (caller := self._callers.pop(call_id, None)) is None and call_id:
                self._loose.add(call_id)
        if caller is None:
            return _Step(link, "user", [text], content)
        if caller.results:
            caller.results.texts.append(text)
            caller.results.ending = content
        else:
            caller.results = _Step(None, "user", [text], content)
        return link

    def names(self) -> Iterator[int]:
        """The hashes of all that a row elsewhere could refer to, repeat or supply."""
        return map(hash, chain(self._rows, self.replies, self._callers, self._loose))

    @property
    def awaits_reply(self) -> bool:
        """To mark as the first after a compaction."""
        return bool(self._just_compacted)

    def user_runs(self) -> list[list[int]]:
        """The texts of the user rows between each two replies."""
        runs = groupby(self._user_texts, lambda text: text is None)
        return [[text for text in run if text is not None] for _, run in runs]

    def replied(self) -> list[Said]:
        """Every reply and its results, on any branch."""
        steps = (each for step, _, _ in self._began.values() if step.role for each in (step, step.results))
        return [Said(step.role, step.texts, "", is_joined=True) for step in steps if step]

    def outline(self) -> Outline:
        """Follows the parent links, so a branch left behind by a rewind stays out."""
        rows, messages = self._rows, list[Said]()
        reached: dict[_Link, int] = {None: NO_MESSAGE}
        for reply, (first, parent_uuid, ended) in zip(
            self.replies.values(), self._began.values(), strict=True
        ):
            # A reply is stamped when it ends; the request left when the row before it was written.
            parent = rows.get(parent_uuid)
            reply.sent_at = (parent[1] if parent else None) or ended
            link, pending = first.before, []
            while link not in reached:
                reached[link] = NO_MESSAGE  # For now, which ends a loop of links.
                pending.append(link)
                link = link.before if isinstance(link, _Step) else rows.get(link, (None,))[0]
            last = reached[link]
            for link in reversed(pending):
                if isinstance(link, _Step):
                    role, results = link.role, link.results
                    messages.append(Said(role, link.texts, _tag_of(link.ending), role == "assistant", last))
                    if results:
                        messages.append(
                            Said("user", results.texts, _tag_of(results.ending), True, len(messages) - 1)
                        )
                    last = len(messages) - 1
                reached[link] = last
            reply.history = last
        return Outline(self.session, messages, list(self.replies.values()), self.bytes_in_file)
