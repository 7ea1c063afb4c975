"""The list of sessions and samples to choose from."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal
from rich.text import Text

from ctxview.catalog import Catalog, Session
from ctxview.model.words import duration
from ctxview.render.figures import counted
from ctxview.render.palette import BAD, FAINT
from ctxview.render.text import cell, visible
from ctxview.sample_names import SAMPLES, sample_path

_AGE, _FIGURE, _SAMPLE_NAME = 9, 9, 21
_ROOM_FOR_SIZE = 90


class Row(NamedTuple):
    text: Text
    path: Path | None = None  # None for a heading.


def header(width: int) -> Text:
    figures = _figures(["size", "requests", "hit rate", "cost", "wasted"], width)
    return Text.assemble(
        cell("  when", _AGE + 2), cell("first prompt", width - _AGE - 2 - len(figures)), figures
    )


def rows(catalog: Catalog, width: int) -> Iterator[Row]:
    for project, sessions in catalog.projects.items():
        yield Row(cell(_tail(catalog.ran_in.get(project, project.name), width), width, "bold"))
        yield from (Row(_session(session, width), session.file.path) for session in sessions)
    folder = _tail(str(catalog.folder), width - 32)
    if not catalog.sessions:
        yield Row(cell(f"No Claude Code session is in {folder}", width, FAINT))
        yield Row(cell("To record any program: ctxview record -- COMMAND", width, FAINT))
    elif catalog.older:
        yield Row(cell(f"And {counted(catalog.older, 'older session')} in {folder}", width, FAINT))
    yield from (Row(Text()), Row(Text("Samples", "bold")))
    for name, about in SAMPLES.items():
        yield Row(
            cell(f"  {name}", _SAMPLE_NAME) + cell(about, width - _SAMPLE_NAME, FAINT), sample_path(name)
        )


def catalog_page(catalog: Catalog, width: int) -> Iterator[Text]:
    if catalog.sessions:
        yield header(width)
    files = {session.file.path for session in catalog.sessions}
    for text, path in rows(catalog, width):
        yield text
        if path in files:
            yield Text(" " * (_AGE + 2) + visible(str(path)), FAINT)
    yield Text("\nOpen one with `ctxview PATH` or `ctxview --sample NAME`.")


def _tail(path: str, width: int) -> str:
    home, width = str(Path.home()), max(width, 12)
    short = "~" + path.removeprefix(home) if Path(path).is_relative_to(home) else path
    return short if len(short) <= width else f"…{short[1 - width :]}"


def _session(session: Session, width: int) -> Text:
    idle = time.time() - session.file.modified
    age = "now" if idle < 60 else f"{duration(idle).split()[0]} ago"
    figures = _figures([decimal(session.file.size), *_outcome(session)], width)
    room = width - _AGE - 2 - len(figures)
    prompt = (
        cell(session.prompt, room)
        if session.prompt
        else cell("…" if session.prompt is None else "(no prompt)", room, FAINT)
    )
    return Text.assemble(cell(f"  {age}", _AGE + 2, FAINT), prompt, figures)


def _outcome(session: Session) -> list[str | Text]:
    totals = session.totals
    if totals is None:
        return ["", Text("…", FAINT), "", ""] if session.requests is None else ["0", Text("-", FAINT), "", ""]
    from ctxview.render import money  # It brings in the replay, which the first paint can spare.

    wasted = Text(money.usd(totals.wasted), BAD) if totals.misses else ""
    return [f"{totals.requests:,}", money.hit_rate(totals), money.usd(totals.cost), wasted]


def _figures(figures: list[str | Text], width: int) -> Text:
    """The first is the size, which gives way."""
    cells = [Text.assemble(each) for each in figures[width < _ROOM_FOR_SIZE :]]
    for each in cells:
        each.align("right", _FIGURE)
    return Text().join(cells)
