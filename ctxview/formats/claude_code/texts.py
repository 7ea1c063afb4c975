"""What the rows of a transcript say: parsed as they are read or, in a large file, when it is asked for.

Usage explains nearly every call of a transcript, so a report on a large one needs very little of its text.
"""

from __future__ import annotations

import io
from itertools import accumulate
from pathlib import Path
from threading import Lock

import msgspec
from msgspec import Raw

from ctxview.formats.claude_code.attachments import attached_role, attached_texts
from ctxview.formats.claude_code.conversation import NO_MESSAGE, Outline, Said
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
        """The one that ends with each. None stands last, for `NO_MESSAGE`."""
        histories: list[History | None] = []
        for said in outline.messages:
            earlier = None if said.earlier == NO_MESSAGE else histories[said.earlier]
            if outline.bytes_in_file:
                histories.append(_InFile(earlier, said, self))
            else:
                histories.append(self._interner.extend(earlier, self.message(said)))
        return [*histories, None]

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
        except UnicodeDecodeError:
            _, reason = syntax_problem(line)
        file.seek(0)
        number = next(number for number, end in enumerate(accumulate(map(len, file)), 1) if end > offset)
        self._problems.append(Skipped(self._name, number, reason))
        return self._interner.joined(role, ())


class _InFile(History):
    __slots__ = ("_group", "_opening", "_said", "_texts")

    def __init__(self, earlier: History | None, said: Said, texts: Texts) -> None:
        self.earlier, self.role, self.tag = earlier, said.role, said.tag
        self._said, self._texts = said, texts
        self._group: Group | None = None
        if isinstance(earlier, _InFile):
            self.length = earlier.length + 1
            self._opening: Said = earlier._opening
        else:
            self.length, self._opening = 1, said

    @property
    def first(self) -> Group:  # type: ignore[override]
        return self._texts.message(self._opening)

    @property
    def last(self) -> Group:  # type: ignore[override]
        if self._group is None:
            self._group = self._texts.message(self._said)
        return self._group
