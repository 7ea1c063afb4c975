"""A footer for a screen with more keys than one row holds."""

from __future__ import annotations

from rich.text import Text
from textual.widgets import Static

from ctxview.render.links import pressable
from ctxview.render.text import ToWidth


class KeyBar(Static):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update(ToWidth(self._lines)))
        self.update(ToWidth(self._lines))

    def _lines(self, width: int) -> Text:
        bindings = (each.binding for each in self.screen.active_bindings.values())
        active = [each for each in bindings if each.show or each.action == "command_palette"]
        lines = [Text()]
        for binding in active:
            key = pressable(self.app.get_key_display(binding), f" {binding.description}")
            if lines[-1] and lines[-1].cell_len + 2 + key.cell_len > width:
                lines.append(Text())
            lines[-1] += Text("  " if lines[-1] else "") + key
        return Text("\n").join(lines)
