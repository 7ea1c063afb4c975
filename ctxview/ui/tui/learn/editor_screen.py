"""The base of the lesson and sandbox screens: the keys that edit a request, and their footer."""

from collections.abc import Callable
from operator import attrgetter

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.screen import Screen
from textual.widgets import Static

from ctxview.features.learn import edits
from ctxview.features.learn.block_specs import INSERTABLE_BLOCKS
from ctxview.features.learn.draft import Draft, Piece, editable_text, text_in
from ctxview.features.learn.sandbox import UndoableState
from ctxview.output.text.layout import ToWidth, visible
from ctxview.output.text.learn_editor import model_choice
from ctxview.output.text.links import pressable
from ctxview.ui.tui.learn.editor_view import EditorState, EditorView, SentRequests
from ctxview.ui.tui.learn.typing_box import TypingBox
from ctxview.ui.tui.messages import OpenRecording
from ctxview.ui.tui.screens.base import BaseScreen, Selected, available_bindings
from ctxview.ui.tui.screens.dialogs import MenuDialog
from ctxview.ui.tui.screens.help import HelpScreen
from ctxview.ui.tui.tabs.base import TABS
from ctxview.util.errors import CtxviewError

_MAX_TYPED = 300_000  # Characters. The typing box lays out the whole text at once.
_MORE_KEYS = (("↑ ↓", "Select a block"),)

EDITING: list[BindingType] = [
    Binding("i", "type", "edit", tooltip="Edit the block's text (or double-click); Enter finishes"),
    Binding("b", "breakpoint", "breakpoint", tooltip="Add or remove a breakpoint on the block"),
    Binding(
        "left_curly_bracket",
        "move_breakpoint(-1)",
        "breakpoint up",
        show=False,
        tooltip="Move this breakpoint up",
    ),
    Binding(
        "right_curly_bracket",
        "move_breakpoint(1)",
        "breakpoint down",
        show=False,
        tooltip="Move this breakpoint down",
    ),
    Binding("less_than_sign", "move(-1)", "move up", tooltip="Move the block up"),
    Binding("greater_than_sign", "move(1)", "move down", tooltip="Move the block down"),
    Binding("x", "leave_out", "remove/restore", tooltip="Remove the block from the request, or restore it"),
    Binding("T", "ttl", "TTL", tooltip="Switch every breakpoint's TTL: 5 minutes or 1 hour"),
    Binding(
        "B", "one_ttl", "one TTL", show=False, tooltip="Switch this breakpoint's TTL: 5 minutes or 1 hour"
    ),
    Binding("a", "add", "add", show=False, tooltip="Add a tool, a system prompt block or a message"),
    Binding("d", "defer", "defer", show=False, tooltip="Turn defer_loading on or off for the tool"),
    Binding("o", "sort", "sort tools", show=False, tooltip="Sort the tools by name"),
    Binding("O", "shuffle", "shuffle tools", show=False, tooltip="Shuffle the tools"),
    Binding("m", "model", "model", show=False, tooltip="Choose the model"),
    Binding("c", "tool_choice", "tool_choice", show=False, tooltip="Change tool_choice"),
    Binding("A", "automatic", "automatic caching", show=False, tooltip="Turn automatic caching on or off"),
    Binding(
        "k",
        "keep_alive",
        "keep-alive",
        show=False,
        tooltip="Turn keep-alive requests during pauses on or off",
    ),
    Binding("u", "undo", "undo", tooltip="Undo the last change"),
    Binding("U", "redo", "redo", show=False, tooltip="Redo the change that you undid"),
    Binding("r", "restart", "restart", show=False, tooltip="Undo all changes and start again"),
    Binding("full_stop", "menu", "more", tooltip="Open a menu of all the edits"),
]
VIEWING: list[BindingType] = [
    Binding(
        "left_square_bracket",
        "watch(-1)",
        "previous request",
        show=False,
        tooltip="Show the previous request",
    ),
    Binding("right_square_bracket", "watch(1)", "next request", show=False, tooltip="Show the next request"),
    *(
        Binding(str(n), f"inspect('{tab}')", tab, show=tab == "diff", tooltip=f"Open the {tab.title()} tab")
        for n, tab in enumerate(TABS[: TABS.index("learn")], 1)
    ),
]


