"""Copies text to the clipboard, and saves the screen as Markdown or SVG."""

import platform
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from textual.app import App
from textual.geometry import Region
from textual.screen import Screen

from ctxview.output.text.layout import visible
from ctxview.ui.tui.screens.dialogs import InputDialog
from ctxview.util.errors import CtxviewError
from ctxview.util.files import expanded, save_new
from ctxview.util.format import counted
from ctxview.util.version import __version__

# A terminal would act on these control characters if they were pasted. A lone surrogate cannot be encoded.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_QUOTED = 60  # Characters.
_REDRAW_DELAY = 0.05  # Seconds.


def as_svg(app: App[Any], title: str | None = None) -> str:
    """Returns the screen as SVG, without Rich's web font, which a viewer would download."""
    return re.sub(
        r"@font-face\s*\{[^}]*\}\s*", "", app.export_screenshot(title=title, simplify=True), count=2
    )


def as_plain_text(app: App[Any]) -> str:
    return "\n".join("".join(_row(app.screen, y)).rstrip() for y in range(app.size.height))


def as_markdown(app: App[Any]) -> str:
    text = as_plain_text(app)
    # The fence is longer than any run of backticks in the text, so that the text cannot close it.
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", f"` {text}")))
    about = f"ctxview {__version__}, Python {platform.python_version()}, {platform.system()}"
    return f"{about}, {app.size.width}x{app.size.height}\n\n{fence}text\n{text}\n{fence}\n"


def _row(screen: Screen[Any], y: int) -> Iterator[str]:
    for (widget, region), columns in groupby(range(screen.size.width), lambda x: screen.get_widget_at(x, y)):
        start, *rest = columns
        (line,) = widget.render_lines(Region(start - region.x, y - region.y, len(rest) + 1, 1))
        yield line.text


def copy(app: App[Any], text: str | None, noun: str) -> None:
    app.clear_notifications()
    if not text:
        app.notify(f"There is no {noun} to copy here.", severity="warning", timeout=3)
        return
    app.copy_to_clipboard(_CONTROLS.sub(lambda found: visible(found[0]), text))
    what = visible(text) if len(text) <= _MAX_QUOTED else counted(len(text), "character")
    app.notify(f"Copied {what}", timeout=3, markup=False)


def save_view(app: App[Any], suffix: str) -> None:
    if app.screen.query("Toast"):  # A notification would cover the view, and may show a private path.
        app.clear_notifications()
        app.set_timer(_REDRAW_DELAY, lambda: app.call_after_refresh(save_view, app, suffix))
        return
    views = {".md": as_markdown(app), ".svg": as_svg(app)}  # Captured before the dialog covers the view.

    def save(name: str | None) -> None:
        if not name:
            return
        path = expanded(name)
        try:
            if path.suffix.lower() not in views:
                raise CtxviewError(f"{path}: the file name must end in .md or .svg")
            save_new(path, [views[path.suffix.lower()].encode()])
        except CtxviewError as error:
            app.notify(visible(str(error)), severity="warning", markup=False)
        else:
            words = f"Saved {path.absolute()}. It may contain recorded text, so read it before you share it."
            app.notify(visible(words), markup=False)

    suggestion = f"ctxview-{datetime.now():%Y%m%d-%H%M%S}{suffix}"
    app.push_screen(InputDialog("Save this view as .md or .svg", suggestion), save)
