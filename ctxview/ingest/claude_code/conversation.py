"""Links the rows of a transcript into a conversation, and builds its outline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctxview.claude.claude_code.events import TOOL_EVENTS
from ctxview.domain.blocks import Tag, text_tag
from ctxview.domain.usage import NO_RESPONSE
from ctxview.ingest.claude_code.outline import NO_MESSAGE, EventRef, MessageRef, Outline, Reply
from ctxview.ingest.claude_code.reply_usage import output_tokens_in
from ctxview.ingest.claude_code.row_events import other_event, user_event
from ctxview.ingest.claude_code.rows import (
    ABSENT,
    BlockRef,
    ProgressData,
    RowMessage,
    TranscriptRow,
    attached_role,
    attached_texts,
)


class _Step(Struct, eq=False, gc=False):
    """A row with content. A reply's first row stands for the whole reply and its tool results.

    The parent links alone would miss the results of parallel tool calls, which are on side branches.
    """

    before: _Link
    role: str
    texts: list[int]
    ending: str | list[BlockRef]  # The content of its last row.
    results: _Step | None = None
    reply: int = -1  # The index of the reply that it stands for.


# The latest step at or before a row. If the row comes before its parent in the file, the parent's uuid.
_Link = _Step | str | None


def _failure(error: object) -> str:
    """Returns the type of an API error. Each version nests the error differently, or stores it as text."""
    if named := re.search(r"\b(?!api_error\b)[a-z_]+_error\b", str(error)):
        return named[0]
    status = error.get("status") if isinstance(error, dict) else None
    return f"http_{status}" if isinstance(status, int) else NO_RESPONSE


def _tag_of(content: str | list[BlockRef]) -> Tag:
    if isinstance(content, str):
        return text_tag("text", content)
    if not content:
        return ""
    last = content[-1]
    return str(last.tool_use_id or last.id or "") or text_tag(last.type, last.text)


class _KeptRows(NamedTuple):
    """The uuids of the rows that a compaction keeps. In the new history, they follow the `anchor` row."""

    head: str
    tail: str
    anchor: str
    old_parent: str | None  # The last row before the compaction.


class Conversation:
    """`add` runs for every row of a file, so it is written for speed.

    The outline is kept as the file grows. The few rows that change a history in it make it start over.
    """

    def __init__(self) -> None:
        self.session: str | None = None
        self.bytes_in_file = 0
        self._folder = ""
        self.replies: list[Reply] = []  # This includes failed attempts, which have no id or model.
        self._indexes: dict[str, int] = {}  # The index of each reply, by its key.
        self._recorded: set[str] = set()  # The ids of the `api-request` rows.
        self.first_reply_to: dict[str | None, int] = {}  # By the id of the request.
        self._events: list[EventRef] = []
        self._user_runs: list[list[int]] = [[]]  # The texts of user rows. A reply or a compaction ends a run.
        self._runs_given = 0  # How many finished runs `possible_messages` has given.
        self._rows: dict[str | None, tuple[_Link, str | None]] = {}  # Each row's link and time, by uuid.
        self._began: list[tuple[_Step, str | None, str | None]] = []  # A reply's step, parent and time.
        self._callers: dict[str, _Step] = {}
        self._just_compacted: set[str] = set()  # The agents that have had no reply since a compaction.
        self._unresolved: set[str] = set()  # Parents and tool calls that were unknown when a row named them.
        self._previous = TranscriptRow()
        self._stand_ins: dict[str, str | None] = {}  # The row to use for a parent that never appears.
        self._reused_ids: dict[tuple[str, str], str] = {}  # The latest key of a reply, by id and agent.
        self._latest_progress: dict[str, str | None] = {}  # Each subagent's latest row in a progress row.
        self._progress_sizes: dict[str, int] = {}  # The size of each such subagent's latest request.
        self._kept: _KeptRows | None = None
        self._before_kept_rows = 0  # A copy of a kept row may share the text of this many replies.
        self._start_over()

    def _start_over(self) -> None:
        self._messages: list[MessageRef] = []
        self._reached: dict[_Link, int] = {
            None: NO_MESSAGE
        }  # The last message of the history up to each link.
        self._outlined = self._unchanged = 0  # The replies in the outline, and those of them that still hold.

    def _note_change(self, step: _Step) -> None:
        """Notes that a reply in the outline has got another row."""
        if step in self._reached or step.reply < self._before_kept_rows:
            self._start_over()
        self.note_edit(step.reply)

    def note_edit(self, index: int) -> None:
        """Notes that the caller has changed one of the `replies`."""
        self._unchanged = min(self._unchanged, index)

    def note_request(self, name: str) -> None:
        """Notes an `api-request` row, which may come after its reply."""
        self._recorded.add(name)
        if name in self.first_reply_to:
            self.note_edit(self.first_reply_to[name])

    def add(self, row: TranscriptRow, text: int = 0) -> None:
        self.session = row.session_id or self.session
        rows, uuid, message = self._rows, row.uuid, row.message
        if not uuid or uuid in rows:
            return
        if self._outlined and uuid in self._unresolved:
            self._start_over()
        if self._kept and uuid == self._kept.head:
            # The kept rows were written after the compaction, but their calls were made before it.
            row.parent_uuid = self._kept.old_parent
            self._just_compacted.discard(row.agent)
        parent = rows.get(row.parent_uuid)
        link = parent[0] if parent else row.parent_uuid
        if not parent and row.parent_uuid:
            self._note_unknown_parent(row, row.parent_uuid)
        if message and row.type == "assistant" and message.model != "<synthetic>":
            link = self._add_reply(row, message, text, link)
        elif message and row.type == "user":
            link = self._add_user(row, message.content, text, link)
        else:
            link = self._add_other(row, uuid, text, link)
        rows[uuid] = link, row.timestamp
        self._previous = row
        if self._kept and self._kept.anchor in rows and self._kept.tail in rows:
            self._move_kept_rows(self._kept, row.agent)

    def _note_unknown_parent(self, row: TranscriptRow, parent: str) -> None:
        """The parent may come later in the file. If it was never written, the row follows the row before."""
        self._unresolved.add(parent)
        follows = (self._previous.session_id, self._previous.agent) == (row.session_id, row.agent)
        if follows and parent not in self._stand_ins:
            self._stand_ins[parent] = self._previous.uuid
            if parent in self._reached:
                self._start_over()

    def _begin(self, key: str, reply: Reply, step: _Step, row: TranscriptRow) -> None:
        step.reply = self._indexes[key] = len(self.replies)
        if reply.request_ref is not None:
            self.first_reply_to.setdefault(reply.request_ref, step.reply)
        self.replies.append(reply)
        self._began.append((step, row.parent_uuid, row.timestamp))

    def _add_reply(self, row: TranscriptRow, message: RowMessage, text: int, link: _Link) -> _Link:
        name = key = message.id or str(row.uuid)
        content = message.content
        if name in self._indexes:
            key = self._key_of(name, row, message, link)
        if (index := self._indexes.get(key)) is not None:
            reply, step = self.replies[index], self._began[index][0]
            step.texts.append(text)
            step.ending = content or step.ending
            if index < self._outlined:
                self._note_change(step)
        else:
            agent = row.agent
            reply = Reply(name, message.model, agent, row.request_ref, str(row.version or ""))
            if agent in self._just_compacted:
                self._just_compacted.remove(agent)
                reply.after_compaction = True
            link = step = _Step(link, "assistant", [text], content)
            self._begin(key, reply, step, row)
            self._user_runs.append([])
        reply.usage = message.usage or reply.usage
        if message.stop_reason:
            reply.estimated_output = None
        if message.context_management or message.diagnostics:
            reply.applied_edits = message.applied_edits or reply.applied_edits
            reply.miss_reason = message.miss_reason or reply.miss_reason
        if not isinstance(content, str):
            reply.unstreamed = len(content) > 1
            for part in content:
                if reply.estimated_output is not None:
                    reply.estimated_output += output_tokens_in(part)
                part.input = part.thinking = ABSENT  # They would keep the whole line in memory.
                if call_id := part.tool_use_id or part.id:
                    self._callers[str(call_id)] = step
                    if event := TOOL_EVENTS.get(str(part.name)):
                        self._events.append(EventRef(len(self.replies), reply.agent, event))
                elif part.type == "thinking":
                    reply.thought = True
        return link

    def _key_of(self, name: str, row: TranscriptRow, message: RowMessage, link: _Link) -> str:
        """Returns the key of the reply that a row belongs to. Some relays give every reply the same id."""
        key = self._reused_ids.get((name, row.agent), name) if self._reused_ids else name
        index = self._indexes[key]
        step, known, usage = self._began[index][0], self.replies[index].usage, message.usage
        if (link is step and not step.results) or not (known and usage):
            return key
        if known.prompt_tokens == usage.prompt_tokens or not (known.prompt_tokens and usage.prompt_tokens):
            return key
        key = self._reused_ids[name, row.agent] = str(row.uuid)
        return key

    def _add_user(self, row: TranscriptRow, content: str | list[BlockRef], text: int, link: _Link) -> _Link:
        self._user_runs[-1].append(text)
        self._folder = self._folder or str(row.cwd or "")
        caller, call_id = None, ""
        if content and not isinstance(content, str):
            call_id = str(content[0].tool_use_id or content[0].id or "")
            if (caller := self._callers.pop(call_id, None)) is None and call_id:
                self._unresolved.add(call_id)
        if caller is None:
            if not call_id and (found := user_event(row, content)):
                self._events.append(EventRef(len(self.replies), row.agent, *found))
            return _Step(link, "user", [text], content)
        if caller.reply < self._outlined:
            self._note_change(caller)
        if caller.results:
            caller.results.texts.append(text)
            caller.results.ending = content
        else:
            caller.results = _Step(None, "user", [text], content)
        return link

    def _add_other(self, row: TranscriptRow, uuid: str, text: int, link: _Link) -> _Link:
        if found := other_event(row):
            self._events.append(EventRef(len(self.replies), row.agent, *found))
        if row.type == "attachment" and (attached := attached_texts(row)):
            return _Step(link, attached_role(row), [text], attached[-1])
        if isinstance(row.data, ProgressData) and (inner := row.subagent_row):
            self._add_progress(
                row, inner, str(row.data.agent_id or row.parent_tool_use_id or "subagent"), text
            )
        elif row.subtype == "compact_boundary":
            self._note_compaction(row)
        elif row.subtype == "api_error":
            failed = Reply("", "", row.agent, row.request_ref, failure=_failure(row.error))
            self._begin(uuid, failed, _Step(link, "", [], ""), row)
        return link

    def _add_progress(self, row: TranscriptRow, inner: TranscriptRow, agent: str, text: int) -> None:
        """Adds a subagent's row that a progress row quotes. The subagent may have no file of its own."""
        inner.agent_id = agent
        inner.uuid, inner.parent_uuid = f"{agent}:{inner.uuid or row.uuid}", self._latest_progress.get(agent)
        inner.timestamp, inner.version = inner.timestamp or row.timestamp, row.version
        if inner.uuid not in self._rows:
            replies_before, self._latest_progress[agent] = len(self.replies), inner.uuid
            self.add(inner, text)
            if len(self.replies) > replies_before:
                self._note_progress_reply()

    def _note_progress_reply(self) -> None:
        reply = self.replies[-1]
        reply.from_progress = True
        if size := reply.usage and reply.usage.context_tokens:
            # Progress rows leave out a subagent's compaction and its summary. Only the size shows it.
            if size < self._progress_sizes.get(reply.agent, 0) / 2:
                reply.after_compaction, self._began[-1][0].before = True, None
            self._progress_sizes[reply.agent] = size

    def _note_compaction(self, row: TranscriptRow) -> None:
        self._just_compacted.add(row.agent)
        self._user_runs.append([])
        self._kept = None
        match row.compact_metadata:
            case {
                "preservedSegment": {"headUuid": str(head), "tailUuid": str(tail), "anchorUuid": str(anchor)}
            }:
                self._kept = _KeptRows(head, tail, anchor, row.logical_parent_uuid)
                self._unresolved.update(filter(None, self._kept))

    def _move_kept_rows(self, kept: _KeptRows, agent: str) -> None:
        """Copies the kept messages to the end of the new history, where Claude Code sends them."""
        rows, self._kept, self._before_kept_rows = self._rows, None, len(self.replies)
        self._start_over()
        if self._previous.uuid == kept.tail:
            self._just_compacted.add(agent)
        steps: list[_Step] = []
        link, first = rows[kept.tail][0], rows.get(kept.head, (None,))[0]
        while isinstance(link, _Step) and first not in steps[-1:]:
            steps.append(link)
            link = link.before
        if first in steps[-1:]:
            link = rows[kept.anchor][0]
            for step in reversed(steps):
                link = replace(step, before=link)
            for uuid in (kept.anchor, kept.tail):  # Each version makes a different one the next row's parent.
                rows[uuid] = link, rows[kept.anchor][1]

    def names(self) -> Iterator[int]:
        """Returns the hashes of all ids that a row in another part of the file could use or define."""
        rows = chain(self._rows, self._indexes, self._callers, self._unresolved, self._latest_progress)
        return map(hash, chain(rows, self._recorded, self.first_reply_to))

    @property
    def awaits_reply(self) -> bool:
        """Returns whether a reply that is still to come must be marked as the first after a compaction."""
        return bool(self._just_compacted)

    def possible_messages(self, start: int) -> Iterator[tuple[str, list[int], bool]]:
        """Yields every message that Claude Code may have built from the rows, on any branch.

        Each is a role, the texts of its rows, and whether those are joined. It leaves out the replies before
        `start`, and the runs of user rows that were finished at the last call.
        """
        for step, _, _ in self._began[start:]:
            if step.role:
                yield step.role, step.texts, True
            if step.results:
                yield "user", step.results.texts, True
        runs, self._runs_given = self._user_runs[self._runs_given :], len(self._user_runs) - 1
        for run in runs:
            for text in run:
                yield "user", [text], False
            if len(run) > 1:
                yield "user", run, True

    def outline(self) -> Outline:
        """Builds the outline from the parent links, so a history leaves out a branch that was rewound."""
        replies, unchanged = self.replies, self._unchanged
        for index in range(unchanged, len(replies)):
            reply, (first, parent_uuid, ended) = replies[index], self._began[index]
            # A reply's timestamp is its end. The request was sent when the row before it was written.
            parent = self._rows.get(parent_uuid)
            reply.sent_at = (parent[1] if parent else None) or ended
            request = reply.request_ref
            reply.is_recorded = request in self._recorded and self.first_reply_to[request] == index
            reply.history = NO_MESSAGE if reply.is_recorded else self._history_up_to(first.before)
        self._outlined = self._unchanged = len(replies)
        return Outline(
            self.session, self._messages, replies, self._events, self.bytes_in_file, self._folder, unchanged
        )

    def _history_up_to(self, link: _Link) -> int:
        """Adds the messages of a history to the outline, and returns the index of the last one."""
        messages, reached, pending = self._messages, self._reached, []
        while link not in reached:
            reached[link] = NO_MESSAGE  # This placeholder stops a cycle of links.
            pending.append(link)
            link = link.before if isinstance(link, _Step) else self._link_of(link)
        last = reached[link]
        for link in reversed(pending):
            if isinstance(link, _Step):
                role, results = link.role, link.results
                messages.append(MessageRef(role, link.texts, _tag_of(link.ending), role == "assistant", last))
                last = len(messages) - 1
                if results:
                    messages.append(MessageRef("user", results.texts, _tag_of(results.ending), True, last))
                    last += 1
            reached[link] = last
        return last

    def _link_of(self, uuid: str | None) -> _Link:
        return self._rows[uuid][0] if uuid in self._rows else self._stand_ins.get(uuid or "")
