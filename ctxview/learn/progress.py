"""How many rounds of each lesson are done, kept in the user's state folder."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from platformdirs import user_state_path

from ctxview.learn.lessons import Lesson
from ctxview.model.errors import CtxviewError, Malformed, reason_of
from ctxview.model.values import parse


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    rounds_done: dict[str, Annotated[int, msgspec.Meta(ge=0)]]


class Progress:
    """A file that cannot be read is left as it is, and progress then lasts as long as the app."""

    def __init__(self) -> None:
        self.path = user_state_path("ctxview", appauthor=False) / "progress.json"
        self.problem = ""
        self._done: dict[str, int] = {}
        try:
            self._done = _read(self.path)
        except CtxviewError as error:
            self.problem = str(error)

    def rounds_done(self, lesson: Lesson) -> int:
        return min(self._done.get(lesson.id, 0), len(lesson.rounds))

    def is_done(self, lesson: Lesson) -> bool:
        return self.rounds_done(lesson) == len(lesson.rounds)

    def note(self, lesson: Lesson, rounds: int) -> None:
        """The file is read again first, since another window may have written to it."""
        self._done[lesson.id] = max(self._done.get(lesson.id, 0), rounds)
        for id, stored in _read(self.path).items():
            self._done[id] = max(self._done.get(id, 0), stored)
        whole = self.path.with_suffix(f".{os.getpid()}.tmp")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            whole.write_bytes(msgspec.json.format(msgspec.json.encode(_Stored(1, self._done))) + b"\n")
            whole.replace(self.path)
        except OSError as error:
            raise CtxviewError(f"{self.path}: {reason_of(error)}; progress is not saved") from error


def _read(path: Path) -> dict[str, int]:
    try:
        return parse(path.read_text("utf-8-sig").encode(), _Stored).rounds_done
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError, Malformed) as error:
        reason = reason_of(error) if isinstance(error, OSError) else "it is damaged, or from a later ctxview"
        raise CtxviewError(f"{path}: {reason}; progress is not saved until it is moved away") from error
