"""Reads the output of `claude -p --output-format stream-json`: a transcript's rows without their links."""

from collections import Counter
from typing import Any

import msgspec

from ctxview.domain.usage import Usage, count_in
from ctxview.ingest.claude_code.outline import Reply
from ctxview.ingest.claude_code.rows import RowMessage, TranscriptRow
from ctxview.ingest.claude_code.transcript import TranscriptReader
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.readers.base import LoadState
from ctxview.util.json import Fields, parse

_UNRECORDED_PROMPT = b'{"message": {"content": [{"type": "text", "text": ""}]}}'


class _Line(msgspec.Struct):
    type: str = ""
    subtype: Any = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    timestamp: str | None = None
    written_at: str | None = None
    event: Any = None
    usage: Usage | None = None
    error_status: Any = None


class _MessageLine(msgspec.Struct):
    message: RowMessage


class StreamJsonReader(TranscriptReader):
    IS_INDIRECT = True

    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self._rows = 0
        self._last_row: dict[str | None, str] = {}  # The key is the tool call that started the agent.
        self._replies_totalled = 0  # How many replies the `result` lines so far cover.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return fields.keys() >= {"type", "session_id"} and not fields.keys().isdisjoint(("message", "tools"))

    def take(self, document: Document) -> None:
        line = parse(document.json, _Line)
        match line.type, line.subtype, line.event:
            case "assistant" | "user", _, _:
                self._add_message(line, line.type, document.json)
            case "system", "compact_boundary", _:
                self._last_row.pop(line.parent_tool_use_id, None)
                self._link(line, TranscriptRow(type=line.type, subtype=line.subtype))
            case "system", "api_retry", _:
                error = {"status": line.error_status}
                self._link(line, TranscriptRow(type=line.type, subtype="api_error", error=error))
            case "stream_event", _, {"type": "message_delta", "usage": final}:
                self._apply_final_output(line.parent_tool_use_id or "", count_in(final, "output_tokens"))
            case "result", _, _:
                self._apply_total(line.usage)

    def _add_message(self, line: _Line, role: str, json: bytes) -> None:
        text = self.texts.keep(json, "" if json is _UNRECORDED_PROMPT else role)
        self._link(line, TranscriptRow(type=role, message=parse(json, _MessageLine).message), text)

    def _link(self, line: _Line, row: TranscriptRow, text: int = 0) -> None:
        agent = line.parent_tool_use_id
        if agent not in self._last_row and row.type != "user" and row.subtype != "compact_boundary":
            self._add_message(line, "user", _UNRECORDED_PROMPT)
        self._rows += 1
        row.uuid, row.parent_uuid = f"{self.source.name}:{self._rows}", self._last_row.get(agent)
        row.session_id, row.agent_id = line.session_id, agent
        row.timestamp = line.timestamp or line.written_at
        self._last_row[agent] = row.uuid
        self.conversation.add(row, text)

    def _apply_final_output(self, agent: str, tokens: int) -> None:
        replies = self.conversation.replies
        index = next((at for at in reversed(range(len(replies))) if replies[at].agent == agent), None)
        if index is not None and (usage := replies[index].usage):
            replies[index].estimated_output = None
            _add_output(replies[index], tokens - (usage.output_tokens or 0))
            self.conversation.note_edit(index)

    def _apply_total(self, total: Usage | None) -> None:
        """Gives the last call the output tokens that the rows lack: a row counts only the output so far."""
        replies = self.conversation.replies
        since, self._replies_totalled = self._replies_totalled, len(replies)
        for start in (since, 0) if total else ():
            main = [reply for reply in replies[start:] if reply.usage and not reply.agent]
            counts: Counter[str] = Counter()
            for reply in main:
                counts.update(reply.usage.counts() if reply.usage else {})
            output = counts.pop("output_tokens", 0)
            if total and main and counts.total() == total.prompt_tokens:  # The total is for these calls.
                for reply in main:
                    reply.estimated_output = None
                _add_output(main[-1], (total.output_tokens or 0) - output)
                self.conversation.note_edit(start)
                return


def _add_output(reply: Reply, tokens: int) -> None:
    if reply.usage and tokens > 0:
        output = (reply.usage.output_tokens or 0) + tokens
        reply.usage = msgspec.structs.replace(reply.usage, output_tokens=output)
