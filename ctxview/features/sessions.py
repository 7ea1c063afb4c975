"""All the Claude Code sessions on this machine, which are listed when the user names no file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxview.claude.claude_code.sessions import (
    Transcript,
    ending_of,
    first_prompt_of,
    projects_folder,
    transcripts,
)
from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis
    from ctxview.engine.report.totals import Totals

_TITLES_PER_STEP = 100


class Spent(NamedTuple):
    cost: float = 0.0
    wasted: float = 0.0


@dataclass(eq=False)
class ListedSession:
    """One row of the list. A field is None until it has been read."""

    file: Transcript
    title: str | None = None  # The session's name, or else its first prompt.
    prompt: str = ""
    folder: str = ""  # The working folder. The name of the transcript's folder alone does not give this.
    last_reply: datetime | None = None
    requests: int | None = None
    totals: Totals | None = None
    # A resumed session repeats calls from another file. This has the calls that were found again elsewhere.
    repeated: dict[str, Spent] = field(default_factory=dict)

    @property
    def last_active(self) -> float:
        """Prefers the time of the last reply, because copying or renaming a session changes its file."""
        return self.last_reply.timestamp() if self.last_reply else self.file.modified

    @property
    def project(self) -> str:
        return self.folder or self.file.path.parent.name

    @property
    def spent(self) -> Spent:
        return Spent(self.totals.cost.usd or 0, self.totals.wasted.usd or 0) if self.totals else Spent()

    def matches(self, query: str) -> bool:
        text = f"{self.title or ''} {self.prompt} {self.project} {self.file.path.stem}".casefold()
        return all(word in text for word in query.casefold().split())


ORDERS: dict[str, Callable[[ListedSession], Any]] = {
    "latest": lambda session: -session.last_active,
    "cost": lambda session: -session.spent.cost,
    "waste": lambda session: -session.spent.wasted,
    "project": lambda session: session.project.casefold(),
}


def total_of(sessions: list[ListedSession]) -> Spent:
    """Adds up the sessions. A call that is in several of them counts once."""
    amounts, seen = [session.spent for session in sessions], set[str]()
    for session in sessions:
        for reply_id, spent in list(session.repeated.items()):  # Another thread may be adding to it.
            if reply_id in seen:
                amounts.append(Spent(-spent.cost, -spent.wasted))
            seen.add(reply_id)
    return Spent(*map(sum, zip(*amounts, strict=True)))


class SessionList:
    def __init__(self, config: Path | None = None) -> None:
        self._config, self.folder = config, projects_folder()
        self.sessions = [ListedSession(each) for each in transcripts()]
        self._first_seen: dict[str, tuple[ListedSession, Spent]] = {}  # By the id and the size of a call.

    def listed(self, order: str = "latest", query: str = "") -> list[ListedSession]:
        return sorted((each for each in self.sessions if each.matches(query)), key=ORDERS[order])

    def fill(self) -> Iterator[bool]:
        """Reads all titles (which is quick), then the totals, newest first. Yields after each step."""
        for number, session in enumerate(self.sessions, 1):
            session.folder, session.prompt = first_prompt_of(session.file.path)
            title, session.last_reply = ending_of(session.file.path)
            session.title = title or session.prompt
            if number % _TITLES_PER_STEP == 0:
                yield True
        yield True
        from ctxview.engine.analysis import Analysis
        from ctxview.ingest.loader import load  # These are imported late, so the list is drawn sooner.
        from ctxview.settings import load_settings

        settings = load_settings(self._config)
        for session in self.listed():
            with suppress(CtxviewError):
                analysis = Analysis.of(load([session.file.path]), settings, "estimate")
                self._note_repeats(session, analysis)
                session.totals = analysis.summary.totals
            session.requests = session.totals.requests if session.totals else 0
            yield True

    def _note_repeats(self, session: ListedSession, analysis: Analysis) -> None:
        for call, result in zip(analysis.calls, analysis.replay.results(), strict=True):
            if call.reply_id and result.bill:
                key = f"{call.reply_id} {call.reported_tokens} {call.time}"  # A relay may reuse one id.
                spent = Spent(result.bill.cost, (result.waste and result.waste.cost_usd) or 0)
                first, first_spent = self._first_seen.setdefault(key, (session, spent))
                if first is not session:
                    first.repeated[key], session.repeated[key] = first_spent, spent
