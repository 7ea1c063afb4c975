"""The list of sessions and samples to choose from."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from ctxview.features.sessions import ListedSession, SessionList, total_of
from ctxview.ingest.samples import SAMPLES, sample_path
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.palette import BAD, FAINT
from ctxview.util.format import counted, dollars, duration

_AGE, _FIGURE, _SAMPLE_NAME = 9, 9, 21  # The widths of these columns.
_MIN_WIDTH_FOR_ALL_FIGURES = 90
_SORTED_COLUMNS = {"latest": "when", "waste": "wasted"}


class SessionRow(NamedTuple):
    draw: Callable[[int], Text]  # It is given the width.
    path: Path | None = None  # None for a heading.
    session: ListedSession | None = None


def total_line(listed: list[ListedSession], of: int) -> Text:
    """Returns the total of the listed sessions. `of` is the number of sessions without a filter."""
    spent, unread = total_of(listed), sum(each.requests is None for each in listed)
    more = "+" * bool(unread or any(each.totals and each.totals.cost.unknown for each in listed))
    return Text.assemble(
        f"{len(listed):,} of " * (len(listed) < of) + f"{counted(of, 'session')} cost ",
        (dollars(spent.cost) + more, "bold"),
        Text.assemble(", of which misses wasted ", (dollars(spent.wasted), BAD)) if spent.wasted else "",
        (f"  ({unread:,} to read)", FAINT) if unread else "",
    )


def header(width: int, order: str = "latest") -> Text:
    sorted_by = _SORTED_COLUMNS.get(order, order)
    names = ("when", "project", "title", "requests", "hit rate", "cost", "wasted")
    when, project, title, *figures = (Text(name + "▾" * (name == sorted_by)) for name in names)
    return _columns(when, project, title, figures, width)


def rows(session_list: SessionList, listed: list[ListedSession]) -> Iterator[SessionRow]:
    yield from (SessionRow(partial(_session, each), each.file.path, each) for each in listed)
    if not session_list.sessions:
        yield SessionRow(partial(_no_sessions, session_list.folder))
        yield SessionRow(partial(cell, "To record any program: ctxview record -- COMMAND", style=FAINT))
    elif not listed:
        yield SessionRow(partial(cell, "No session matches.", style=FAINT))
    yield from (SessionRow(partial(cell, "")), SessionRow(partial(cell, "Samples", style="bold")))
    yield from (SessionRow(partial(_sample, name), sample_path(name)) for name in SAMPLES)


def sessions_page(session_list: SessionList, width: int) -> Iterator[Text]:
    if listed := session_list.listed():
        yield from (total_line(listed, len(listed)), header(width))
    for draw, path, session in rows(session_list, listed):
        yield draw(width)
        if session:
            yield Text(" " * _AGE + visible(str(path)), FAINT)
    yield Text("\nOpen one with `ctxview PATH` or `ctxview --sample NAME`.")


def _no_sessions(folder: Path, width: int) -> Text:
    return cell(f"No Claude Code sessions are in {_short_path(str(folder), width - 32)}", width, FAINT)


def _sample(name: str, width: int) -> Text:
    return cell(name, _SAMPLE_NAME) + cell(SAMPLES[name], width - _SAMPLE_NAME, FAINT)


def _short_path(path: str, width: int) -> str:
    home, width = str(Path.home()), max(width, 12)
    short = "~" + path.removeprefix(home) if Path(path).is_relative_to(home) else path
    return short if len(short) <= width else f"…{short[1 - width :]}"


def _project_width(width: int) -> int:
    return min(width // 4, 40)


def _session(session: ListedSession, width: int) -> Text:
    idle = time.time() - session.last_active
    age = "now" if idle < 60 else f"{duration(idle).split()[0]} ago"
    placeholder = Text("…" if session.title is None else "(no prompt)", FAINT)
    return _columns(
        Text(age, FAINT),
        Text(visible(_short_path(session.project, _project_width(width) - 1)), FAINT),
        Text(visible(session.title)) if session.title else placeholder,
        _outcome(session),
        width,
    )


def _outcome(session: ListedSession) -> list[Text]:
    totals = session.totals
    if totals is None:
        return [Text(), Text(), Text("…" if session.requests is None else "-", FAINT), Text()]
    from ctxview.output.text import costs  # This imports the replay, which would delay the first paint.

    wasted = Text(costs.usd(totals.wasted) if totals.misses else "", BAD)
    return [Text(f"{totals.requests:,}"), costs.hit_rate(totals), Text(costs.usd(totals.cost)), wasted]


def _columns(when: Text, project: Text, title: Text, figures: list[Text], width: int) -> Text:
    """A narrow terminal shows only the last two figures."""
    shown = figures if width >= _MIN_WIDTH_FOR_ALL_FIGURES else figures[-2:]
    for each in shown:
        each.align("right", _FIGURE)
    room = width - _AGE - _project_width(width) - _FIGURE * len(shown)
    return Text.assemble(cell(when, _AGE), cell(project, _project_width(width)), cell(title, room), *shown)
