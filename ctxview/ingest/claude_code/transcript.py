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
from ctxview.ingest.claude_code.rebuild import Recorded, SentRequest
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
from ctxview.ingest.readers.base import LoadState, Reader
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, parse
from ctxview.util.time import parse_time

_ROW = msgspec.json.Decoder(TranscriptRow, strict=False)
_NO_PARAMETERS: Json = {}


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: Any = None


class Skimmed(msgspec.Struct, array_like=True):
    """What another process found in a transcript, or in its second half."""

    outline: Outline
    recorded: Recorded


class TranscriptReader(Reader):
    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self.conversation = Conversation()
        self.texts = RowTexts(source.path, state.interner, state.skipped)
        self._sent: dict[str | None, SentRequest] = {}  # By id.
        self._unanswered: dict[str | None, Call | None] = {}  # By id. It is None until its call is built.
        self._latest_sent: dict[str, str] = {}  # The id of each agent's latest request.
        self.outline: Outline | None = None  # Set if another process has skimmed all or part of the file.
        self.offset = self._lines = 0  # How far the file has been skimmed.
        self.skims_requests = True  # If false, `skim` yields the rows of requests too.
        # These say what the calls in `found` were built from, so that only the changed ones are built again.
        self._between = BetweenReplies()
        self._place = "", ""  # The session and its folder.
        self._replies_learned, self._outdated_seen = 0, len(state.rebuilder.outdated)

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
        self._link_failure(row)
        self.conversation.add(row, text)
        if row.type in REQUEST_ROW_TYPES:
            self._add_request(parse(document.json, RequestRow), row.agent)

    def _link_failure(self, row: TranscriptRow) -> None:
        if row.subtype == "api_error":
            row.request_ref = self._latest_sent.pop(row.agent, None)

    def _add_request(self, row: RequestRow, agent: str) -> None:
        if sent := self.state.rebuilder.add(row, agent):
            self._sent[sent.id], self._unanswered[sent.id], self._latest_sent[agent] = sent, None, sent.id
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
        """Reads rows but leaves the text in the file, unless requests need it. Yields rows for `take`."""
        add, decode, sent, keep = self.conversation.add, _ROW.decode, self._sent, self.texts.keep
        offset, number, left_in_file = self.offset, self._lines, 0
        for line in lines:
            number += 1
            size = len(line)
            try:
                row = decode(line)
                kind = row.type
                if kind in TEXT_ROW_TYPES or (row.data and row.subagent_row):
                    if sent or (row.message is None and kind in MESSAGE_ROW_TYPES):
                        keep(line, kind, offset)
                    else:
                        left_in_file += size
                elif kind in REQUEST_ROW_TYPES and self.skims_requests:
                    self._add_request(parse(line, RequestRow), row.agent)
                elif kind in REQUEST_ROW_TYPES:
                    yield Document(number, line)
            except (ValueError, RecursionError, Malformed):
                if not line.isspace():
                    yield Document(number, line)
            else:
                if sent:
                    self._link_failure(row)
                add(row, offset)
            offset += size
            if offset == until:
                break
        self.offset, self._lines = offset, number
        self.conversation.bytes_in_file += left_in_file

    def skimmed(self) -> Skimmed:
        """Returns all that the rows so far give, for a reader that has its load to itself."""
        self._learn_messages(0)
        return Skimmed(self.conversation.outline(), self.state.rebuilder.recorded)

    def build_requests(self) -> None:
        """Does early what `calls` would do, to use the time in which another process is reading."""
        self._learn_messages(0)
        for sent in self._sent.values():
            self.state.rebuilder.request(sent.id)

    def may_affect(self, later: Skimmed) -> bool:
        """Returns whether the rows so far change how later rows are read, even rows that share no id."""
        if self.conversation.awaits_reply:
            return True
        has_lone_failure = any(reply.failure and not reply.request_ref for reply in later.outline.replies)
        return bool(self._sent) and (has_lone_failure or not later.recorded.requests)

    def take_rest(self, rest: Skimmed) -> None:
        """Takes the rest of the file, or all of it, from another process."""
        self.outline = self.conversation.outline().then(rest.outline) if self.offset else rest.outline
        self._sent.update(rest.recorded.requests.items())
        self._unanswered.update(dict.fromkeys(rest.recorded.requests))
        self._learn_messages(len(self.conversation.replies))  # Of two equal messages, the first is used.
        self.conversation = Conversation()  # This frees the links between the rows.
        self.state.rebuilder.add_all(rest.recorded)

    def calls(self) -> list[Call]:
        outline = self.outline or self.conversation.outline()
        self.state.bytes_in_files += outline.bytes_in_file
        unchanged = min(outline.unchanged, len(self.found))
        self._learn_messages(unchanged)
        unchanged = min(unchanged, self._first_outdated(len(outline.replies)))
        place = outline.session or self.source.name, outline.folder
        if place != self._place:
            self._place, self._unanswered, unchanged = place, dict.fromkeys(self._unanswered), 0
        unchanged = self._between.update(outline, unchanged)
        self.found[unchanged:] = self._answered_calls(outline, unchanged)
        return self.found + [call or self._pending_call(name) for name, call in self._unanswered.items()]

    def _learn_messages(self, unchanged: int) -> None:
        """Gives the rebuilder the new messages, and those of the replies after the first `unchanged`."""
        if self._sent:
            messages = self.conversation.possible_messages(min(unchanged, self._replies_learned))
            self.state.rebuilder.learn(starmap(self.texts.message, messages))
            self._replies_learned = len(self.conversation.replies)

    def _first_outdated(self, first: int) -> int:
        """Returns the first reply before `first` whose request was changed by a later row of any file."""
        rebuilder = self.state.rebuilder
        for name in rebuilder.outdated[self._outdated_seen :]:
            first = min(first, self.conversation.first_reply_to.get(name, first))
            if name in self._unanswered:
                self._unanswered[name] = None
        self._outdated_seen = len(rebuilder.outdated)
        return first

    def _answered_calls(self, outline: Outline, start: int) -> Iterator[Call]:
        (session, folder), where = self._place, FilePosition(self.source.name)
        tools, system = map(self.state.interner.setup, ("tools", "system"))
        histories, missing, rebuilder = self.texts.histories(outline), MissingPart.SETUP, self.state.rebuilder
        for reply, activity in zip(outline.replies[start:], self._between.activities[start:], strict=True):
            if reply.is_recorded:
                self._unanswered.pop(reply.request_ref, None)
                sent = self._sent[reply.request_ref]
                request, betas = rebuilder.request(sent.id), rebuilder.settings_in(sent.params).betas
                time, agent = sent.timestamp, sent.agent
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
        sent = self._sent[name]
        call = self._unanswered[name] = Call(
            self.state.rebuilder.request(sent.id),
            self._place[0],
            parse_time(sent.timestamp),
            reply_id=sent.id,
            agent=sent.agent,
            betas=self.state.rebuilder.settings_in(sent.params).betas,
            client=CLAUDE_CODE,
            pending=True,
            where=FilePosition(self.source.name),
        )
        return call
