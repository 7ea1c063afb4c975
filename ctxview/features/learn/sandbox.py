"""An editable request with undo and redo, and the sandbox that is built on it."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from functools import reduce
from pathlib import Path

import msgspec

from ctxview.engine.analysis import CallView
from ctxview.features.learn import edits
from ctxview.features.learn.block_specs import BlockSpec
from ctxview.features.learn.draft import Draft
from ctxview.features.learn.simulation import Simulation, Simulator
from ctxview.features.learn.state import PlayState
from ctxview.settings import Settings
from ctxview.util.errors import CtxviewError
from ctxview.util.files import save_new
from ctxview.util.json import top_level
from ctxview.util.secrets import without_keys

_NAME = "Sandbox"
_AGENT = (
    BlockSpec(tool="find_order", text="Finds an order by its number.", tokens=400),
    BlockSpec(tool="refund", text="Refunds a customer order.", tokens=400),
    BlockSpec(tool="track_parcel", text="Says where a parcel is.", tokens=400),
    BlockSpec(system="rules", text="You answer the customers of a bicycle shop.", tokens=2500, mark="5m"),
    BlockSpec(user="catalogue", text="The catalogue of this season.", tokens=5000),
    BlockSpec(user="question", text="Where is my order?", mark="5m"),
)


class UndoableState:
    def __init__(self, state: PlayState, simulator: Simulator) -> None:
        self.simulator, self.state, self._first = simulator, state, state
        self.simulation = self._play(state)
        self._undone: list[PlayState] = []
        self._done: list[PlayState] = []

    def _play(self, state: PlayState) -> Simulation:
        raise NotImplementedError

    @property
    def draft(self) -> Draft:
        return self.state.draft

    def change(self, state: PlayState, amends: bool = False) -> None:
        """Applies a change. With `amends`, a single undo reverts both this change and the previous one."""
        before = self.state
        if state != before:
            self._show(state)
            self._done += [] if amends else [before]
            self._undone.clear()

    def undo(self) -> None:
        self._step(self._done, self._undone, "undo")

    def redo(self) -> None:
        self._step(self._undone, self._done, "redo")

    def restart(self) -> None:
        self.change(self._first)

    def _step(self, source: list[PlayState], target: list[PlayState], verb: str) -> None:
        if not source:
            raise CtxviewError(f"there is nothing to {verb}")
        target.append(self.state)
        self._show(source.pop())

    def _show(self, state: PlayState) -> None:
        self.simulation, self.state = self._play(state), state


class Sandbox(UndoableState):
    """Free editing. The last simulated request is not sent yet: it shows what sending the draft would do."""

    @classmethod
    def new(cls, settings: Settings | None = None) -> Sandbox:
        empty = Draft({"model": "claude-sonnet-4-6", "max_tokens": 1024}, ())
        draft = reduce(edits.add, (spec.piece() for spec in _AGENT), empty)
        return cls(PlayState(draft), Simulator(_NAME, settings))

    @classmethod
    def on(cls, view: CallView) -> Sandbox:
        """Returns a sandbox for a recorded request.

        The previous request is already sent, with the recorded pause after it, so a miss appears here too.
        """
        analysis, call = view.analysis, view.call
        earlier = view.earlier if analysis.recording.sides else view.parent
        simulator = Simulator(_NAME, analysis.config.settings, analysis.recording)
        state = PlayState(Draft.of(call.request))
        if not state.draft.pieces:
            raise CtxviewError("The sandbox cannot open, because none of this request's text was recorded.")
        simulator.interner.adopt(call.request)
        if earlier is not None:
            before = earlier.call
            simulator.interner.adopt(before.request)
            sent, idle = state.with_draft(Draft.of(before.request)).send(), call.seconds_since(before)
            clock = max(state.clock + timedelta(seconds=idle or 0), sent.clock)
            state = replace(sent, draft=state.draft, clock=clock)
        return cls(state, simulator)

    def _play(self, state: PlayState) -> Simulation:
        return self.simulator.play([*state.sent, state.next()])

    def save(self, path: Path) -> None:
        body = without_keys(top_level(msgspec.json.encode(self.state.next().draft.body().json)))
        save_new(path, [msgspec.json.format(msgspec.json.encode(body)), b"\n"])
