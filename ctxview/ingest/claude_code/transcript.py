"""Turns a transcript into calls. Unless a request was recorded in full, only its messages are known."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call, FilePosition
from ctxview.domain.request import MissingPart, Request
from ctxview.ingest.claude_code.between_replies import BetweenReplies
from ctxview.ingest.claude_code.conversation import Conversation
from ctxview.ingest.claude_code.outline import Outline
from ctxview.ingest.claude_code.rebuild import SentRequest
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
_READ_IN_FULL = TranscriptRow(type="user")  # This stands for a row that cannot be skimmed.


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
        self._sent: dict[str | None, tuple[SentRequest, str]] = {}  # Each request and its agent, by id.
        self._unanswered: dict[str | None, Call | None] = {}  # By id. It is None until its call is built.
        self._latest_sent: dict[str, str] = {}  # The id of each agent's latest request.
        self.outline: Outline | None = None  # Set if another process has skimmed all or part of the file.
        self.offset = self._lines = 0  # How far the file has been skimmed.
        # These say what the calls in `found` were built from, so that only the changed ones are built again.
        self._between = BetweenReplies()
        self._place = "", ""  # The session and its folder.
        self._replies_learned = self._outdated_seen = 0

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
            text = self.texts.keep(document.json, row.type) if has_text else 0
        except Malformed:
            row, text = self._bare_link(document), 0
        self._add(row, text)
        if row.type in REQUEST_ROW_TYPES:
            self._add_request(parse(document.json, RequestRow), row.agent)

    def _add(self, row: TranscriptRow, text: int) -> None:
        if row.subtype == "api_error":
            row.request_ref = self._latest_sent.pop(row.agent, None)
        self.conversation.add(row, text)

    def _add_request(self, row: RequestRow, agent: str) -> None:
        if sent := self.state.rebuilder.add(row):
            self._sent[sent.id], self._latest_sent[agent] = (sent, agent), sent.id
            self._unanswered[sent.id] = None
            self.conversation.note_request(sent.id)

    def _bare_link(self, document: Document) -> TranscriptRow:
        """Reads only a row's links. Rows of other types may use the same field names for other things."""
        link = parse(document.json, _Link)
        time = link.timestamp if isinstance(link.timestamp, str) else None
        row = TranscriptRow(link.parent_uuid, type=link.type, uuid=link.uuid, timestamp=time)
        quotes_subagent = any(f'"{each}"'.encode() in document.json for each in SUBAGENT_PROGRESS)
        if link.type in TEXT_ROW_TYPES or (link.type == "progress" and quotes_subagent):
            self.conversation.add(row)  # A damaged row must not cut off the history before it.
            self.texts.keep(document.json, link.type)  # This raises the most helpful error.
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
                # After the first recorded request, the text of every row is needed to rebuild requests.
                row = _READ_IN_FULL if sent else decode(line)
            except (ValueError, RecursionError):
                row = _READ_IN_FULL
            kind = row.type
            if kind in REQUEST_ROW_TYPES or (row.message is None and kind in MESSAGE_ROW_TYPES):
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
        self.state.bytes_in_files += outline.bytes_in_file
        unchanged = min(outline.unchanged, len(self.found))
        if self._sent:
            unchanged = min(unchanged, self._learn_messages(unchanged))
        place = outline.session or self.source.name, outline.folder
        if place != self._place:
            self._place, self._unanswered, unchanged = place, dict.fromkeys(self._unanswered), 0
        unchanged = self._between.update(outline, unchanged)
        self.found[unchanged:] = self._answered_calls(outline, unchanged)
        return self.found + [call or self._pending_call(name) for name, call in self._unanswered.items()]

    def _learn_messages(self, unchanged: int) -> int:
        """Gives the new messages to the rebuilder. Returns the first reply whose request may have changed."""
        rebuilder, conversation = self.state.rebuilder, self.conversation
        messages = conversation.possible_messages(min(unchanged, self._replies_learned))
        rebuilder.learn(starmap(self.texts.message, messages))
        first = self._replies_learned = len(conversation.replies)
        for name in rebuilder.outdated[self._outdated_seen :]:
            first = min(first, conversation.first_reply_to.get(name, first))
            if name in self._unanswered:
                self._unanswered[name] = None
        self._outdated_seen = len(rebuilder.outdated)
        return first

    def _answered_calls(self, outline: Outline, start: int) -> Iterator[Call]:
        (session, folder), where = self._place, FilePosition(self.source.name)
        tools, system = map(self.state.interner.setup, ("tools", "system"))
        histories, missing = self.texts.histories(outline), MissingPart.SETUP
        for reply, activity in zip(outline.replies[start:], self._between.activities[start:], strict=True):
            if reply.is_recorded:
                self._unanswered.pop(reply.request_ref, None)
                sent, agent = self._sent[reply.request_ref]
                request, time = self.state.rebuilder.request(sent.id), sent.timestamp
                betas = betas_in(sent.settings.logged)
            else:
                request = Request(
                    reply.model, _NO_PARAMETERS, tools, system, histories[reply.history], missing
                )
                time, agent, betas = reply.sent_at, reply.agent, ""
            yield Call(
                request,
                session,
                parse_time(time),
                reply.usage and repaired(reply.usage, reply.estimated_output),
                reply.id,
                agent,
                betas,
                CLAUDE_CODE,
                served_by=reply.model,
                after_compaction=reply.after_compaction,
                applied_edits=reply.applied_edits,
                miss_reason=reply.miss_reason,
                failure=reply.failure,
                where=where,
                activity=activity,
                from_progress=reply.from_progress,
                project=folder,
            )

    def _pending_call(self, name: str | None) -> Call:
        sent, agent = self._sent[name]
        call = self._unanswered[name] = Call(
            self.state.rebuilder.request(sent.id),
            self._place[0],
            parse_time(sent.timestamp),
            reply_id=sent.id,
            agent=agent,
            betas=betas_in(sent.settings.logged),
            client=CLAUDE_CODE,
            pending=True,
            where=FilePosition(self.source.name),
        )
        return call
