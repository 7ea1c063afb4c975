"""Turns a transcript into calls. Unless a request was recorded in full, only its messages are known."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call, FilePosition
from ctxview.domain.request import Group, MissingPart, Request
from ctxview.ingest.claude_code.conversation import Conversation
from ctxview.ingest.claude_code.outline import MessageRef, Outline, Reply
from ctxview.ingest.claude_code.reply_usage import repaired
from ctxview.ingest.claude_code.row_texts import RowTexts
from ctxview.ingest.claude_code.rows import (
    MESSAGE_ROW_TYPES,
    REQUEST_ROW_TYPES,
    SUBAGENT_PROGRESS,
    TEXT_ROW_TYPES,
    RequestRow,
    TranscriptRow,
)
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.exchange import betas_in
from ctxview.ingest.readers.base import LoadState, Reader
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, parse
from ctxview.util.time import parse_time

_ROW = msgspec.json.Decoder(TranscriptRow, strict=False)
_NO_PARAMETERS: Json = {}
_DAMAGED = TranscriptRow(type="user")


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: Any = None


class TranscriptReader(Reader):
    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self.conversation = Conversation()
        self.texts = RowTexts(source.path, state.interner, state.skipped)
        self._sent: dict[str | None, tuple[RequestRow, str]] = {}  # Each request's row and agent, by id.
        self._latest_sent: dict[str, str] = {}  # The id of each agent's latest request.
        self.outline: Outline | None = None  # Set if another process has skimmed all or part of the file.
        self.offset = self._lines = 0  # How far the file has been skimmed.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "type" in fields and not fields.keys().isdisjoint(("parentUuid", "leafUuid", "shapeHash"))

    def companions(self) -> Iterator[Path]:
        """Yields the subagents' files, which are in the session's folder or, in version 2.0, next to it."""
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
            row = parse(document.json, TranscriptRow)
            has_text = row.type in TEXT_ROW_TYPES or row.subagent_row
            text = self.texts.keep(document.json) if has_text else 0
        except Malformed:
            row, text = self._bare_link(document), 0
        if row.subtype == "api_error":
            row.request_ref = self._latest_sent.pop(row.agent, None)
        self.conversation.add(row, text)
        if row.type in REQUEST_ROW_TYPES:
            sent = parse(document.json, RequestRow)
            self.state.rebuilder.add(sent)
            if row.type == "api-request":
                self._sent[sent.id], self._latest_sent[row.agent] = (sent, row.agent), sent.id

    def _bare_link(self, document: Document) -> TranscriptRow:
        """Reads only a row's links. Rows of other types may use the same field names for other things."""
        link = parse(document.json, _Link)
        time = link.timestamp if isinstance(link.timestamp, str) else None
        row = TranscriptRow(link.parent_uuid, type=link.type, uuid=link.uuid, timestamp=time)
        quotes_subagent = any(f'"{each}"'.encode() in document.json for each in SUBAGENT_PROGRESS)
        if link.type in TEXT_ROW_TYPES or (link.type == "progress" and quotes_subagent):
            self.conversation.add(row)  # A damaged row must not cut off the history before it.
            self.texts.keep(document.json)  # This raises the most helpful error.
            parse(document.json, TranscriptRow)
        return row

    def skim(self, lines: Iterable[bytes], until: int = -1) -> Iterator[Document]:
        """Reads rows but leaves their text in the file. Yields the rows that must be read in full."""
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
            # After the first recorded request, the text of every row is needed to rebuild requests.
            if sent or kind in REQUEST_ROW_TYPES or (row.message is None and kind in MESSAGE_ROW_TYPES):
                if not line.isspace():
                    yield Document(number, line)
            else:
                add(row, offset)
                if kind in TEXT_ROW_TYPES or (row.data and row.subagent_row):
                    left_in_file += size
            offset += size
            if offset == until:
                break
        self.offset, self._lines = offset, number
        self.conversation.bytes_in_file += left_in_file

    @property
    def affects_later_rows(self) -> bool:
        """Returns whether the rows so far change how later rows are read, even rows that share no id."""
        return bool(self._sent) or self.conversation.awaits_reply

    def calls(self) -> list[Call]:
        outline = self.outline or self.conversation.outline()
        sent, rebuilder = dict(self._sent), self.state.rebuilder
        self.state.bytes_in_files += outline.bytes_in_file
        if sent:
            rebuilder.learn(self._possible_messages())
        _give_failures_a_model(outline.replies)
        session, where = outline.session or self.source.name, FilePosition(self.source.name)
        tools, system = map(self.state.interner.setup, ("tools", "system"))
        histories, missing, calls = self.texts.histories(outline), MissingPart.SETUP, []

        def as_sent(row: RequestRow, agent: str) -> Call:
            request, time, betas = rebuilder.request(row), parse_time(row.timestamp), betas_in(row.params)
            return Call(request, session, time, agent=agent, betas=betas, client=CLAUDE_CODE, where=where)

        for reply, activity in zip(outline.replies, outline.activities(), strict=True):
            request = Request(reply.model, _NO_PARAMETERS, tools, system, histories[reply.history], missing)
            call = Call(
                request,
                session,
                parse_time(reply.sent_at),
                reply.usage and repaired(reply.usage, reply.estimated_output),
                reply.id,
                reply.agent,
                client=CLAUDE_CODE,
                served_by=reply.model,
                after_compaction=reply.after_compaction,
                applied_edits=reply.applied_edits,
                miss_reason=reply.miss_reason,
                failure=reply.failure,
                where=where,
                activity=activity,
                from_progress=reply.from_progress,
                project=outline.folder,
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
        """Yields every message that Claude Code may have built from these rows."""
        yield from map(self.texts.message, self.conversation.replied())
        for run in self.conversation.user_runs():
            yield from (self.texts.message(MessageRef("user", [text], "")) for text in run)
            if len(run) > 1:
                yield self.texts.message(MessageRef("user", run, "", is_joined=True))


def _give_failures_a_model(replies: list[Reply]) -> None:
    """Gives each failed attempt the model of its retry."""
    models = {reply.agent: reply.model for reply in replies if not reply.failure}
    for reply in reversed(replies):
        if reply.failure:
            reply.model = models.get(reply.agent, "")
        models[reply.agent] = reply.model
