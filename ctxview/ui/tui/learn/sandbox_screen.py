"""The sandbox screen, where the user edits a request, sends it, and lets time pass."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from ctxview.features.learn.sandbox import Sandbox
from ctxview.output.text.layout import visible
from ctxview.ui.tui.learn.editor_screen import EDITING, VIEWING, EditorScreen, KeyBar, actions_of
from ctxview.ui.tui.learn.editor_view import EditorState, EditorView
from ctxview.ui.tui.screens.dialogs import InputDialog
from ctxview.util.files import expanded


class SandboxScreen(EditorScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "send", "send", tooltip="Send the request to the simulated cache, not to the API"),
        Binding("n", "turn", "next turn", tooltip="Add a reply and a new message"),
        Binding("w", "wait(60)", "wait 1m", tooltip="Move the clock forward by 1 minute"),
        Binding("W", "wait(600)", "wait 10m", tooltip="Move the clock forward by 10 minutes"),
        Binding("enter", "type", show=False),
        *EDITING,
        *VIEWING,
        Binding("S", "save", "save", tooltip="Save the request as JSON"),
    ]
    editor: Sandbox

    def __init__(self, sandbox: Sandbox, origin: str = "") -> None:
        super().__init__()
        self.editor, self._origin = sandbox, origin

    def compose(self) -> ComposeResult:
        self._title, self.view = Static(id="title"), EditorView()
        yield from (self._title, self.view, KeyBar())

    def on_mount(self) -> None:
        self.changed()
        results = self.editor.simulation.piece_results(self.watched)
        differing = (self.editor.draft.index_of(name) for name, result in results.items() if result.differs)
        self.view.blocks.point_at(next(differing, 0))
        self.view.blocks.focus()

    def changed(self) -> None:
        self.watched = len(self.editor.state.sent)
        self.redraw()

    def shown_state(self) -> EditorState:
        state, index = self.editor.state, self.watched
        about = "Edit the request, press s to send it, and watch the cache."
        if state.sent:
            about = f"Request {len(state.sent)} was sent. Press [ and ] to see each request."
        about = self._origin or about
        self._title.update(Text.assemble(("Sandbox", "bold"), f"  {state.clock:%H:%M:%S}  ", visible(about)))
        is_next = index == len(state.sent)
        draft = state.draft if is_next else state.sent[index].draft
        heading = f"Request {index + 1}, as it was sent"
        if is_next:
            heading = f"Preview of request {index + 1}, if you send it now"
        return EditorState(draft, self.editor.simulation, index, heading, len(state.sent))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disables editing while a request that was already sent is shown."""
        is_next = self.watched == len(self.editor.state.sent)
        return super().check_action(action, parameters) and (is_next or action not in actions_of(EDITING))

    def action_send(self) -> None:
        self.attempt(lambda: self.editor.change(self.editor.state.send()))

    def action_turn(self) -> None:
        self.attempt(lambda: self.editor.change(self.editor.state.add_turn()))
        self.view.blocks.point_at(len(self.editor.draft.pieces) - 1)

    def action_wait(self, seconds: int) -> None:
        self.attempt(lambda: self.editor.change(self.editor.state.wait(seconds)))

    def action_save(self) -> None:
        def save(name: str) -> None:
            path = expanded(name)
            self.editor.save(path)
            self.notify(visible(f"Saved {path.absolute()}"), markup=False)

        dialog = InputDialog("Save the request as", "request.json")
        self.ask(dialog, lambda name: self.attempt(lambda: save(name)))
