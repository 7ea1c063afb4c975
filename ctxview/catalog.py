"""What can be opened without naming a file: recent Claude Code sessions, and the samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

from ctxview.formats.claude_code.sessions import Transcript, opening_of, projects_folder, transcripts
from ctxview.formats.load import load
from ctxview.model.errors import CtxviewError
from ctxview.replay.totals import reported_hit_rate

MOST_SESSIONS = 50
SAMPLES = {
    "coding-agent": "Claude Code's layout, and an edit to CLAUDE.md",
    "long-afternoon": "Long pauses, a subagent, a compaction, a model switch",
    "misordered-prefix": "A chat with the time before the rules",
    "ordered-prefix": "The same chat with the time beside each question",
    "code-reviewer": "Two system breakpoints, and a new question each time",
    "korean-support": "A clock in a Korean system prompt",
    "mcp-heavy": "Eighty MCP tools, all loaded",
    "mcp-deferred": "The same tools, deferred",
    "timestamp": "A pair: a clock in the system prompt",
    "shuffled-tools": "A pair: the same tools in another order",
    "plan-mode": "A pair: plan mode done by swapping tools",
    "naive-compaction": "A pair: a summary call with its own system prompt",
    "forked-compaction": "A pair: a summary call that shares the prefix",
    "harmless": "A pair: they differ where the cache does not look",
}


def no_such_sample() -> CtxviewError:
    return CtxviewError(f"give a PATH, or --sample with one of: {', '.join(sorted(SAMPLES))}")


@cache  # The picker asks for every sample each time it draws.
def sample_path(name: str) -> Path:
    """A file, or a folder that holds a pair of requests."""
    if name not in SAMPLES:
        raise no_such_sample()
    folder = Path(str(resources.files("ctxview.samples")))
    return next(folder.glob(f"{name}.json*"), folder / name)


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
        for session in self.sessions:
            try:
                calls = load([session.file.path]).calls
            except CtxviewError:
                calls = []
            session.hit_rate, session.requests = reported_hit_rate(calls), len(calls)
            yield
