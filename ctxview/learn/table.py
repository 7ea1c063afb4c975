"""A scene that is being edited, with undo, and what the engine makes of it."""

from __future__ import annotations

from ctxview.learn.draft import Draft
from ctxview.learn.outcome import Bench, Outcome
from ctxview.learn.scene import Scene
from ctxview.model.errors import CtxviewError


class Table:
    def __init__(self, scene: Scene, bench: Bench) -> None:
        self.bench, self.scene, self._first = bench, scene, scene
        self.outcome = self._play(scene)
        self._undone: list[Scene] = []
        self._done: list[Scene] = []

    def _play(self, scene: Scene) -> Outcome:
        raise NotImplementedError

    @property
    def draft(self) -> Draft:
        return self.scene.draft

    def change(self, scene: Scene, amends: bool = False) -> None:
        """With `amends`, one undo takes back both this change and the one before."""
        before = self.scene
        if scene != before:
            self._show(scene)
            self._done += [] if amends else [before]
            self._undone.clear()

    def undo(self) -> None:
        self._step(self._done, self._undone, "undo")

    def redo(self) -> None:
        self._step(self._undone, self._done, "redo")

    def restart(self) -> None:
        self.change(self._first)

    def _step(self, source: list[Scene], sink: list[Scene], verb: str) -> None:
        if not source:
            raise CtxviewError(f"there is nothing to {verb}")
        sink.append(self.scene)
        self._show(source.pop())

    def _show(self, scene: Scene) -> None:
        self.outcome, self.scene = self._play(scene), scene
