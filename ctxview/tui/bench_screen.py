"""What a lesson and the sandbox have in common: the keys that edit a draft."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from textual.binding import Binding, BindingType
from textual.events import Click
from textual.screen import Screen

from ctxview.learn import edits
from ctxview.learn.draft import Draft, Piece
from ctxview.learn.props import SUPPLIES
from ctxview.learn.table import Table
from ctxview.learn.texts import text_in, writing_in
from ctxview.model.errors import CtxviewError
from ctxview.render.text import visible
from ctxview.tui.bench_view import BenchView, Requests, Sight
from ctxview.tui.dialogs import Menu
from ctxview.tui.going import ToInspector
from ctxview.tui.help_screen import HelpScreen
from ctxview.tui.page import Page, Selected, offered
from ctxview.tui.request_tab import TABS
from ctxview.tui.typing_box import TypingBox

_MOST_TYPED = 300_000  # Characters. The box lays all of them out at once.
_MORE_KEYS = (("↑ ↓", "Choose a block"),)

EDITING: list[BindingType] = [
    Binding("i", "type", "type", tooltip="Type into the block; Enter ends. A double click does it too"),
    Binding("b", "mark", "breakpoint", tooltip="Set a breakpoint on the block, or take it off"),
    Binding("left_curly_bracket", "move_mark(-1)", show=False, tooltip="Move its breakpoint up"),
    Binding("right_curly_bracket", "move_mark(1)", show=False, tooltip="Move its breakpoint down"),
    Binding("less_than_sign", "move(-1)", "up", tooltip="Move the block up"),
    Binding("greater_than_sign", "move(1)", "down", tooltip="Move the block down"),
    Binding("x", "leave_out", "in/out", tooltip="Leave the block out, or put it back"),
    Binding("T", "ttl", "TTL", tooltip="Every breakpoint: 5 minutes or 1 hour"),
    Binding("B", "own_ttl", show=False, tooltip="This breakpoint alone: 5 minutes or 1 hour"),
    Binding("a", "add", show=False, tooltip="Add a tool, a text or a message"),
    Binding("d", "defer", show=False, tooltip="Defer the tool, or load it"),
    Binding("o", "sort", show=False, tooltip="Sort the tools by name"),
    Binding("O", "shuffle", show=False, tooltip="Shuffle the tools"),
    Binding("m", "model", show=False, tooltip="Choose the model"),
    Binding("c", "tool_choice", show=False, tooltip="Change tool_choice"),
    Binding("A", "automatic", show=False, tooltip="Automatic caching, on or off"),
    Binding("k", "keep_alive", show=False, tooltip="Keep-alives in every pause, on or off"),
    Binding("u", "undo", "undo", tooltip="Undo"),
    Binding("U", "redo", show=False, tooltip="Redo"),
    Binding("r", "restart", show=False, tooltip="Start again"),
    Binding("full_stop", "menu", "more", tooltip="A menu of all the edits"),
]
LOOKING: list[BindingType] = [
    Binding("left_square_bracket", "watch(-1)", show=False, tooltip="Watch the request before"),
    Binding("right_square_bracket", "watch(1)", show=False, tooltip="Watch the request after"),
    *(
        Binding(
            str(n),
            f"inspect('{tab}')",
            tab,
            show=tab == "diff",
            tooltip=f"Open these requests in {tab.title()}",
        )
        for n, tab in enumerate(TABS[:-1], 1)
    ),
]


def actions_of(bindings: list[BindingType]) -> set[str]:
    return {each.action.partition("(")[0] for each in bindings if isinstance(each, Binding)}


class BenchScreen(Page):
    VERTICAL_BREAKPOINTS = [(0, "short"), (36, "tall")]  # noqa: RUF012
    table: Table
    bench: BenchView
    watched = 0

    def sight(self) -> Sight:
        raise NotImplementedError

    def redraw(self) -> None:
        self.watched = min(self.watched, len(self.table.outcome.sent) - 1)
        self.bench.show(self.sight())
        self.refresh_bindings()

    def attempt(self, change: Callable[[], object]) -> None:
        try:
            change()
        except CtxviewError as error:
            words = visible(str(error))
            self.app.clear_notifications()
            self.notify(f"{words[:1].upper()}{words[1:]}.", severity="warning", timeout=3, markup=False)
        self.changed()

    def changed(self) -> None:
        self.redraw()

    def _edit(self, edit: Callable[..., Draft], *arguments: object, amends: bool = False) -> None:
        """The cursor stays with its block."""
        table, name = self.table, self._piece.name
        self.attempt(lambda: table.change(table.scene.holding(edit(table.draft, *arguments)), amends))
        self.bench.blocks.point_at(table.draft.index_of(name))

    @property
    def _at(self) -> int:
        return self.bench.blocks.cursor

    @property
    def _piece(self) -> Piece:
        return self.table.draft.pieces[self._at]

    def action_type(self) -> None:
        writing = writing_in(self._piece)
        if writing is None or len(writing.text) > _MOST_TYPED:
            self.notify(
                "This block has no text." if writing is None else "This text is too long to edit here."
            )
            return
        self._typed_into, self._writing, self._untyped = self._at, writing, self.table.scene
        self.add_class("typing")
        self.bench.typing.open(self._piece.name, writing.text)

    async def on_blocks_opened(self) -> None:
        await self.run_action("type")

    def on_typing_box_typed(self, event: TypingBox.Typed) -> None:
        writing = self._writing._replace(text=event.text)
        self._edit(edits.write, self._typed_into, writing, amends=self.table.scene is not self._untyped)

    def on_typing_box_finished(self) -> None:
        if self.has_class("typing"):
            self.remove_class("typing")
            self.bench.typing.display = False
            self.bench.blocks.focus()
            self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.has_class("typing") and super().check_action(action, parameters)

    def action_mark(self) -> None:
        self._edit(edits.mark, self._at, self._piece.ttl is None)

    def action_move_mark(self, by: int) -> None:
        pieces = self.table.draft.pieces
        places = range(self._at + by, len(pieces) if by > 0 else -1, by)
        if (to := next((n for n in places if not pieces[n].left_out), None)) is not None:
            self._edit(edits.move_mark, self._at, to)
            if self.table.draft.pieces is not pieces:
                self.bench.blocks.point_at(to)

    def action_move(self, by: int) -> None:
        self._edit(edits.move, self._at, by)

    def action_leave_out(self) -> None:
        self._edit(edits.leave_out, self._at, not self._piece.left_out)

    def action_ttl(self) -> None:
        self._edit(edits.retime_all, "1h" if "5m" in self.table.draft.ttls else "5m")

    def action_own_ttl(self) -> None:
        self._edit(edits.retime, self._at, "1h" if self._piece.ttl == "5m" else "5m")

    def action_defer(self) -> None:
        self._edit(edits.defer, self._at, not self._piece.is_deferred)

    def action_sort(self) -> None:
        self._edit(edits.sort_tools)

    def action_shuffle(self) -> None:
        self._edit(edits.shuffle_tools)

    def action_tool_choice(self) -> None:
        after = dict(zip(edits.TOOL_CHOICES, edits.TOOL_CHOICES[1:], strict=False))
        self._edit(edits.choose_tools, after.get(self.table.draft.tool_choice, edits.TOOL_CHOICES[0]))

    def action_automatic(self) -> None:
        self._edit(edits.automatic, not self.table.draft.automatic)

    def action_keep_alive(self) -> None:
        self._edit(edits.keep_alive, not self.table.draft.keep_alive)

    def action_model(self) -> None:
        models = self.table.bench.analysis.models.priced()
        self.ask(Menu("Model", models, self.table.draft.model), partial(self._edit, edits.use_model))

    def action_add(self) -> None:
        def add(choice: str) -> None:
            piece = edits.fresh(self.table.draft, SUPPLIES[choice])
            self._edit(edits.add, piece)
            names = [each.name for each in self.table.draft.pieces]
            self.bench.blocks.point_at(names.index(piece.name) if piece.name in names else self._at)

        self.ask(Menu("Add", list(SUPPLIES)), add)

    def action_menu(self) -> None:
        active = (each.binding for each in offered(self) if each.node is self)
        actions = {
            f"{self.app.get_key_display(each):>5}  {each.tooltip}": each.action
            for each in active
            if each.action != "menu"
        }
        self.ask(Menu("Do", list(actions)), lambda choice: self.call_later(self.run_action, actions[choice]))

    def ask(self, dialog: Screen[str], take: Callable[[str], object]) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                take(answer)

        self.app.push_screen(dialog, answered)

    async def on_click(self, event: Click) -> None:
        """Wherever a key is named, a click does what it does."""
        keys = {self.app.get_key_display(each.binding): each for each in self.active_bindings.values()}
        if key := keys.get(event.style.meta.get("key", "")):
            await self.app.run_action(key.binding.action, key.node)

    def action_undo(self) -> None:
        self.attempt(self.table.undo)

    def action_redo(self) -> None:
        self.attempt(self.table.redo)

    def action_restart(self) -> None:
        self.attempt(self.table.restart)

    def action_watch(self, by: int) -> None:
        self.watched = max(self.watched + by, 0)
        self.redraw()

    def on_requests_watched(self, event: Requests.Watched) -> None:
        self.action_watch(event.index - self.watched)

    def action_inspect(self, tab: str) -> None:
        analysis = self.table.outcome.analysis
        self.post_message(ToInspector(analysis.over(analysis.calls), self.watched, tab))

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self.BINDINGS, _MORE_KEYS))

    def selected(self) -> Selected:
        return Selected(text_in(self._piece))
