"""The conversation in a transcript: its replies, and the messages that led to each.

It holds no text, only a number for each row's, so it is quick to make and to pass between processes.
"""

from __future__ import annotations

import re

from msgspec import Struct

from ctxview.formats.claude_code.attachments import attached_role, attached_texts
from ctxview.formats.claude_code.rows import Message, Row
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


class _Node(Struct, gc=False):
    parent: str | None
    timestamp: str | None
    said: Said | None = None
    # Those of a reply's first row bring in all of it, as results of parallel calls lie on side branches.
    results: Said | None = None


def _failure(error: object) -> str:
    """Versions nest the API's error differently, or keep it as text."""
    if named := re.search(r"\b(?!api_error\b)[a-z_]+_error\b", str(error)):
        return named[0]
    status = error.get("status") if isinstance(error, dict) else None
    return f"http_{status}" if isinstance(status, int) else NO_RESPONSE


def _tag_of(message: Message) -> Tag:
    content = message.content
    if isinstance(content, str):
        return text_tag("text", content)
    if not content:
        return ""
    last = content[-1]
    return str(last.tool_use_id or last.id or "") or text_tag(last.type, last.text)


class Conversation:
    def __init__(self) -> None:
        self.session: str | None = None
        self.bytes_in_file = 0
        self.replies: dict[str, Reply] = {}  # Failed attempts too, which have no id and no model.
        self.user_runs: list[list[int]] = [[]]  # The texts of the user rows between two replies.
        self._nodes: dict[str | None, _Node] = {}
        self._first_rows: dict[str, _Node] = {}  # Of the replies.
        self._callers: dict[str, _Node] = {}
        self._just_compacted: set[str] = set()  # By agent.

    def add(self, row: Row, text: int = 0) -> None:
        self.session = row.session_id or self.session
        uuid = row.uuid
        if not uuid or uuid in self._nodes:
            return
        self._nodes[uuid] = node = _Node(row.parent_uuid, row.timestamp)
        if row.type == "assistant" and row.message:
            self._add_reply(row, row.message, node, text)
        elif row.type == "user" and row.message:
            self._add_user(row.message, node, text)
        elif row.subtype == "compact_boundary":
            self._just_compacted.add(row.agent)
        elif row.subtype == "api_error":
            self.replies[uuid] = Reply("", "", row.agent, row.request_ref, failure=_failure(row.error))
            self._first_rows[uuid] = node
        elif row.type == "attachment" and (attached := attached_texts(row)):
            node.said = Said(attached_role(row), [text], text_tag("text", attached[-1]))

    def _add_reply(self, row: Row, message: Message, node: _Node, text: int) -> None:
        if message.model == "<synthetic>":
            return
        name = message.id or str(row.uuid)
        reply = self.replies.get(name)
        if reply is None:
            agent = row.agent
            reply = self.replies[name] = Reply(name, message.model, agent, row.request_ref)
            if agent in self._just_compacted:
                self._just_compacted.remove(agent)
                reply.after_compaction = True
            node.said = Said("assistant", [text], _tag_of(message), True)
            self._first_rows[name] = node
            self.user_runs.append([])
        elif said := (node := self._first_rows[name]).said:
            said.texts.append(text)
            said.tag = _tag_of(message) or said.tag
        reply.usage = message.usage or reply.usage
        if message.context_management or message.diagnostics:
            reply.applied_edits = message.applied_edits or reply.applied_edits
            reply.miss_reason = message.miss_reason or reply.miss_reason
        for part in () if isinstance(message.content, str) else message.content:
            if call_id := part.tool_use_id or part.id:
                self._callers[str(call_id)] = node

    def _add_user(self, message: Message, node: _Node, text: int) -> None:
        self.user_runs[-1].append(text)
        content, caller = message.content, None
        if content and not isinstance(content, str):
            caller = self._callers.pop(str(content[0].tool_use_id or content[0].id or ""), None)
        if caller is None:
            node.said = Said("user", [text], _tag_of(message))
        elif caller.results is None:
            caller.results = Said("user", [text], _tag_of(message), True)
        else:
            caller.results.texts.append(text)
            caller.results.tag = _tag_of(message)

    def replied(self) -> list[Said]:
        """Every reply and its results, on any branch."""
        return [said for node in self._first_rows.values() for said in (node.said, node.results) if said]

    def outline(self) -> Outline:
        """Follows the parent links, so a branch left behind by a rewind stays out."""
        nodes, messages = self._nodes, list[Said]()
        reached: dict[str | None, int] = {}
        for name, reply in self.replies.items():
            first = self._first_rows[name]
            # A reply is stamped when it ends; the request left when the row before it was written.
            node = nodes.get(first.parent)
            reply.sent_at = (node and node.timestamp) or first.timestamp
            uuid, pending = first.parent, {}
            while node and uuid not in reached and uuid not in pending:
                pending[uuid] = node
                uuid = node.parent
                node = nodes.get(uuid)
            last = reached.get(uuid, NO_MESSAGE)
            for uuid, node in reversed(pending.items()):
                if said := node.said:
                    said.earlier, last = last, len(messages)
                    messages.append(said)
                    if said := node.results:
                        said.earlier, last = last, last + 1
                        messages.append(said)
                reached[uuid] = last
            reply.history = last
        return Outline(self.session, messages, list(self.replies.values()), self.bytes_in_file)
