"""Turns the outline of a transcript into calls. An unrecorded request has only its messages."""

from collections.abc import Iterator, Mapping

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call, FilePosition
from ctxview.domain.request import MissingPart, Request
from ctxview.ingest.claude_code.between_replies import BetweenReplies
from ctxview.ingest.claude_code.outline import Outline
from ctxview.ingest.claude_code.rebuild import LoggedRequest
from ctxview.ingest.claude_code.reply_usage import repaired
from ctxview.ingest.claude_code.row_texts import RowTexts
from ctxview.ingest.readers.base import LoadState
from ctxview.util.json import Json
from ctxview.util.time import parse_time

_NO_PARAMETERS: Json = {}


class OutlineCalls:
    """The calls of one file. When the file grows, only those from the first change on are built again."""

    def __init__(self, file: str, state: LoadState, texts: RowTexts) -> None:
        self._where, self._texts = FilePosition(file), texts
        self._interner, self._rebuilder = state.interner, state.rebuilder
        self.sent: dict[str | None, LoggedRequest] = {}  # The file's recorded requests, by id.
        self._answered: list[Call] = []
        self._unanswered: dict[str | None, Call | None] = {}  # By id. It is None until its call is built.
        self._between = BetweenReplies()
        self._session = self._folder = ""
        self._outdated_seen = len(self._rebuilder.outdated)

    def add_request(self, sent: LoggedRequest) -> None:
        self.sent[sent.id], self._unanswered[sent.id] = sent, None

    def update(self, outline: Outline, first_reply_to: Mapping[str | None, int]) -> list[Call]:
        """Returns a call for each reply, and then one for each recorded request that has no reply."""
        unchanged = min(outline.unchanged, len(self._answered))
        for name in self._rebuilder.outdated[self._outdated_seen :]:
            unchanged = min(unchanged, first_reply_to.get(name, unchanged))
            if name in self._unanswered:
                self._unanswered[name] = None
        self._outdated_seen = len(self._rebuilder.outdated)
        place = outline.session or self._where.file, outline.folder
        if place != (self._session, self._folder):
            self._session, self._folder = place
            self._unanswered, unchanged = dict.fromkeys(self._unanswered), 0
        unchanged = self._between.update(outline, unchanged)
        self._answered[unchanged:] = self._answered_calls(outline, unchanged)
        return self._answered + [call or self._pending_call(name) for name, call in self._unanswered.items()]

    def _answered_calls(self, outline: Outline, start: int) -> Iterator[Call]:
        tools, system = map(self._interner.setup, ("tools", "system"))
        histories, missing, rebuilder = self._texts.histories(outline), MissingPart.SETUP, self._rebuilder
        for reply, activity in zip(outline.replies[start:], self._between.activities[start:], strict=True):
            if reply.is_recorded:
                self._unanswered.pop(reply.request_ref, None)
                sent = self.sent[reply.request_ref]
                request, betas = rebuilder.request(sent.id), rebuilder.settings_in(sent.params).betas
                time, agent = sent.timestamp, sent.agent
            else:
                request = Request(
                    reply.model, _NO_PARAMETERS, tools, system, histories[reply.history], missing
                )
                time, agent, betas = reply.sent_at, reply.agent, ""
            yield Call(
                request,
                self._session,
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
                where=self._where,
                activity=activity,
                from_progress=reply.from_progress,
                project=self._folder,
            )

    def _pending_call(self, name: str | None) -> Call:
        sent = self.sent[name]
        call = self._unanswered[name] = Call(
            self._rebuilder.request(sent.id),
            self._session,
            parse_time(sent.timestamp),
            reply_id=sent.id,
            agent=sent.agent,
            betas=self._rebuilder.settings_in(sent.params).betas,
            client=CLAUDE_CODE,
            pending=True,
            where=self._where,
        )
        return call
