"""The command palette: all that the keys can do here and now, the screen's own first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from ctxview.tui.page import offered


class Actions(Provider):
    def _listed(self) -> Iterator[tuple[str, Callable[[], object]]]:
        app = self.app
        for node, binding, _, tooltip in offered(self.screen):
            if binding.action != "command_palette":
                yield (
                    f"{tooltip} ({app.get_key_display(binding)})",
                    partial(app.run_action, binding.action, node),
                )
        yield "Save this view as SVG", partial(app.run_action, "save_view('.svg')")
        yield "Choose a theme", app.action_change_theme

    async def discover(self) -> Hits:
        for title, run in self._listed():
            yield DiscoveryHit(Content(title), run, title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, run in self._listed():
            if score := matcher.match(title):
                yield Hit(score, matcher.highlight(title), run, title)
