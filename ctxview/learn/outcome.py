"""Plays what a scene has sent through the engine, and says what became of each piece."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from ctxview.analysis import Analysis
from ctxview.cache.refusals import least_output
from ctxview.formats.dialects.requests import Requests
from ctxview.formats.endpoints import Endpoint
from ctxview.formats.exchange import Exchange
from ctxview.formats.json_text import top_level
from ctxview.inspection import Inspection
from ctxview.learn.scene import Sent
from ctxview.model.calls import Call, Recording, Where
from ctxview.model.interning import Interner
from ctxview.model.values import Steps
from ctxview.settings import Settings

Billing = Literal["read", "written", "uncached"]


class Held(NamedTuple):
    """An entry in the cache."""

    name: str  # Of the piece that it ends with.
    tokens: int
    seconds_left: float


class Fate(NamedTuple):
    """Of one piece in one request."""

    tokens: int = 0
    billings: tuple[Billing, ...] = ()  # Empty if the server leaves it out.
    mark: int | None = None  # The index of its breakpoint.
    differs: bool = False  # The request parts here from the one before.


class _Wire(NamedTuple):
    call: Call
    names: dict[Steps, str]


class Bench:
    """Keeps what was parsed and counted from one edit to the next. It counts offline, always."""

    def __init__(self, name: str, settings: Settings | None = None, source: Recording | None = None) -> None:
        self.interner = Interner()
        self._requests = Requests(self.interner)
        empty = Recording(name, [], [], 0)
        self.analysis = Analysis(replace(empty, counted=(source or empty).counted), settings, "estimate")
        self._wires: WeakKeyDictionary[Sent, _Wire] = WeakKeyDictionary()

    def play(self, sent: Sequence[Sent]) -> Outcome:
        for each in sent:
            if each not in self._wires:
                self._wires[each] = self._wire(each)
        wires = [self._wires[each] for each in sent]
        return Outcome(
            self.analysis.over([wire.call for wire in wires]), sent, [wire.names for wire in wires]
        )

    def _wire(self, sent: Sent) -> _Wire:
        body = sent.draft.body()
        fields = top_level(msgspec.json.encode(body.json))
        exchange = Exchange(fields, time=sent.time, endpoint=Endpoint(dialect="messages"))
        call = exchange.call(self._requests, Where(self.analysis.recording.name), f"session {sent.session}")
        if sent.is_ping:
            output = least_output(call.request)
            call = replace(call, request=replace(call.request, params=call.request.params | output))
        return _Wire(call, body.names)


class Outcome:
    def __init__(self, analysis: Analysis, sent: Sequence[Sent], names: list[dict[Steps, str]]) -> None:
        self.analysis, self.sent, self._names = analysis, sent, names
        self.view = cache(analysis.inspect)
        self._ends: dict[int, tuple[int, int, int]] = {}  # By key: a request, its slots, and their tokens.
        self._found = []
        for index, each in enumerate(sent):
            self._found.append(analysis.replay.alive_at(each.time.timestamp()))
            served = analysis.replay.turn(index).served
            for mark in served.stored if served else ():
                self._ends.setdefault(mark.key, (index, mark.breakpoint.covers, mark.tokens))

    def held(self, index: int) -> list[Held]:
        """What the cache holds as that request arrives, the newest first."""
        found = [(*self._ends[key], left) for key, left in self._found[index].items() if key in self._ends]
        return [
            Held(self._name_at(writer, slots - 1), tokens, left)
            for writer, slots, tokens, left in sorted(found, reverse=True)
        ]

    def _name_at(self, index: int, position: int) -> str:
        return self._names[index].get(self.analysis.prompt(index).slots[position].steps, "")

    def billing(self, index: int, position: int) -> Billing:
        """What the server puts before the first block goes with that block."""
        served, position = self.analysis.replay.turn(index).served, max(position, 0)
        if served and position < served.predicted_to.slots:
            return "read"
        is_written = served and any(position < mark.breakpoint.covers for mark in served.stored)
        return "written" if is_written else "uncached"

    def fates(self, index: int) -> dict[str, Fate]:
        """Of every piece that was sent, by name."""
        view: Inspection = self.view(index)
        link, names = self.analysis.link(index), self._names[index]
        divergence = link.comparison.divergence if link else None
        parts_at = divergence.position if divergence and not divergence.parameter else None
        marks = {mark.covers - 1: number for number, mark in enumerate(view.prompt.breakpoints)}
        fates = dict.fromkeys(names.values(), Fate())
        for position, slot in enumerate(view.prompt.slots):
            if name := names.get(slot.steps):
                fate = fates[name]
                fates[name] = Fate(
                    fate.tokens + view.sizes.slots[position],
                    tuple(dict.fromkeys([*fate.billings, self.billing(index, position)])),
                    marks.get(position, fate.mark),
                    fate.differs or position == parts_at,
                )
        return fates
