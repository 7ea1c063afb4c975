"""The state of a lesson or the sandbox. It is immutable, so undo only returns to an earlier state."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta

from ctxview.claude.api.model_table import table_date
from ctxview.claude.api.ttl import DEFAULT_TTL, MAX_PINGS, PING_EVERY
from ctxview.features.learn import edits
from ctxview.features.learn.block_specs import BlockSpec
from ctxview.features.learn.draft import Draft, Piece, editable_text, rewritten, text_in
from ctxview.util.errors import CtxviewError

PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
BUILT_IN_VALUES = ("time", "id")
MAX_SENT = 500
_REPLY_SECONDS = 10
_TURN_TOKENS = 300


@dataclass(frozen=True, eq=False)
class SentRequest:
    draft: Draft  # Its placeholders are already filled in.
    time: datetime
    session: int
    is_ping: bool = False


def _morning() -> datetime:
    """Returns 09:00 on the date of the price list, because the lessons teach those prices."""
    return datetime.combine(table_date(), time(9), UTC)


@dataclass(frozen=True)
class PlayState:
    draft: Draft
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Each request uses the next value.
    sent: tuple[SentRequest, ...] = ()
    clock: datetime = field(default_factory=_morning)
    session: int = 1
    saved: Mapping[str, Draft] = field(default_factory=dict)

    def with_draft(self, draft: Draft) -> PlayState:
        return replace(self, draft=draft)

    def next(self) -> SentRequest:
        """Returns the request that sending the draft now would produce."""
        number = sum(not each.is_ping for each in self.sent)
        values = {name: listed[number % len(listed)] for name, listed in self.values.items()}
        values |= {
            "time": f"{self.clock:%Y-%m-%d %H:%M:%S}",
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))),
        }
        pieces = (piece if self.draft.is_recorded else _filled(piece, values) for piece in self.draft.pieces)
        return SentRequest(replace(self.draft, pieces=tuple(pieces)), self.clock, self.session)

    def send(self, together: int = 1) -> PlayState:
        state = self
        for _ in range(together):
            state = state._with_sent(state.next())
        return replace(state, clock=self.clock + timedelta(seconds=_REPLY_SECONDS))

    def _with_sent(self, sent: SentRequest) -> PlayState:
        if len(self.sent) >= MAX_SENT:
            raise CtxviewError(f"a lesson or the sandbox can send at most {MAX_SENT} requests")
        return replace(self, sent=(*self.sent, sent))

    def wait(self, seconds: float) -> PlayState:
        """Advances the clock. If keep-alive is on, it resends the last request before its entries expire."""
        state = replace(self, clock=self.clock + timedelta(seconds=seconds))
        while self.draft.keep_alive and state.sent and (last := state.sent[-1]).draft.ttls:
            every = timedelta(seconds=PING_EVERY.get(last.draft.ttls[-1], PING_EVERY[DEFAULT_TTL]))
            due = max(last.time + every, self.clock)
            if due >= state.clock or all(each.is_ping for each in state.sent[-MAX_PINGS:]):
                break
            state = state._with_sent(replace(last, time=due, is_ping=True))
        return state

    def add_turn(self, tokens: int = _TURN_TOKENS) -> PlayState:
        """Adds a reply and a new message. A breakpoint at the end of the history moves to the new end."""
        draft, repeated = self._with_history_as_sent()
        static = [piece for piece in self.draft.in_use if piece.tier == "messages" and piece not in repeated]
        ends = (draft.in_use[-1], *static[-1:])  # The last piece, and the last static message.
        with_breakpoint = next((piece for piece in ends if piece.ttl), None)
        added = (
            BlockSpec(assistant="reply", text="Here is my answer.", tokens=tokens),
            BlockSpec(user="message", text="Thanks. What comes next?"),
        )
        for spec in added:
            draft = edits.add(draft, edits.uniquely_named_piece(draft, spec))
        for piece in repeated:
            name = edits.unused_name(draft, re.sub(r"_[0-9]+$", "", piece.name))
            draft = edits.add(draft, replace(piece, name=name, ttl=None))
        if with_breakpoint:
            draft = edits.move_breakpoint(draft, draft.index_of(with_breakpoint.name), len(draft.pieces) - 1)
        return self.with_draft(draft)

    def _with_history_as_sent(self) -> tuple[Draft, list[Piece]]:
        """Returns the draft with sent placeholders filled in, and the messages that the new turn repeats."""
        as_sent = {piece.name: piece for each in self.sent[-1:] for piece in each.draft.in_use}
        changing = {
            piece.name: piece
            for piece in (() if self.draft.is_recorded else self.draft.in_use)
            if piece.tier == "messages" and piece.name in as_sent and PLACEHOLDER.search(text_in(piece))
        }
        pieces = (
            replace(piece, parts=as_sent[piece.name].parts) if piece.name in changing else piece
            for piece in self.draft.pieces
        )
        return replace(self.draft, pieces=tuple(pieces)), list(changing.values())


def _filled(piece: Piece, values: Mapping[str, str]) -> Piece:
    editable = editable_text(piece)
    if editable is None or "{{" not in editable.text:
        return piece
    text = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), editable.text)
    return rewritten(piece, editable._replace(text=text))
