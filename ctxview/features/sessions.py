"""The recent Claude Code sessions, which are listed when the user names no file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ctxview.claude.claude_code.sessions import Transcript, first_prompt_of, projects_folder, transcripts
from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.engine.report.totals import Totals

MAX_SESSIONS = 50


@dataclass(eq=False)
class ListedSession:
    """One row of the list. A field is None until it has been read."""

    file: Transcript
    prompt: str | None = None
    requests: int | None = None
    totals: Totals | None = None


class SessionList:
    def __init__(self, config: Path | None = None) -> None:
        self._config = config
        found = transcripts()
        self.folder, self.older = projects_folder(), len(found[MAX_SESSIONS:])
        self.sessions = [ListedSession(each) for each in found[:MAX_SESSIONS]]
        self.projects: dict[Path, list[ListedSession]] = {}
        for session in self.sessions:
            self.projects.setdefault(session.file.path.parent, []).append(session)
        self.ran_in: dict[Path, str] = {}  # Each project's working folder. Its name alone does not give this.

    def fill(self) -> Iterator[bool]:
        """Reads all first prompts (which is quick), then the totals, newest first. Yields after each step."""
        for session in self.sessions:
            folder, session.prompt = first_prompt_of(session.file.path)
            if folder:
                self.ran_in.setdefault(session.file.path.parent, folder)
        yield True
        from ctxview.engine.analysis import Analysis
        from ctxview.ingest.loader import load  # These are imported late, so the list is drawn sooner.
        from ctxview.settings import load_settings

        settings = load_settings(self._config)
        for session in self.sessions:
            with suppress(CtxviewError):
                session.totals = Analysis.of(load([session.file.path]), settings, "estimate").summary.totals
            session.requests = session.totals.requests if session.totals else 0
            yield True
