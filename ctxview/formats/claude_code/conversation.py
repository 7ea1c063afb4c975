"""The conversation in a transcript: its replies, and the messages that led to each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxview.formats.claude_code.attachments import attached_texts
from ctxview.formats.claude_code.rows import Message, Row
from ctxview.model.blocks import text_block
from ctxview.model.interning import Interner
from ctxview.model.request import Group, History
from ctxview.model.usage import NO_RESPONSE, Usage
from ctxview.model.values import parse


@dataclass(eq=False, slots=True)
class Reply:
    """One API call's answer. It is spread over a row for each block, and so are its tool results."""

    id: str
    model: str
    agent: str
    parent: str | None
    timestamp: str | None
    request_ref: str | None
    after_compaction: bool
    usage: Usage | None = None
    applied_edits: tuple[str, ...] = ()
    miss_reason: str = ""
    failure: str = ""
    said: list[Group] = field(default_factory=list)
    results: list[Group] = field(default_factory=list)


class _Node(NamedTuple):
    parent: str | None
    timestamp: str | None
    adds: Group | Reply | None


def agent_of(row: Row) -> str:
    return row.agent_id or ("sidechain" if row.is_sidechain else "")


def _failure(error: object) -> str:
    """Versions nest the API's error differently, or keep it as text."""
    if named := re.search(r"\b(?!api_error\b)[a-z_]+_error\b", str(error)):
        return named[0]
    status = error.get("status") if isinstance(error, dict) else None
    return f"http_{status}" if isinstance(status, int) else NO_RESPONSE


class Conversation:
    def __init__(self, interner: Interner) -> None:
        self.replies: dict[str, Reply] = {}  # Failed attempts too, which have no id and no model.
        self._interner = interner
        self._nodes: dict[str | None, _Node] = {}
        self._callers: dict[str, Reply] = {}
        self._user_runs: list[list[Group]] = [[]]
        self._histories: dict[str | None, History | None] = {}
        self._just_compacted: set[str] = set()  # By agent.

    def add(self, row: Row) -> None:
        if not row.uuid or row.uuid in self._nodes:
            return
        # Linked first, so that a damaged row does not cut off the history before it.
        self._histories.clear()  # In a file that is followed, a reply in them may have grown.
        self._nodes[row.uuid] = node = _Node(row.parent_uuid, row.timestamp, None)
        if row.type == "assistant":
            self._nodes[row.uuid] = node._replace(adds=self._add_reply(row))
        elif row.type == "user":
            self._nodes[row.uuid] = node._replace(adds=self._add_user(row))
        elif row.subtype == "compact_boundary":
            self._just_compacted.add(agent_of(row))
        elif row.subtype == "api_error":
            asked = agent_of(row), row.parent_uuid, row.timestamp, row.request_ref
            self.replies[row.uuid] = Reply("", "", *asked, False, failure=_failure(row.error))
        elif row.type == "attachment" and (texts := attached_texts(row)):
            role = "system" if row.rendered_role == "system" else "user"
            attached = self._interner.group(role, [text_block(text) for text in texts], "attachment")
            self._nodes[row.uuid] = node._replace(adds=attached)

    def sent_at(self, reply: Reply) -> str | None:
        """A reply is stamped when it ends; the request left when the row before it was written."""
        before = self._nodes.get(reply.parent)
        return before.timestamp if before and before.timestamp else reply.timestamp

    def history_before(self, reply: Reply) -> History | None:
        """Follows the parent links, so a branch left behind by a rewind stays out."""
        uuid, pending = reply.parent, {}
        while uuid in self._nodes and uuid not in self._histories and uuid not in pending:
            pending[uuid] = self._nodes[uuid]
            uuid = self._nodes[uuid].parent
        history = self._histories.get(uuid)
        for uuid, node in reversed(pending.items()):
            for message in self._messages(node.adds):
                history = self._interner.extend(history, message)
            self._histories[uuid] = history
        return history

    def possible_messages(self) -> Iterator[Group]:
        """Every message that the client may have made of these rows."""
        for reply in self.replies.values():
            yield from self._messages(reply)
        for run in self._user_runs:
            yield from run
            if len(run) > 1:
                yield self._interner.joined("user", run)

    def _messages(self, adds: Group | Reply | None) -> Iterator[Group]:
        if isinstance(adds, Group):
            yield adds
        elif adds:
            yield self._interner.joined("assistant", adds.said)
            if adds.results:
                yield self._interner.joined("user", adds.results)

    def _add_reply(self, row: Row) -> Reply | None:
        """The first row of a reply brings in all of it: results of parallel calls lie on side branches."""
        message = parse(row.message, Message, "message")
        if message.model == "<synthetic>":
            return None
        said = self._interner.group("assistant", message.content, "message.content")
        name = message.id or str(row.uuid)
        is_first = name not in self.replies
        if is_first:
            agent = agent_of(row)
            compacted = agent in self._just_compacted
            self._just_compacted.discard(agent)
            self.replies[name] = Reply(
                name, message.model, agent, row.parent_uuid, row.timestamp, row.request_ref, compacted
            )
            self._user_runs.append([])
        reply = self.replies[name]
        reply.usage = message.usage or reply.usage
        reply.applied_edits = message.applied_edits or reply.applied_edits
        reply.miss_reason = message.miss_reason or reply.miss_reason
        reply.said.append(said)
        self._callers.update((block.call_id, reply) for block in said.blocks if block.call_id)
        return reply if is_first else None

    def _add_user(self, row: Row) -> Group | None:
        group = self._interner.group(
            "user", parse(row.message, Message, "message").content, "message.content"
        )
        self._user_runs[-1].append(group)
        caller = self._callers.pop(group.blocks[0].call_id, None) if group.blocks else None
        if caller is None:
            return group
        caller.results.append(group)
        return None
