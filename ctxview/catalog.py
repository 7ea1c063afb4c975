"""What can be opened without naming a file: recent Claude Code sessions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ctxview.formats.claude_code.sessions import Transcript, opening_of, projects_folder, transcripts
from ctxview.model.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.replay.totals import Totals

MOST_SESSIONS = 50


@dataclass(eq=False)
class Session:
    """None is not read yet."""

    file: Transcript
    prompt: str | None = None
    requests: int | None = None
    totals: Totals | None = None


class Catalog:
    def __init__(self, config: Path | None = None) -> None:
        self._config = config
        found = transcripts()
        self.folder, self.older = projects_folder(), len(found[MOST_SESSIONS:])
        self.sessions = [Session(each) for each in found[:MOST_SESSIONS]]
        self.projects: dict[Path, list[Session]] = {}
        for session in self.sessions:
            self.projects.setdefault(session.file.path.parent, []).append(session)
        self.ran_in: dict[Path, str] = {}  # A project's folder is named after this, but not reversibly.

    def fill(self) -> Iterator[bool]:
        """Pauses after each step: every prompt first, as those are quick, then the figures, latest first."""
        for session in self.sessions:
            folder, session.prompt = opening_of(session.file.path)
            if folder:
                self.ran_in.setdefault(session.file.path.parent, folder)
        yield True
        from ctxview.formats.load import load  # The picker is drawn before these are needed.
        from ctxview.replayed import Replayed
        from ctxview.settings import load_settings

        settings = load_settings(self._config)
        for session in self.sessions:
            with suppress(CtxviewError):
                session.totals = Replayed(load([session.file.path]), settings, "estimate").summary.totals
            session.requests = session.totals.requests if session.totals else 0
            yield True
