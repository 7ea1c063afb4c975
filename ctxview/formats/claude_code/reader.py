"""Turns a transcript into calls: whole requests where it records them, the conversation alone elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxview.formats.claude_code.conversation import Conversation, Outline, Reply, Said
from ctxview.formats.claude_code.rows import SENT, SPEAKING, Row, SentRow
from ctxview.formats.claude_code.texts import Texts
from ctxview.formats.documents import Document, Source
from ctxview.formats.exchange import betas_in
from ctxview.formats.json_text import Fields
from ctxview.formats.reader import Reader, Shared
from ctxview.formats.times import parse_time
from ctxview.model.calls import Call, Where
from ctxview.model.errors import Malformed
from ctxview.model.request import Gap, Group, Request
from ctxview.model.values import Json, parse

_ROW = msgspec.json.Decoder(Row, strict=False)
_NO_PARAMETERS: Json = {}
_WITH_A_MESSAGE = ("user", "assistant")
_DAMAGED = Row(type="user")


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: Any = None


class TranscriptReader(Reader):
    def __init__(self, source: Source, shared: Shared) -> None:
        super().__init__(source, shared)
        self.conversation = Conversation()
        self.texts = Texts(source.path, shared.interner, shared.skipped)
        self._sent: dict[str | None, tuple[SentRow, str]] = {}  # Each with its agent.
        self._latest_sent: dict[str, str] = {}  # By agent.
        self.outline: Outline | None = None  # Set if another process has skimmed the file, or part of it.
        self.offset = self._lines = 0  # How far it is skimmed.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "type" in fields and not fields.keys().isdisjoint(("parentUuid", "leafUuid", "shapeHash"))

    def companions(self) -> Iterator[Path]:
        """Subagents' files lie under the session's folder or, from version 2.0, beside the session."""
        path = self.source.path
        if not (self.conversation.replies or self.outline or self._sent) or path.name.startswith("agent-"):
            return
        yield from sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))
        session = ((self.outline or self.conversation).session or self.source.name).encode(errors="replace")
        for beside in sorted(path.parent.glob("agent-*.jsonl")):
            with suppress(OSError), beside.open("rb") as file:
                if session in file.readline():
                    yield beside

    def take(self, document: Document) -> None:
        try:
            row = parse(document.json, Row)
            text = self.texts.keep(row.type, document.json) if row.type in SPEAKING else 0
        except Malformed:
            row, text = self._bare_link(document), 0
        if row.subtype == "api_error":
            row.request_ref = self._latest_sent.pop(row.agent, None)
        self.conversation.add(row, text)
        if row.type in SENT:
            sent = parse(document.json, SentRow)
            self.shared.rebuilder.add(sent)
            if row.type == "api-request":
                self._sent[sent.id], self._latest_sent[row.agent] = (sent, row.agent), sent.id

    def _bare_link(self, document: Document) -> Row:
        """Rows of other types may use the same field names for other things. Only their links matter."""
        link = parse(document.json, _Link)
        time = link.timestamp if isinstance(link.timestamp, str) else None
        row = Row(link.parent_uuid, type=link.type, uuid=link.uuid, timestamp=time)
        if link.type in SPEAKING:
            self.conversation.add(row)  # So that a damaged row does not cut off the history before it.
            self.texts.keep(link.type, document.json)  # This names the damage best.
            parse(document.json, Row)
        return row

    def skim(self, lines: Iterable[bytes], until: int = -1) -> Iterator[Document]:
        """Takes a file's rows but leaves their text there. Gives back those that have to be read in full."""
        add, decode, sent = self.conversation.add, _ROW.decode, self._sent
        offset, number, left_in_file = self.offset, self._lines, 0
        for line in lines:
            number += 1
            size = len(line)
            try:
                row = decode(line)
            except (ValueError, RecursionError):
                row = _DAMAGED
            kind = row.type
            # A request that is recorded whole needs the text of the rows after it.
            if sent or kind in SENT or (row.message is None and kind in _WITH_A_MESSAGE):
                if not line.isspace():
                    yield Document(number, line)
            else:
                add(row, offset)
                if kind in SPEAKING:
                    left_in_file += size
            offset += size
            if offset == until:
                break
        self.offset, self._lines = offset, number
        self.conversation.bytes_in_file += left_in_file

    @property
    def bears_on_later_rows(self) -> bool:
        """Even on those that share no name with the rows so far."""
        return bool(self._sent) or self.conversation.awaits_reply

    def calls(self) -> list[Call]:
        outline = self.outline or self.conversation.outline()
        sent, rebuilder = dict(self._sent), self.shared.rebuilder
        self.shared.bytes_in_files += outline.bytes_in_file
        if sent:
            rebuilder.learn(self._possible_messages())
        _give_failures_a_model(outline.replies)
        session, where = outline.session or self.source.name, Where(self.source.name)
        tools, system = map(self.shared.interner.setup, ("tools", "system"))
        histories, gap, calls = self.texts.histories(outline), Gap.SETUP, []

        def as_sent(row: SentRow, agent: str) -> Call:
            request, time, betas = rebuilder.request(row), parse_time(row.timestamp), betas_in(row.params)
            return Call(request, session, time, agent=agent, betas=betas, claude_code=True, where=where)

        for reply in outline.replies:
            request = Request(reply.model, _NO_PARAMETERS, tools, system, histories[reply.history], gap)
            call = Call(
                request,
                session,
                parse_time(reply.sent_at),
                reply.usage,
                reply.id,
                reply.agent,
                claude_code=True,
                served_by=reply.model,
                after_compaction=reply.after_compaction,
                applied_edits=reply.applied_edits,
                miss_reason=reply.miss_reason,
                failure=reply.failure,
                where=where,
            )
            if reply.request_ref in sent:
                whole = as_sent(*sent.pop(reply.request_ref))
                call = replace(
                    call, request=whole.request, time=whole.time, agent=whole.agent, betas=whole.betas
                )
            calls.append(call)
        return calls + [
            replace(as_sent(row, agent), reply_id=row.id, pending=True) for row, agent in sent.values()
        ]

    def _possible_messages(self) -> Iterator[Group]:
        """Every message that the client may have made of these rows."""
        yield from map(self.texts.message, self.conversation.replied())
        for run in self.conversation.user_runs():
            yield from (self.texts.message(Said("user", [text], "")) for text in run)
            if len(run) > 1:
                yield self.texts.message(Said("user", run, "", is_joined=True))


def _give_failures_a_model(replies: list[Reply]) -> None:
    """A failed attempt takes that of its retry."""
    models = {reply.agent: reply.model for reply in replies if not reply.failure}
    for reply in reversed(replies):
        if reply.failure:
            reply.model = models.get(reply.agent, "")
        models[reply.agent] = reply.model
