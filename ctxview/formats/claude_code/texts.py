"""What the rows of a transcript say: parsed as they are read or, in a large file, when it is asked for.

Usage explains nearly every call of a transcript, so a report on a large one needs very little of its text.
"""

from __future__ import annotations

import io
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec
from msgspec import Raw

from ctxview.formats.claude_code.attachments import attached_role, attached_texts
from ctxview.formats.claude_code.conversation import Outline, Said
from ctxview.formats.claude_code.rows import Row
from ctxview.formats.json_text import syntax_problem
from ctxview.model.blocks import text_block
from ctxview.model.calls import Skipped
from ctxview.model.errors import CtxviewError, Malformed, reason_of
from ctxview.model.interning import Interner
from ctxview.model.limits import too_deep
from ctxview.model.request import Group, History
from ctxview.model.values import Json, parse

_READING = Lock()  # The app's threads share one interner.


class _Line(msgspec.Struct):
    type: str = ""
    message: Raw = Raw(b"null")


class _Content(msgspec.Struct):
    content: str | list[Json]


class Texts:
    """A text goes by its row's offset in the file or, once it is kept here, by a number under zero."""

    def __init__(self, path: Path, interner: Interner, problems: list[Skipped]) -> None:
        self._name, self._path = str(path), path.absolute()
        self._interner, self._problems = interner, problems
        self._groups: dict[int, Group] = {}

    def keep(self, kind: str, json: bytes) -> int:
        """Of a row of that type."""
        number = -1 - len(self._groups)
        self._groups[number] = self._parsed(kind, json)
        return number

    def message(self, said: Said) -> Group:
        with _READING:
            if unread := [text for text in said.texts if text not in self._groups]:
                self._read(unread, said)
            groups = [self._groups[text] for text in said.texts]
            return self._interner.joined(said.role, groups) if said.is_joined else groups[0]

    def histories(self, outline: Outline) -> list[History | None]:
        """The one that ends with each message. None stands last, for `NO_MESSAGE`."""
        histories: list[Any] = [None] * (len(outline.messages) + 1)
        for index, said in enumerate(outline.messages):
            earlier = histories[said.earlier]
            if not outline.bytes_in_file:
                histories[index] = self._interner.extend(earlier, self.message(said))
            elif earlier is None:
                histories[index] = _InFile(None, 1, said.role, said.tag, said, said, self)
            else:
                histories[index] = _InFile(
                    earlier, earlier.length + 1, said.role, said.tag, earlier.opening, said, self
                )
        return histories

    def _parsed(self, kind: str, json: bytes) -> Group:
        if kind == "attachment":
            row = parse(json, Row)
            return self._interner.group(attached_role(row), list(map(text_block, attached_texts(row))), kind)
        content = parse(parse(json, _Line).message, _Content, "message").content
        return self._interner.group(kind, content, "message.content")

    def _read(self, offsets: list[int], said: Said) -> None:
        changed = CtxviewError(f"{self._name}: it has changed since it was opened; open it again")
        try:
            with self._path.open("rb") as file:
                groups = {offset: self._read_row(file, offset, said.role) for offset in offsets}
        except OSError as error:
            raise CtxviewError(f"{self._name}: {reason_of(error)}") from error
        except (msgspec.DecodeError, Malformed) as error:
            raise changed from error
        last = groups.get(said.texts[-1])
        if last and last.blocks and said.tag and last.blocks[-1].tag != said.tag:
            raise changed
        self._groups |= groups

    def _read_row(self, file: io.BufferedReader, offset: int, role: str) -> Group:
        """Damage inside the text shows only now. The row is then noted, and says nothing."""
        file.seek(offset)
        line = file.readline()
        kind = parse(line, _Line).type
        try:
            return self._parsed(kind, line)
        except Malformed as error:
            reason = str(error)
        except RecursionError:
            reason = str(too_deep())
        except (UnicodeDecodeError, msgspec.DecodeError):
            _, reason = syntax_problem(line)
        file.seek(0)
        number = next(number for number, end in enumerate(accumulate(map(len, file)), 1) if end > offset)
        self._problems.append(Skipped(self._name, number, reason))
        return self._interner.joined(role, ())


class _InFile(History):
    opening: Said
    said: Said
    texts: Texts
    read: Group | None = None

    @property
    def first(self) -> Group:
        return self.texts.message(self.opening)

    @property
    def last(self) -> Group:
        if self.read is None:
            self.read = self.texts.message(self.said)
        return self.read
