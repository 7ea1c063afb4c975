"""Turns a transcript into calls: whole requests where it records them, the conversation alone elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from ctxview.formats.claude_code.conversation import Conversation, Reply, agent_of
from ctxview.formats.claude_code.rebuild import Rebuilder
from ctxview.formats.claude_code.rows import Row
from ctxview.formats.documents import Document, Source
from ctxview.formats.native import top_level
from ctxview.formats.times import parse_time
from ctxview.model.calls import Call
from ctxview.model.errors import Malformed
from ctxview.model.interning import Interner
from ctxview.model.request import Gap, Request
from ctxview.model.values import parse

_READ_TYPES = ("user", "assistant", "attachment", "api-request", "api-request-shape", "api-request-blob")


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None


class TranscriptReader:
    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._rebuilder = Rebuilder(interner)

    def recognises(self, document: Document) -> bool:
        fields = top_level(document.json)
        return "type" in fields and not fields.keys().isdisjoint(("parentUuid", "leafUuid", "shapeHash"))

    def companions(self, path: Path, calls: list[Call]) -> Iterator[Path]:
        """Subagents' files lie under the session's folder or, from version 2.0, beside the session."""
        if not calls or path.name.startswith("agent-"):
            return
        yield from sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))
        session = calls[0].session.encode()
        for beside in sorted(path.parent.glob("agent-*.jsonl")):
            with beside.open("rb") as file:
                if session in file.readline():
                    yield beside

    def read(self, source: Source, documents: Iterable[Document]) -> Iterator[Call]:
        conversation = Conversation(self._interner)
        sent: dict[str | None, Row] = {}
        session = source.name

        def take(document: Document) -> None:
            nonlocal session
            row = _parse_row(document)
            session = row.session_id or session
            conversation.add(row)
            self._rebuilder.add(row)
            if row.type == "api-request":
                sent[row.id] = row

        for document in documents:
            source.attempt(take, document)
        if sent:
            self._rebuilder.learn(conversation.possible_messages())
        for reply in conversation.replies.values():
            row = sent.pop(reply.request_ref, None)
            yield self._whole(row, session, reply) if row else self._partial(conversation, session, reply)
        for unanswered in sent.values():
            yield self._whole(unanswered, session, None)

    def _whole(self, row: Row, session: str, reply: Reply | None) -> Call:
        listed = row.params.get("betas")
        betas = ",".join(map(str, listed)) if isinstance(listed, list) else ""
        request, time, agent = self._rebuilder.request(row), parse_time(row.timestamp), agent_of(row)
        if reply is None:
            return Call(request, session, time, None, row.id, agent, betas, claude_code=True)
        return _answered(request, session, time, reply, agent, betas)

    def _partial(self, conversation: Conversation, session: str, reply: Reply) -> Call:
        tools, system = self._interner.setup("tools"), self._interner.setup("system")
        request = Request(reply.model, {}, tools, system, conversation.history_before(reply), Gap.SETUP)
        return _answered(request, session, parse_time(conversation.sent_at(reply)), reply, reply.agent, "")


def _answered(
    request: Request, session: str, time: datetime | None, reply: Reply, agent: str, betas: str
) -> Call:
    return Call(
        *(request, session, time, reply.usage, reply.id, agent, betas),
        claude_code=True,
        served_by=reply.model,
        after_compaction=reply.after_compaction,
        applied_edits=reply.applied_edits,
        miss_reason=reply.miss_reason,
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
