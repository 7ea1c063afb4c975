"""The list of sessions and samples to choose from."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal
from rich.text import Text

from ctxview.features.sessions import ListedSession, SessionList
from ctxview.ingest.samples import SAMPLES, sample_path
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.palette import BAD, FAINT
from ctxview.util.format import counted, duration

_AGE, _FIGURE, _SAMPLE_NAME = 9, 9, 21  # The widths of these columns.
_MIN_WIDTH_FOR_SIZE = 90


class SessionRow(NamedTuple):
    text: Text
    path: Path | None = None  # None for a heading.


def header(width: int) -> Text:
    figures = _figures(["size", "requests", "hit rate", "cost", "wasted"], width)
    prompt = cell("first prompt", width - _AGE - 2 - len(figures))
    return Text.assemble(cell("  when", _AGE + 2), prompt, figures)


def rows(session_list: SessionList, width: int) -> Iterator[SessionRow]:
    for project, sessions in session_list.projects.items():
        yield SessionRow(
            cell(_short_path(session_list.ran_in.get(project, project.name), width), width, "bold")
        )
        yield from (SessionRow(_session(session, width), session.file.path) for session in sessions)
    folder = _short_path(str(session_list.folder), width - 32)
    if not session_list.sessions:
        yield SessionRow(cell(f"No Claude Code sessions are in {folder}", width, FAINT))
        yield SessionRow(cell("To record any program: ctxview record -- COMMAND", width, FAINT))
    elif session_list.older:
        older = counted(session_list.older, "older session")
        yield SessionRow(cell(f"And {older} in {folder}", width, FAINT))
    yield from (SessionRow(Text()), SessionRow(Text("Samples", "bold")))
    for name, about in SAMPLES.items():
        row = cell(f"  {name}", _SAMPLE_NAME) + cell(about, width - _SAMPLE_NAME, FAINT)
        yield SessionRow(row, sample_path(name))


def sessions_page(session_list: SessionList, width: int) -> Iterator[Text]:
    if session_list.sessions:
        yield header(width)
    files = {session.file.path for session in session_list.sessions}
    for text, path in rows(session_list, width):
        yield text
        if path in files:
            yield Text(" " * (_AGE + 2) + visible(str(path)), FAINT)
    yield Text("\nOpen one with `ctxview PATH` or `ctxview --sample NAME`.")


def _short_path(path: str, width: int) -> str:
    home, width = str(Path.home()), max(width, 12)
    short = "~" + path.removeprefix(home) if Path(path).is_relative_to(home) else path
    return short if len(short) <= width else f"…{short[1 - width :]}"


def _session(session: ListedSession, width: int) -> Text:
    idle = time.time() - session.file.modified
    age = "now" if idle < 60 else f"{duration(idle).split()[0]} ago"
    figures = _figures([decimal(session.file.size), *_outcome(session)], width)
    room = width - _AGE - 2 - len(figures)
    placeholder = "…" if session.prompt is None else "(no prompt)"
    prompt = cell(session.prompt, room) if session.prompt else cell(placeholder, room, FAINT)
    return Text.assemble(cell(f"  {age}", _AGE + 2, FAINT), prompt, figures)


def _outcome(session: ListedSession) -> list[str | Text]:
    totals = session.totals
    if totals is None:
        return ["", Text("…", FAINT), "", ""] if session.requests is None else ["0", Text("-", FAINT), "", ""]
    from ctxview.output.text import costs  # This imports the replay, which would delay the first paint.

    wasted = Text(costs.usd(totals.wasted), BAD) if totals.misses else ""
    return [f"{totals.requests:,}", costs.hit_rate(totals), costs.usd(totals.cost), wasted]


def _figures(figures: list[str | Text], width: int) -> Text:
    """Aligns the figures in columns. The first figure, the file size, is left out in a narrow terminal."""
    cells = [Text.assemble(each) for each in figures[width < _MIN_WIDTH_FOR_SIZE :]]
    for each in cells:
        each.align("right", _FIGURE)
    return Text().join(cells)
