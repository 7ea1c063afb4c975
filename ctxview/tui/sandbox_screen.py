"""The sandbox: edit a request, send it, and let time pass."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from ctxview.learn.sandbox import Sandbox
from ctxview.model.paths import expanded
from ctxview.render.text import visible
from ctxview.tui.bench_screen import EDITING, LOOKING, BenchScreen, actions_of
from ctxview.tui.bench_view import BenchView, Sight
from ctxview.tui.dialogs import Line
from ctxview.tui.key_bar import KeyBar


class SandboxScreen(BenchScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "send", "send", tooltip="Send the request. Nothing leaves this machine"),
        Binding("n", "turn", "next turn", tooltip="Add a reply and a new message"),
        Binding("w", "wait(60)", "wait 1m", tooltip="Let a minute pass"),
        Binding("W", "wait(600)", show=False, tooltip="Let ten minutes pass"),
        Binding("enter", "type", show=False),
        *EDITING,
        *LOOKING,
        Binding("S", "save", "save", tooltip="Save the request as JSON"),
    ]
    table: Sandbox

    def __init__(self, sandbox: Sandbox, origin: str = "") -> None:
        super().__init__()
        self.table, self._origin = sandbox, origin

    def compose(self) -> ComposeResult:
        self._title, self.bench = Static(id="title"), BenchView()
        yield from (self._title, self.bench, KeyBar())

    def on_mount(self) -> None:
        self.changed()
        fates = self.table.outcome.fates(self.watched)
        differing = (self.table.draft.index_of(name) for name, fate in fates.items() if fate.differs)
        self.bench.blocks.point_at(next(differing, 0))
        self.bench.blocks.focus()

    def changed(self) -> None:
        self.watched = len(self.table.scene.sent)
        self.redraw()

    def sight(self) -> Sight:
        scene, index = self.table.scene, self.watched
        about = self._origin or "Edit the request, press s to send it, and watch the cache."
        self._title.update(Text.assemble(("Sandbox", "bold"), f"  {scene.clock:%H:%M:%S}  ", visible(about)))
        is_next = index == len(scene.sent)
        draft = scene.draft if is_next else scene.sent[index].draft
        heading = f"Request {index + 1}" + (", if you send it now" if is_next else ", as it was sent")
        return Sight(draft, self.table.outcome, index, heading, len(scene.sent))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """What was sent cannot be edited."""
        is_next = self.watched == len(self.table.scene.sent)
        return super().check_action(action, parameters) and (is_next or action not in actions_of(EDITING))

    def action_send(self) -> None:
        self.attempt(lambda: self.table.change(self.table.scene.send()))

    def action_turn(self) -> None:
        self.attempt(lambda: self.table.change(self.table.scene.turn()))
        self.bench.blocks.point_at(len(self.table.draft.pieces) - 1)

    def action_wait(self, seconds: int) -> None:
        self.attempt(lambda: self.table.change(self.table.scene.wait(seconds)))

    def action_save(self) -> None:
        def save(name: str) -> None:
            path = expanded(name)
            self.table.save(path)
            self.notify(visible(f"Saved {path.absolute()}"), markup=False)

        self.ask(Line("Save the request as", "request.json"), lambda name: self.attempt(lambda: save(name)))