class KeyBar(Static):
    def __init__(self, is_shown: Callable[[Binding], bool] = attrgetter("show")) -> None:
        super().__init__()
        self._is_shown = is_shown

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update(ToWidth(self._lines)))
        self.update(ToWidth(self._lines))

    def _lines(self, width: int) -> Text:
        bindings = (each.binding for each in self.screen.active_bindings.values())
        active = [each for each in bindings if self._is_shown(each) or each.action == "command_palette"]
        lines = [Text()]
        for binding in active:
            key = pressable(self.app.get_key_display(binding), f" {binding.description}")
            if lines[-1] and lines[-1].cell_len + 2 + key.cell_len > width:
                lines.append(Text())
            lines[-1] += Text("  " if lines[-1] else "") + key
        return Text("\n").join(lines)


def actions_of(bindings: list[BindingType]) -> set[str]:
    return {each.action.partition("(")[0] for each in bindings if isinstance(each, Binding)}


class EditorScreen(BaseScreen):
    VERTICAL_BREAKPOINTS = [(0, "short"), (36, "tall")]  # noqa: RUF012
    editor: UndoableState
    view: EditorView
    watched = 0  # The index of the request that is shown.

    def shown_state(self) -> EditorState:
        raise NotImplementedError

    def redraw(self) -> None:
        self.watched = min(self.watched, len(self.editor.simulation.sent) - 1)
        self.view.show(self.shown_state())
        self.refresh_bindings()

    def attempt(self, change: Callable[[], object]) -> None:
        self.app.clear_notifications()  # A message about an earlier edit would cover the result of this one.
        try:
            change()
        except CtxviewError as error:
            words = visible(str(error))
            self.notify(f"{words[:1].upper()}{words[1:]}.", severity="warning", timeout=3, markup=False)
        self.changed()

    def changed(self) -> None:
        self.redraw()

    def _edit(self, edit: Callable[..., Draft], *arguments: object, amends: bool = False) -> None:
        """Applies an edit, and keeps the cursor on the same block."""
        editor, name = self.editor, self._piece.name
        self.attempt(lambda: editor.change(editor.state.with_draft(edit(editor.draft, *arguments)), amends))
        self.view.blocks.point_at(editor.draft.index_of(name))

    @property
    def _cursor(self) -> int:
        return self.view.blocks.cursor

    @property
    def _piece(self) -> Piece:
        return self.editor.draft.pieces[self._cursor]

    def action_type(self) -> None:
        editable = editable_text(self._piece)
        if editable is None or len(editable.text) > _MAX_TYPED:
            self.notify("This text is too long to edit here." if editable else "This block has no text.")
            return
        self._typed_into, self._editable, self._before_typing = self._cursor, editable, self.editor.state
        self.add_class("typing")
        self.view.typing.open(self._piece.name, editable.text)

    async def on_blocks_opened(self) -> None:
        await self.run_action("type")

    def on_typing_box_typed(self, event: TypingBox.Typed) -> None:
        edited = self._editable._replace(text=event.text)
        self._edit(edits.write, self._typed_into, edited, amends=self.editor.state is not self._before_typing)

    def on_typing_box_finished(self) -> None:
        if self.has_class("typing"):
            self.remove_class("typing")
            self.view.typing.display = False
            self.view.blocks.focus()
            self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.has_class("typing") and super().check_action(action, parameters)

    def action_breakpoint(self) -> None:
        self._edit(edits.set_breakpoint, self._cursor, self._piece.ttl is None)

    def action_move_breakpoint(self, by: int) -> None:
        pieces = self.editor.draft.pieces
        positions = range(self._cursor + by, len(pieces) if by > 0 else -1, by)
        if (to := next((n for n in positions if not pieces[n].left_out), None)) is not None:
            self._edit(edits.move_breakpoint, self._cursor, to)
            if self.editor.draft.pieces is not pieces:
                self.view.blocks.point_at(to)

    def action_move(self, by: int) -> None:
        self._edit(edits.move, self._cursor, by)

    def action_leave_out(self) -> None:
        self._edit(edits.leave_out, self._cursor, not self._piece.left_out)

    def action_ttl(self) -> None:
        self._edit(edits.set_all_ttls, "1h" if "5m" in self.editor.draft.ttls else "5m")

    def action_one_ttl(self) -> None:
        self._edit(edits.set_ttl, self._cursor, "1h" if self._piece.ttl == "5m" else "5m")

    def action_defer(self) -> None:
        self._edit(edits.defer, self._cursor, not self._piece.is_deferred)

    def action_sort(self) -> None:
        self._edit(edits.sort_tools)

    def action_shuffle(self) -> None:
        self._edit(edits.shuffle_tools)

    def action_tool_choice(self) -> None:
        after = dict(zip(edits.TOOL_CHOICES, edits.TOOL_CHOICES[1:], strict=False))
        self._edit(edits.choose_tools, after.get(self.editor.draft.tool_choice, edits.TOOL_CHOICES[0]))

    def action_automatic(self) -> None:
        self._edit(edits.automatic, not self.editor.draft.automatic)

    def action_keep_alive(self) -> None:
        self._edit(edits.keep_alive, not self.editor.draft.keep_alive)

    def action_model(self) -> None:
        models, current = self.editor.simulator.analysis.config.models, self.editor.draft.model
        ids = {model_choice(id, models[id]): id for id in models.priced()}
        title = "Choose the model (input price, and shortest cached prefix)"
        dialog = MenuDialog(title, list(ids), model_choice(current, models[current]))
        self.ask(dialog, lambda choice: self._edit(edits.use_model, ids[choice]))

    def action_add(self) -> None:
        def add(choice: str) -> None:
            piece = edits.uniquely_named_piece(self.editor.draft, INSERTABLE_BLOCKS[choice])
            self._edit(edits.add, piece)
            names = [each.name for each in self.editor.draft.pieces]
            self.view.blocks.point_at(names.index(piece.name) if piece.name in names else self._cursor)

        self.ask(MenuDialog("Add to the request", list(INSERTABLE_BLOCKS)), add)

    def action_menu(self) -> None:
        active = (each.binding for each in available_bindings(self) if each.node is self)
        actions = {
            f"{self.app.get_key_display(each):>5}  {each.tooltip}": each.action
            for each in active
            if each.action != "menu"
        }
        dialog = MenuDialog("Choose an action", list(actions))
        self.ask(dialog, lambda choice: self.call_later(self.run_action, actions[choice]))

    def ask(self, dialog: Screen[str], on_answer: Callable[[str], object]) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                on_answer(answer)

        self.app.push_screen(dialog, answered)

    async def on_click(self, event: Click) -> None:
        """Runs a key's action when the user clicks the name of that key anywhere on the screen."""
        keys = {self.app.get_key_display(each.binding): each for each in self.active_bindings.values()}
        if key := keys.get(event.style.meta.get("key", "")):
            await self.app.run_action(key.binding.action, key.node)

    def action_undo(self) -> None:
        self.attempt(self.editor.undo)

    def action_redo(self) -> None:
        self.attempt(self.editor.redo)

    def action_restart(self) -> None:
        self.attempt(self.editor.restart)

    def action_watch(self, by: int) -> None:
        self.watched = max(self.watched + by, 0)
        self.redraw()

    def on_sent_requests_watched(self, event: SentRequests.Watched) -> None:
        self.action_watch(event.index - self.watched)

    def action_inspect(self, tab: str) -> None:
        analysis = self.editor.simulation.analysis
        self.post_message(OpenRecording(analysis.with_calls(analysis.calls), self.watched, tab))

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self.BINDINGS, _MORE_KEYS))

    def selected(self) -> Selected:
        return Selected(text_in(self._piece))
