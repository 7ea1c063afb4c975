"""Replays the requests of a lesson or the sandbox, and reports how each piece was billed."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.validation import warm_up_max_tokens
from ctxview.domain.calls import Call, FilePosition, Recording
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.inspection import Inspection, inspect_request
from ctxview.features.learn.state import SentRequest
from ctxview.ingest.dialects.parser import RequestParser
from ctxview.ingest.http.endpoints import Endpoint
from ctxview.ingest.http.exchange import Exchange
from ctxview.ingest.interning import Interner
from ctxview.settings import Settings
from ctxview.util.json import Steps, top_level

Billing = Literal["read", "written", "uncached"]


class LiveEntry(NamedTuple):
    name: str  # The name of the last piece in this cache entry.
    tokens: int
    seconds_left: float
    other_model: str | None  # The model that wrote the entry, if the request uses a different one.
    is_ready: bool  # False while a parallel request is still writing the entry.


class PieceResult(NamedTuple):
    """The result for one piece in one request."""

    tokens: int = 0
    billings: tuple[Billing, ...] = ()  # Empty if the server leaves the piece out of the prompt.
    breakpoint_index: int | None = None
    differs: bool = False  # Whether the request diverges from the previous one in this piece.


class _Parsed(NamedTuple):
    call: Call
    names: dict[Steps, str]


class Simulator:
    """Runs simulations, reusing parsed requests and token counts between edits. It only counts offline."""

    def __init__(self, name: str, settings: Settings | None = None, source: Recording | None = None) -> None:
        self.interner = Interner()
        self._requests = RequestParser(self.interner)
        empty = Recording(name, [], [], 0)
        self.analysis = Analysis.of(replace(empty, counted=(source or empty).counted), settings, "estimate")
        self._parsed: WeakKeyDictionary[SentRequest, _Parsed] = WeakKeyDictionary()

    def play(self, sent: Sequence[SentRequest]) -> Simulation:
        for each in sent:
            if each not in self._parsed:
                self._parsed[each] = self._parse(each)
        analysis = self.analysis.with_calls([self._parsed[each].call for each in sent])
        return Simulation(analysis, sent, [self._parsed[each].names for each in sent])

    def _parse(self, sent: SentRequest) -> _Parsed:
        body = sent.draft.body()
        fields = top_level(msgspec.json.encode(body.json))
        exchange = Exchange(fields, time=sent.time, endpoint=Endpoint(dialect="messages"))
        position = FilePosition(self.analysis.recording.name)
        call = exchange.call(self._requests, position, f"session {sent.session}")
        if sent.is_ping:
            output = warm_up_max_tokens(call.request)
            call = replace(call, request=replace(call.request, params=call.request.params | output))
        return _Parsed(call, body.names)


class Simulation:
    def __init__(
        self, analysis: Analysis, sent: Sequence[SentRequest], names: list[dict[Steps, str]]
    ) -> None:
        self.analysis, self.sent, self._names = analysis, sent, names
        self.inspection = cache(lambda index: inspect_request(analysis[index]))
        # For each cache key: the request that first wrote the entry, and the entry's slots and tokens.
        self._entries: dict[int, tuple[int, int, int]] = {}
        self._alive = []
        self._being_written: list[set[int]] = []  # For each request, the keys that parallel requests write.
        written_at: dict[datetime, set[int]] = {}
        for index, each in enumerate(sent):
            self._alive.append(analysis.replay.alive_at(each.time.timestamp()))
            written_now = written_at.setdefault(each.time, set())
            self._being_written.append(set(written_now))
            simulated = analysis[index].result.simulated
            for entry in simulated.stored if simulated else ():
                self._entries.setdefault(entry.key, (index, entry.breakpoint.covers, entry.tokens))
                if entry.written:
                    written_now.add(entry.key)

    def live_entries(self, index: int) -> list[LiveEntry]:
        """Returns the entries that are in the cache when the request arrives.

        The entries of the request's own model come first, and the newest of them is the first.
        """
        alive = self._alive[index]
        live = [(*self._entries[key], left, key) for key, left in alive.items() if key in self._entries]
        entries = [
            LiveEntry(
                self._name_at(writer, slots - 1),
                tokens,
                left,
                other_model=None if self._model(writer) == self._model(index) else self._model(writer),
                is_ready=key not in self._being_written[index],
            )
            for writer, slots, tokens, left, key in sorted(live, reverse=True)
        ]
        return sorted(entries, key=lambda entry: entry.other_model is not None)

    def _model(self, index: int) -> str:
        return table_id(self.sent[index].draft.model)

    def names_by_path(self, index: int) -> dict[str, str]:
        """Returns the name of each block's piece, by the path that the engine's messages use for it."""
        names, slots = self._names[index], self.analysis[index].prompt.slots
        return {str(slot.location()): names[slot.steps] for slot in slots if slot.steps in names}

    def pause_before(self, index: int) -> float | None:
        """Returns the seconds since the previous request, if either of the two is a keep-alive request.

        The engine may compare such a request with an older one, and its idle time then looks like an expiry.
        """
        if not index:
            return None
        earlier, later = self.sent[index - 1 : index + 1]
        return (later.time - earlier.time).total_seconds() if earlier.is_ping or later.is_ping else None

    def _name_at(self, index: int, position: int) -> str:
        return self._names[index].get(self.analysis[index].prompt.slots[position].steps, "")

    def billing(self, index: int, position: int) -> Billing:
        """Returns how a slot is billed. What the server adds before the first slot counts as that slot."""
        simulated, position = self.analysis[index].result.simulated, max(position, 0)
        if simulated and position < simulated.predicted_to.slots:
            return "read"
        is_written = simulated and any(position < each.breakpoint.covers for each in simulated.stored)
        return "written" if is_written else "uncached"

    def piece_results(self, index: int) -> dict[str, PieceResult]:
        """Returns the result of every piece that was sent, by the piece's name."""
        inspection: Inspection = self.inspection(index)
        comparison, names = self.analysis[index].comparison, self._names[index]
        divergence = comparison.divergence if comparison else None
        diverges_at = divergence.position if divergence and not divergence.parameter else None
        breakpoints = {each.covers - 1: number for number, each in enumerate(inspection.prompt.breakpoints)}
        piece_results = dict.fromkeys(names.values(), PieceResult())
        for position, slot in enumerate(inspection.prompt.slots):
            if name := names.get(slot.steps):
                so_far = piece_results[name]
                piece_results[name] = PieceResult(
                    so_far.tokens + inspection.sizes.slots[position],
                    tuple(dict.fromkeys([*so_far.billings, self.billing(index, position)])),
                    breakpoints.get(position, so_far.breakpoint_index),
                    so_far.differs or position == diverges_at,
                )
        return piece_results
