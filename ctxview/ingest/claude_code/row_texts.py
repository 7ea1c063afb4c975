"""The text of a transcript's rows. It is parsed at once or, in a large file, only when it is needed.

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

from ctxview.domain.blocks import text_block
from ctxview.domain.calls import Skipped
from ctxview.domain.request import Group, History
from ctxview.ingest.claude_code.outline import MessageRef, Outline
from ctxview.ingest.claude_code.rows import TranscriptRow, attached_role, attached_texts
from ctxview.ingest.interning import Interner
from ctxview.util.errors import CtxviewError, Malformed, reason_of
from ctxview.util.json import Json, parse, syntax_problem
from ctxview.util.limits import too_deep

_READING = Lock()  # The app's threads share one interner.


class _Line(msgspec.Struct):
    type: str = ""
    message: Raw = Raw(b"null")
    data: Raw = Raw(b"null")  # In a progress row, its `message` is the row that is quoted.


class _Content(msgspec.Struct):
    content: str | list[Json]


class RowTexts:
    """Finds a row's text by a number: the row's offset in the file, or a negative number if `keep` has it."""

    def __init__(self, path: Path, interner: Interner, problems: list[Skipped]) -> None:
        self._name, self._path = str(path), path.absolute()
        self._interner, self._problems = interner, problems
        self._groups: dict[int, Group] = {}

    def keep(self, json: bytes) -> int:
        """Parses and stores the text of a row, and returns the number for that text."""
        number = -1 - len(self._groups)
        self._groups[number] = self._parsed(json)
        return number

    def message(self, ref: MessageRef) -> Group:
        with _READING:
            if unread := [text for text in ref.texts if text not in self._groups]:
                self._read(unread, ref)
            groups = [self._groups[text] for text in ref.texts]
            return self._interner.joined(ref.role, groups) if ref.is_joined else groups[0]

    def histories(self, outline: Outline) -> list[History | None]:
        """Returns the history that ends with each message, and a final None for the index `NO_MESSAGE`."""
        histories: list[Any] = [None] * (len(outline.messages) + 1)
        for index, ref in enumerate(outline.messages):
            earlier = histories[ref.earlier]
            if not outline.bytes_in_file:
                histories[index] = self._interner.extend(earlier, self.message(ref))
            elif earlier is None:
                histories[index] = _InFile(None, 1, ref.role, ref.tag, ref, ref, self)
            else:
                histories[index] = _InFile(
                    earlier, earlier.length + 1, ref.role, ref.tag, earlier.first_ref, ref, self
                )
        return histories

    def _parsed(self, json: bytes, line: _Line | None = None) -> Group:
        line = line or parse(json, _Line)
        if line.type == "progress":
            line = parse(bytes(parse(line.data, _Line, "data").message), _Line)
        if line.type == "attachment":
            row = parse(json, TranscriptRow)
            texts = list(map(text_block, attached_texts(row)))
            return self._interner.group(attached_role(row), texts, line.type)
        content = parse(line.message, _Content, "message").content
        return self._interner.group(line.type, content, "message.content")

    def _read(self, offsets: list[int], ref: MessageRef) -> None:
        changed = CtxviewError(f"{self._name}: the file has changed since it was opened; open it again")
        try:
            with self._path.open("rb") as file:
                groups = {offset: self._read_row(file, offset, ref.role) for offset in offsets}
        except OSError as error:
            raise CtxviewError(f"{self._name}: {reason_of(error)}") from error
        except (msgspec.DecodeError, Malformed) as error:
            raise changed from error
        last = groups.get(ref.texts[-1])
        if last and last.blocks and ref.tag and last.blocks[-1].tag != ref.tag:
            raise changed
        self._groups |= groups

    def _read_row(self, file: io.BufferedReader, offset: int, role: str) -> Group:
        """Reads one row. Damage in its text is found only now: the row is then reported, and left empty."""
        file.seek(offset)
        json = file.readline()
        line = parse(json, _Line)
        try:
            return self._parsed(json, line)
        except Malformed as error:
            reason = str(error)
        except RecursionError:
            reason = str(too_deep())
        except (UnicodeDecodeError, msgspec.DecodeError):
            _, reason = syntax_problem(json)
        file.seek(0)
        number = next(number for number, end in enumerate(accumulate(map(len, file)), 1) if end > offset)
        self._problems.append(Skipped(self._name, number, reason))
        return self._interner.joined(role, ())


class _InFile(History):
    """A history whose messages are read from the file only when they are needed."""

    first_ref: MessageRef
    ref: MessageRef
    texts: RowTexts
    read: Group | None = None

    @property
    def first(self) -> Group:
        return self.texts.message(self.first_ref)

    @property
    def last(self) -> Group:
        if self.read is None:
            self.read = self.texts.message(self.ref)
        return self.read
