"""A draft, a clock, and what has been sent. It never changes, so undo is only an earlier one."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta

from ctxview.learn import edits
from ctxview.learn.draft import Draft, Piece
from ctxview.learn.props import Prop
from ctxview.learn.texts import rewritten, text_in, writing_in
from ctxview.model.errors import CtxviewError
from ctxview.model.models import table_date
from ctxview.planner.keep_alive import MOST_PINGS, PING_EVERY

PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
BUILT_IN_VALUES = ("time", "id")
MOST_SENT = 500
_REPLY_SECONDS = 10
_TURN_TOKENS = 300


@dataclass(frozen=True, eq=False)
class Sent:
    draft: Draft  # With its placeholders filled.
    time: datetime
    session: int
    is_ping: bool = False


def _morning() -> datetime:
    """On the day of the price list, whose prices a lesson teaches."""
    return datetime.combine(table_date(), time(9), UTC)


@dataclass(frozen=True)
class Scene:
    draft: Draft
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Each request takes the next of each.
    sent: tuple[Sent, ...] = ()
    clock: datetime = field(default_factory=_morning)
    session: int = 1
    saved: Mapping[str, Draft] = field(default_factory=dict)

    def holding(self, draft: Draft) -> Scene:
        return replace(self, draft=draft)

    def next(self) -> Sent:
        """The draft, if it were sent now."""
        number = sum(not each.is_ping for each in self.sent)
        values = {name: listed[number % len(listed)] for name, listed in self.values.items()}
        values |= {
            "time": f"{self.clock:%Y-%m-%d %H:%M:%S}",
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))),
        }
        pieces = (piece if self.draft.is_recorded else _filled(piece, values) for piece in self.draft.pieces)
        return Sent(replace(self.draft, pieces=tuple(pieces)), self.clock, self.session)

    def send(self, together: int = 1) -> Scene:
        scene = self
        for _ in range(together):
            scene = scene._after(scene.next())
        return replace(scene, clock=self.clock + timedelta(seconds=_REPLY_SECONDS))

    def _after(self, sent: Sent) -> Scene:
        if len(self.sent) >= MOST_SENT:
            raise CtxviewError(f"a scene holds at most {MOST_SENT} requests")
        return replace(self, sent=(*self.sent, sent))

    def wait(self, seconds: float) -> Scene:
        """With keep-alives on, the last request is sent again before its entries expire."""
        scene = replace(self, clock=self.clock + timedelta(seconds=seconds))
        while self.draft.keep_alive and scene.sent and (last := scene.sent[-1]).draft.ttls:
            every = timedelta(seconds=PING_EVERY.get(last.draft.ttls[-1], PING_EVERY["5m"]))
            due = max(last.time + every, self.clock)
            if due >= scene.clock or all(each.is_ping for each in scene.sent[-MOST_PINGS:]):
                break
            scene = scene._after(replace(last, time=due, is_ping=True))
        return scene

    def turn(self, tokens: int = _TURN_TOKENS) -> Scene:
        """Claude's reply and a new message join the history. A breakpoint at its end moves along."""
        draft, repeated = self._with_history_as_sent()
        steady = [piece for piece in self.draft.in_use if piece.tier == "messages" and piece not in repeated]
        ends = (draft.in_use[-1], *steady[-1:])  # The very last block, and the last that does not change.
        marked = next((piece for piece in ends if piece.ttl), None)
        added = (
            Prop(assistant="reply", text="Here is my answer.", tokens=tokens),
            Prop(user="message", text="Thanks. What comes next?"),
        )
        for prop in added:
            draft = edits.add(draft, edits.fresh(draft, prop))
        for piece in repeated:
            name = edits.unused_name(draft, re.sub(r"_[0-9]+$", "", piece.name))
            draft = edits.add(draft, replace(piece, name=name, ttl=None))
        if marked:
            draft = edits.move_mark(draft, draft.index_of(marked.name), len(draft.pieces) - 1)
        return self.holding(draft)

    def _with_history_as_sent(self) -> tuple[Draft, list[Piece]]:
        """A message with a placeholder stays as it was sent, and the new turn gets another like it."""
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
    writing = writing_in(piece)
    if writing is None or "{{" not in writing.text:
        return piece
    text = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), writing.text)
    return rewritten(piece, writing._replace(text=text))
