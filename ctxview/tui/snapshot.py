"""The screen as a file for a bug report. It holds what is in view, and nothing else."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from textual.app import App
from textual.geometry import Region
from textual.screen import Screen

from ctxview.version import __version__


def as_svg(app: App[Any]) -> str:
    """Without Rich's web font, which a viewer would fetch."""
    return re.sub(r"@font-face\s*\{[^}]*\}\s*", "", app.export_screenshot(simplify=True), count=2)


def as_markdown(app: App[Any]) -> str:
    text = "\n".join("".join(_row(app.screen, y)).rstrip() for y in range(app.size.height))
    fence = "`" * max(
        3, *(len(run) + 1 for run in re.findall("`+", f"` {text}"))
    )  # So that no text closes it.
    about = f"ctxview {__version__}, Python {platform.python_version()}, {platform.system()}"
    return f"{about}, {app.size.width}x{app.size.height}\n\n{fence}text\n{text}\n{fence}\n"


def _row(screen: Screen[Any], y: int) -> Iterator[str]:
    for (widget, region), columns in groupby(range(screen.size.width), lambda x: screen.get_widget_at(x, y)):
        start, *rest = columns
        (line,) = widget.render_lines(Region(start - region.x, y - region.y, len(rest) + 1, 1))
        yield line.text
