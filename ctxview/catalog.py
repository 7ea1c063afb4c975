"""What can be opened without naming a file: recent Claude Code sessions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxview.formats.claude_code.sessions import Transcript, opening_of, projects_folder, transcripts
from ctxview.model.errors import CtxviewError

MOST_SESSIONS = 50


@dataclass(eq=False)
class Session:
    """None is not read yet."""

    file: Transcript
    prompt: str | None = None
    requests: int | None = None
    hit_rate: float | None = None


class Catalog:
    def __init__(self) -> None:
        found = transcripts()
        self.folder, self.older = projects_folder(), len(found[MOST_SESSIONS:])
        self.sessions = [Session(each) for each in found[:MOST_SESSIONS]]
        self.projects: dict[Path, list[Session]] = {}
        for session in self.sessions:
            self.projects.setdefault(session.file.path.parent, []).append(session)
        self.ran_in: dict[Path, str] = {}  # A project's folder is named after this, but not reversibly.

    def fill(self) -> Iterator[None]:
        """Pauses after each step: every prompt first, as those are quick, then the figures, latest first."""
        for session in self.sessions:
            folder, session.prompt = opening_of(session.file.path)
            if folder:
                self.ran_in.setdefault(session.file.path.parent, folder)
        yield
        from ctxview.formats.load import load  # The picker is drawn before these are needed.
        from ctxview.replay.totals import reported_hit_rate

        for session in self.sessions:
            try:
                calls = load([session.file.path]).calls
            except CtxviewError:
                calls = []
            session.hit_rate, session.requests = reported_hit_rate(calls), len(calls)
            yield
