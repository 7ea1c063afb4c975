"""Short names for the sessions and threads of a recording."""

from __future__ import annotations

from itertools import takewhile
from pathlib import Path

from ctxview.analysis import Analysis
from ctxview.cache.threads import MAIN
from ctxview.render.text import visible

_ID = 8  # Characters of a session id.


class Names:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._files = analysis, analysis.recording.files
        self._paths = {session: Path(file).absolute() for session, file in self._files.items()}
        folders = (path.parent.parts for path in self._paths.values())
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
        self._shared_folders = sum(1 for _ in shared)

    def session(self, session: str) -> str:
        """The part of its file's path that tells it from the others. An id stands in for the file's name."""
        path = self._paths[session]
        name = path.name if session == self._files[session] else session[:_ID]
        return visible(str(Path(*path.parts[self._shared_folders : -1], name)))

    def thread(self, index: int) -> str:
        """Among several sessions, a main thread goes by its session."""
        name = self._analysis.threads.names[index]
        if name == MAIN and len(self._files) > 1:
            return Path(self.session(self._analysis.calls[index].session)).stem
        return visible(name)
