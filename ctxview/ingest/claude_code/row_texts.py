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

from ctxview.domain.blocks import Tag, text_block
from ctxview.domain.calls import Skipped
from ctxview.domain.request import Group, History
from ctxview.ingest.claude_code.outline import MessageRef, Outline
from ctxview.ingest.claude_code.rows import TranscriptRow, attached_role, attached_texts
from ctxview.ingest.interning import Interner
from ctxview.util.errors import CtxviewError, Malformed, reason_of
from ctxview.util.json import NULL, Json, parse, syntax_problem
from ctxview.util.limits import too_deep

_READING = Lock()  # The app's threads share one interner.


class _Line(msgspec.Struct):
    type: str = ""
    message: Raw = NULL
    data: Raw = NULL  # In a progress row, its `message` is the row that is quoted.


class _Content(msgspec.Struct, gc=False):
    content: str | list[Json]


class _MessageRow(msgspec.Struct, gc=False):
    message: _Content | None = None


class RowTexts:
    """Finds a row's text by a number: the row's offset in the file, or a negative number if it has none."""

    def __init__(self, path: Path, interner: Interner, problems: list[Skipped]) -> None:
        self._name, self._path = str(path), path.absolute()
        self._interner, self._problems = interner, problems
        self._groups: dict[int, Group] = {}
        self._messages: list[MessageRef] = []  # The messages of the latest outline.
        self._histories: list[Any] = [None]
        self._are_in_file = False  # Whether those histories leave their text in the file.

    def keep(self, json: bytes, kind: str, offset: int | None = None) -> int:
        """Parses and stores the text of a row of this type, and returns the number for that text."""
        number = -1 - len(self._groups) if offset is None else offset
        self._groups[number] = self._parsed(json, kind)
        return number

    def message(self, role: str, texts: list[int], is_joined: bool, tag: Tag = "") -> Group:
        """Returns the message in some rows. If a tag is given, a text from the file must end with it."""
        with _READING:
            try:
                groups = [self._groups[text] for text in texts]
            except KeyError:
                self._read(role, texts, tag)
                groups = [self._groups[text] for text in texts]
            return self._interner.joined(role, groups) if is_joined else groups[0]

    def message_at(self, ref: MessageRef) -> Group:
        return self.message(ref.role, ref.texts, ref.is_joined, ref.tag)

    def histories(self, outline: Outline) -> list[History | None]:
        """Returns the history that ends with each message, and a final None for the index `NO_MESSAGE`."""
        if outline.messages is not self._messages or bool(outline.bytes_in_file) != self._are_in_file:
            self._messages, self._histories = outline.messages, [None]
            self._are_in_file = bool(outline.bytes_in_file)
        histories, start = self._histories, len(self._histories) - 1
        histories += [None] * (len(outline.messages) - start)
        for index, ref in enumerate(outline.messages[start:], start):
            earlier = histories[ref.earlier]
            if not self._are_in_file:
                histories[index] = self._interner.extend(earlier, self.message_at(ref))
            elif earlier is None:
                histories[index] = _InFile(None, 1, ref.role, ref.tag, ref, ref, self)
            else:
                histories[index] = _InFile(
                    earlier, earlier.length + 1, ref.role, ref.tag, earlier.first_ref, ref, self
                )
        return histories

    def _parsed(self, json: bytes, kind: str) -> Group:
        if kind == "attachment":
            row = parse(json, TranscriptRow)
            texts = list(map(text_block, attached_texts(row)))
            return self._interner.group(attached_role(row), texts, kind)
        if kind == "progress":
            json = bytes(parse(parse(json, _Line).data, _Line, "data").message)
            kind = parse(json, _Line).type
        # If there is no message, the second parse raises the error for that.
        message = parse(json, _MessageRow).message or parse(b"null", _Content, "message")
        return self._interner.group(kind, message.content, "message.content")

    def _read(self, role: str, texts: list[int], tag: Tag) -> None:
        offsets = [text for text in texts if text not in self._groups]
        changed = CtxviewError(f"{self._name}: the file has changed since it was opened; open it again")
        try:
            with self._path.open("rb") as file:
                groups = {offset: self._read_row(file, offset, role) for offset in offsets}
        except OSError as error:
            raise CtxviewError(f"{self._name}: {reason_of(error)}") from error
        except (msgspec.DecodeError, Malformed) as error:
            raise changed from error
        last = groups.get(texts[-1])
        if last and last.blocks and tag and last.blocks[-1].tag != tag:
            raise changed
        self._groups |= groups

    def _read_row(self, file: io.BufferedReader, offset: int, role: str) -> Group:
        """Reads one row. Damage in its text is found only now: the row is then reported, and left empty."""
        file.seek(offset)
        json = file.readline()
        line = parse(json, _Line)
        try:
            return self._parsed(json, line.type)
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
        return self.texts.message_at(self.first_ref)

    @property
    def last(self) -> Group:
        if self.read is None:
            self.read = self.texts.message_at(self.ref)
        return self.read
