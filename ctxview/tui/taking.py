"""Takes something out of the app: to the clipboard, or to a file."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from textual.app import App

from ctxview.model.errors import CtxviewError, save_new
from ctxview.model.paths import expanded
from ctxview.render.figures import counted
from ctxview.render.text import visible
from ctxview.tui.dialogs import Line
from ctxview.tui.snapshot import as_markdown, as_svg

# Pasted into a terminal, these would be obeyed. Half a surrogate pair cannot be encoded.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_WORTH_QUOTING = 60  # Characters.
_UNTIL_REDRAWN = 0.05  # Seconds.


def copy(app: App[Any], text: str | None, noun: str) -> None:
    app.clear_notifications()
    if not text:
        app.notify(f"There is no {noun} to copy here.", severity="warning", timeout=3)
        return
    app.copy_to_clipboard(_CONTROLS.sub(lambda found: visible(found[0]), text))
    what = visible(text) if len(text) <= _WORTH_QUOTING else counted(len(text), "character")
    app.notify(f"Copied {what}", timeout=3, markup=False)


def save_view(app: App[Any], suffix: str) -> None:
    if app.screen.query("Toast"):  # It would cover the view, and may name a path of the user's.
        app.clear_notifications()
        app.set_timer(_UNTIL_REDRAWN, lambda: app.call_after_refresh(save_view, app, suffix))
        return
    views = {".md": as_markdown(app), ".svg": as_svg(app)}  # Before the question covers it.

    def save(name: str | None) -> None:
        if not name:
            return
        path = expanded(name)
        try:
            if path.suffix.lower() not in views:
                raise CtxviewError(f"{path}: end the name in .md or .svg")
            save_new(path, [views[path.suffix.lower()].encode()])
        except CtxviewError as error:
            app.notify(visible(str(error)), severity="warning", markup=False)
        else:
            words = f"Saved {path.absolute()}. Read it before you share it: it may show recorded text."
            app.notify(visible(words), markup=False)

    app.push_screen(
        Line("Save this view as .md or .svg", f"ctxview-{datetime.now():%Y%m%d-%H%M%S}{suffix}"), save
    )
