"""Stores the number of completed rounds of each lesson in the user's state folder."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from platformdirs import user_state_path

from ctxview.features.learn.lessons import Lesson
from ctxview.util.errors import CtxviewError, Malformed, reason_of
from ctxview.util.json import parse


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    rounds_done: dict[str, Annotated[int, msgspec.Meta(ge=0)]]


class Progress:
    """The user's progress. An unreadable file is not changed, and progress then lasts until the app exits."""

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
        """Saves the progress. It reads the file again first, because another window may have changed it."""
        self._done[lesson.id] = max(self._done.get(lesson.id, 0), rounds)
        for id, stored in _read(self.path).items():
            self._done[id] = max(self._done.get(id, 0), stored)
        temporary = self.path.with_suffix(f".{os.getpid()}.tmp")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(_Stored(1, self._done))) + b"\n")
            temporary.replace(self.path)
        except OSError as error:
            raise CtxviewError(f"{self.path}: {reason_of(error)}; progress is not saved") from error


def _read(path: Path) -> dict[str, int]:
    try:
        return parse(path.read_text("utf-8-sig").encode(), _Stored).rounds_done
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError, Malformed) as error:
        reason = reason_of(error) if isinstance(error, OSError) else "damaged, or written by a newer ctxview"
        raise CtxviewError(f"{path}: {reason}; progress is not saved until you move this file") from error
