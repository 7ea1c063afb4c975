"""Free play, on a small made-up agent or on a request from a recording."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from functools import reduce
from pathlib import Path

import msgspec

from ctxview.analysis import Analysis
from ctxview.formats.json_text import top_level
from ctxview.learn import edits
from ctxview.learn.draft import Draft
from ctxview.learn.outcome import Bench, Outcome
from ctxview.learn.props import Prop
from ctxview.learn.scene import Scene
from ctxview.learn.table import Table
from ctxview.model.errors import CtxviewError, save_new
from ctxview.recorder.lines import without_keys
from ctxview.settings import Settings

_NAME = "Sandbox"
_AGENT = (
    Prop(tool="find_order", text="Finds an order by its number.", tokens=400),
    Prop(tool="refund", text="Pays an order back.", tokens=400),
    Prop(tool="track_parcel", text="Says where a parcel is.", tokens=400),
    Prop(system="rules", text="You answer the customers of a bicycle shop.", tokens=2500, mark="5m"),
    Prop(user="catalogue", text="The catalogue of this season.", tokens=5000),
    Prop(user="question", text="Where is my order?", mark="5m"),
)


class Sandbox(Table):
    """The last request of its outcome is not sent yet: it shows what sending the draft now would do."""

    @classmethod
    def new(cls, settings: Settings | None = None) -> Sandbox:
        empty = Draft({"model": "claude-sonnet-4-6", "max_tokens": 1024}, ())
        return cls(Scene(reduce(edits.add, (prop.piece() for prop in _AGENT), empty)), Bench(_NAME, settings))

    @classmethod
    def on(cls, analysis: Analysis, index: int) -> Sandbox:
        """The request before it is sent already, as long ago as it was, so that a miss shows here too."""
        call, earlier = analysis.calls[index], analysis.threads.parents[index]
        if analysis.recording.sides:
            earlier = 0 if index else None
        bench, scene = Bench(_NAME, analysis.settings, analysis.recording), Scene(Draft.of(call.request))
        if not scene.draft.pieces:
            raise CtxviewError("The recording holds none of this request's text.")
        bench.interner.adopt(call.request)
        if earlier is not None:
            before = analysis.calls[earlier]
            bench.interner.adopt(before.request)
            sent, idle = scene.holding(Draft.of(before.request)).send(), call.seconds_since(before)
            clock = max(scene.clock + timedelta(seconds=idle or 0), sent.clock)
            scene = replace(sent, draft=scene.draft, clock=clock)
        return cls(scene, bench)

    def _play(self, scene: Scene) -> Outcome:
        return self.bench.play([*scene.sent, scene.next()])

    def save(self, path: Path) -> None:
        body = without_keys(top_level(msgspec.json.encode(self.scene.next().draft.body().json)))
        save_new(path, [msgspec.json.format(msgspec.json.encode(body)), b"\n"])
