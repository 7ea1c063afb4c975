"""Turns a transcript into calls: whole requests where it records them, the conversation alone elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from ctxview.formats.claude_code.conversation import Conversation, Reply, agent_of
from ctxview.formats.claude_code.rows import Row
from ctxview.formats.documents import Document, Source
from ctxview.formats.exchange import betas_in
from ctxview.formats.json_text import Fields
from ctxview.formats.reader import Reader, Shared
from ctxview.formats.times import parse_time
from ctxview.model.calls import Call, Where
from ctxview.model.errors import Malformed
from ctxview.model.request import Gap, Request
from ctxview.model.values import parse

_READ_TYPES = ("user", "assistant", "attachment", "api-request", "api-request-shape", "api-request-blob")


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None


class TranscriptReader(Reader):
    def __init__(self, source: Source, shared: Shared) -> None:
        super().__init__(source, shared)
        self.conversation = Conversation(shared.interner)
        self.session = source.name
        self._sent: dict[str | None, Row] = {}
        self._latest_sent: dict[str, str] = {}  # By agent.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "type" in fields and not fields.keys().isdisjoint(("parentUuid", "leafUuid", "shapeHash"))

    def companions(self) -> Iterator[Path]:
        """Subagents' files lie under the session's folder or, from version 2.0, beside the session."""
        path = self.source.path
        if not (self.conversation.replies or self._sent) or path.name.startswith("agent-"):
            return
        yield from sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))
        for beside in sorted(path.parent.glob("agent-*.jsonl")):
            with suppress(OSError), beside.open("rb") as file:
                if self.session.encode(errors="replace") in file.readline():
                    yield beside

    def take(self, document: Document) -> None:
        self.add(_parse_row(document))

    def add(self, row: Row) -> None:
        self.session = row.session_id or self.session
        if row.subtype == "api_error":
            row.request_ref = self._latest_sent.pop(agent_of(row), None)
        self.conversation.add(row)
        self.shared.rebuilder.add(row)
        if row.type == "api-request":
            self._sent[row.id], self._latest_sent[agent_of(row)] = row, row.id

    def calls(self) -> list[Call]:
        conversation, sent = self.conversation, dict(self._sent)
        if sent:
            self.shared.rebuilder.learn(conversation.possible_messages())
        replies = list(conversation.replies.values())
        models = {reply.agent: reply.model for reply in replies if not reply.failure}
        for reply in reversed(replies):  # A failed attempt takes the model of its retry.
            if reply.failure:
                reply.model = models.get(reply.agent, "")
            models[reply.agent] = reply.model
        answered = [self._call(sent.pop(reply.request_ref, None), reply) for reply in replies]
        return answered + [self._call(row, None) for row in sent.values()]

    def _call(self, row: Row | None, reply: Reply | None) -> Call:
        if row:
            request, time, agent = self.shared.rebuilder.request(row), row.timestamp, agent_of(row)
        else:
            assert reply
            setup, history = self.shared.interner.setup, self.conversation.history_before(reply)
            request = Request(reply.model, {}, setup("tools"), setup("system"), history, Gap.SETUP)
            time, agent = self.conversation.sent_at(reply), reply.agent
        betas = betas_in(row.params) if row else ""
        sent, where = parse_time(time), Where(self.source.name)
        call = Call(request, self.session, sent, agent=agent, betas=betas, claude_code=True, where=where)
        if reply is None:
            return replace(call, reply_id=row.id if row else "", pending=True)
        return replace(
            call,
            usage=reply.usage,
            reply_id=reply.id,
            served_by=reply.model,
            after_compaction=reply.after_compaction,
            applied_edits=reply.applied_edits,
            miss_reason=reply.miss_reason,
            failure=reply.failure,
        )


def _parse_row(document: Document) -> Row:
    try:
        return parse(document.json, Row)
    except Malformed:
        # Rows of other types may use the same field names for other things. Only their links matter.
        link = parse(document.json, _Link)
        if link.type in _READ_TYPES:
            raise
        return Row(uuid=link.uuid, parent_uuid=link.parent_uuid)
