"""Reads the rows of a transcript, in full or by skimming."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, starmap
from pathlib import Path
from typing import Any

import msgspec

from ctxview.domain.calls import Call
from ctxview.domain.request import Group
from ctxview.ingest.claude_code.conversation import Conversation
from ctxview.ingest.claude_code.outline import Outline
from ctxview.ingest.claude_code.outline_calls import OutlineCalls
from ctxview.ingest.claude_code.rebuild import Recorded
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
from ctxview.util.json import Fields, parse

_ROW = msgspec.json.Decoder(TranscriptRow, strict=False)
_DAMAGE = (ValueError, RecursionError, Malformed)


class _Link(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: Any = None


class Skimmed(msgspec.Struct, array_like=True):
    """What another process found in a transcript, or in its second half."""

    outline: Outline
    recorded: Recorded


def _rows_in(lines: list[bytes]) -> list[TranscriptRow | None]:
    """Returns None for each line that does not fit `TranscriptRow`."""
    rows: list[TranscriptRow | None] = []
    for line in lines:
        try:
            rows.append(_ROW.decode(line))
        except _DAMAGE:
            rows.append(None)
    return rows


class TranscriptReader(Reader):
    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self.conversation = Conversation()
        self.texts = RowTexts(source.path, state.interner, state.skipped)
        self._calls = OutlineCalls(source.name, state, self.texts)
        self._latest_sent: dict[str, str] = {}  # The id of each agent's latest request.
        self.outline: Outline | None = None  # Set if another process has skimmed all or part of the file.
        self.offset = self._lines = 0  # How far the file has been skimmed.
        self.skims_requests = True  # If false, `skim` yields the rows of requests too.
        self._replies_learned = 0  # The rebuilder has the messages of this many replies.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return "type" in fields and not fields.keys().isdisjoint(("parentUuid", "leafUuid", "shapeHash"))

    def companions(self) -> Iterator[Path]:
        """Yields the subagents' files, which are in the session's folder or, in version 2.0, next to it."""
        path = self.source.path
        if not (self.conversation.replies or self.outline or self._calls.sent) or path.name.startswith(
            "agent-"
        ):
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
            self._latest_sent[agent] = sent.id
            self._calls.add_request(sent)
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

    def skim(self, batches: Iterable[list[bytes]]) -> Iterator[Document]:
        """Reads lines but leaves the text in the file, unless requests need it. Yields rows for `take`."""
        add, sent, number, left_in_file = self.conversation.add, self._calls.sent, self._lines, 0
        for lines in batches:  # One short loop for each step is faster than one loop with all the steps.
            *offsets, self.offset = accumulate(map(len, lines), initial=self.offset)
            rows = _rows_in(lines)
            if has_texts := bool(sent):
                rows = list(map(self._with_text, rows, lines, offsets))
            for row, line, offset in zip(rows, lines, offsets, strict=True):
                number += 1
                if row is None:
                    pass
                elif (kind := row.type) in REQUEST_ROW_TYPES:
                    row = self._with_request(row, line)
                elif not has_texts and (kind in TEXT_ROW_TYPES or (row.data and row.subagent_row)):
                    if sent or (row.message is None and kind in MESSAGE_ROW_TYPES):
                        row = self._with_text(row, line, offset)
                    else:
                        left_in_file += len(line)
                if row is not None:
                    if sent and row.subtype:
                        self._link_failure(row)
                    add(row, offset)
                elif not line.isspace():
                    yield Document(number, line)
        self._lines = number
        self.conversation.bytes_in_file += left_in_file

    def _with_text(self, row: TranscriptRow | None, line: bytes, offset: int) -> TranscriptRow | None:
        """Keeps the row's text, if it has any. Returns None if the row is left for `take`."""
        try:
            if row and (row.type in TEXT_ROW_TYPES or (row.data and row.subagent_row)):
                self.texts.keep(line, row.type, offset)
        except _DAMAGE:
            return None
        return row

    def _with_request(self, row: TranscriptRow, line: bytes) -> TranscriptRow | None:
        """Keeps what the row says about a request. Returns None if the row is left for `take`."""
        try:
            if self.skims_requests:
                self._add_request(parse(line, RequestRow), row.agent)
                return row
        except _DAMAGE:
            pass
        return None

    def skimmed(self) -> Skimmed:
        """Returns all that was read, except `new_messages`. No other reader may share the `LoadState`."""
        return Skimmed(self.conversation.outline(), self.state.rebuilder.recorded)

    def build_calls(self) -> None:
        """Does early what `calls` would do, to use the time in which another process is reading."""
        self._calls_in(self.conversation.outline())

    def may_affect(self, later: Skimmed) -> bool:
        """Returns whether the rows so far change how later rows are read, even rows that share no id."""
        if self.conversation.awaits_reply:
            return True
        has_lone_failure = any(reply.failure and not reply.request_ref for reply in later.outline.replies)
        return bool(self._calls.sent) and (has_lone_failure or not later.recorded.requests)

    def take_rest(self, rest: Skimmed) -> None:
        """Takes the rest of the file, or all of it, from another process."""
        self.outline = self.conversation.outline().then(rest.outline) if self.offset else rest.outline
        for sent in rest.recorded.requests.values():
            self._calls.add_request(sent)
        self._learn_messages(len(self.conversation.replies))  # Of two equal messages, the first is used.
        first_reply_to = self.conversation.first_reply_to
        self.conversation = Conversation()  # This frees the links between the rows.
        self.conversation.first_reply_to = first_reply_to  # A later row may change an earlier call.
        self.state.rebuilder.add_all(rest.recorded)

    def calls(self) -> list[Call]:
        outline = self.outline or self.conversation.outline()
        self.state.bytes_in_files += outline.bytes_in_file
        return self._calls_in(outline)

    def _calls_in(self, outline: Outline) -> list[Call]:
        self._learn_messages(outline.unchanged)
        return self._calls.update(outline, self.conversation.first_reply_to)

    def new_messages(self, unchanged: int) -> list[Group]:
        """Returns the messages that requests may name: new ones, and those of replies after `unchanged`."""
        if not self._calls.sent:
            return []
        messages = self.conversation.possible_messages(min(unchanged, self._replies_learned))
        found = list(dict.fromkeys(starmap(self.texts.message, messages)))
        self._replies_learned = len(self.conversation.replies)
        return found

    def _learn_messages(self, unchanged: int) -> None:
        self.state.rebuilder.learn(self.new_messages(unchanged))
