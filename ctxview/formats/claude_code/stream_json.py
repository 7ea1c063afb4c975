"""The output of `claude -p --output-format stream-json`: a transcript's rows, with no links between them."""

from __future__ import annotations

from collections import Counter
from typing import Any

import msgspec

from ctxview.formats.claude_code.conversation import Reply
from ctxview.formats.claude_code.reader import TranscriptReader
from ctxview.formats.claude_code.rows import Message, Row
from ctxview.formats.documents import Document, Source
from ctxview.formats.json_text import Fields
from ctxview.formats.reader import Shared
from ctxview.model.usage import Usage, count_in
from ctxview.model.values import parse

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


class _Said(msgspec.Struct):
    message: Message


class StreamJsonReader(TranscriptReader):
    IS_SECOND_HAND = True

    def __init__(self, source: Source, shared: Shared) -> None:
        super().__init__(source, shared)
        self._rows = 0
        self._last_row: dict[str | None, str] = {}  # By the tool call that started the agent.
        self._settled = 0  # How many replies the results so far account for.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return fields.keys() >= {"type", "session_id"} and not fields.keys().isdisjoint(("message", "tools"))

    def take(self, document: Document) -> None:
        line = parse(document.json, _Line)
        match line.type, line.subtype, line.event:
            case "assistant" | "user", _, _:
                self._say(line, line.type, document.json)
            case "system", "compact_boundary", _:
                self._last_row.pop(line.parent_tool_use_id, None)
                self._link(line, Row(type=line.type, subtype=line.subtype))
            case "system", "api_retry", _:
                self._link(
                    line, Row(type=line.type, subtype="api_error", error={"status": line.error_status})
                )
            case "stream_event", _, {"type": "message_delta", "usage": final}:
                agent = line.parent_tool_use_id or ""
                own = (each for each in reversed(self.conversation.replies.values()) if each.agent == agent)
                if (reply := next(own, None)) and reply.usage:
                    _add_output(reply, count_in(final, "output_tokens") - (reply.usage.output_tokens or 0))
            case "result", _, _:
                self._settle(line.usage)

    def _say(self, line: _Line, role: str, json: bytes) -> None:
        text = self.texts.keep(role, json)
        self._link(line, Row(type=role, message=parse(json, _Said).message), text)

    def _link(self, line: _Line, row: Row, text: int = 0) -> None:
        agent = line.parent_tool_use_id
        if agent not in self._last_row and row.type != "user" and row.subtype != "compact_boundary":
            self._say(line, "user", _UNRECORDED_PROMPT)
        self._rows += 1
        row.uuid, row.parent_uuid = f"{self.source.name}:{self._rows}", self._last_row.get(agent)
        row.session_id, row.agent_id, row.timestamp = (
            line.session_id,
            agent,
            line.timestamp or line.written_at,
        )
        self._last_row[agent] = row.uuid
        self.conversation.add(row, text)

    def _settle(self, total: Usage | None) -> None:
        """A row has the output so far. What the result's sum has beyond those goes to the last call."""
        replies = list(self.conversation.replies.values())
        since, self._settled = replies[self._settled :], len(replies)
        for covered in (since, replies) if total else ():
            own = [reply for reply in covered if reply.usage and not reply.agent]
            counts: Counter[str] = Counter()
            for reply in own:
                counts.update(reply.usage.counts() if reply.usage else {})
            output = counts.pop("output_tokens", 0)
            if total and own and counts.total() == total.prompt_tokens:  # So it is the sum of these calls.
                _add_output(own[-1], (total.output_tokens or 0) - output)
                return


def _add_output(reply: Reply, tokens: int) -> None:
    if reply.usage and tokens > 0:
        output = (reply.usage.output_tokens or 0) + tokens
        reply.usage = msgspec.structs.replace(reply.usage, output_tokens=output)
