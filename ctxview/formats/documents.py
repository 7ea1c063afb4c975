"""Cuts a file into JSON documents, whether it is JSON Lines, JSON or YAML."""

from __future__ import annotations

import io
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from gzip import BadGzipFile
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from msgspec import Raw

from ctxview.formats.json_text import is_json, syntax_problem, whole_values, without_lone_surrogates
from ctxview.formats.strangers import what_text_is
from ctxview.formats.unpacking import lines_of, rest_of, unpacked
from ctxview.model.calls import Skipped, Where
from ctxview.model.errors import Malformed, reason_of
from ctxview.model.limits import too_deep
from ctxview.model.meter import Meter

STDIN = Path("-")
_BUFFER = 1 << 22  # Many long lines, as one that crosses its end is searched far more slowly.
_WHOLE_LINE_OBJECT = re.compile(rb'^\{".*\}[ \t\r]*$', re.MULTILINE)
_BEFORE_OBJECT = re.compile(r"(?<=\n)(?=\{)")


class Document(NamedTuple):
    line: int
    json: bytes
    label: str = ""  # Which part of the document on that line it is, such as "item 2: ".

    def parts(self, items: Iterable[Raw], noun: str = "item") -> Iterator[Document]:
        for number, item in enumerate(items, 1):
            yield Document(self.line, bytes(item), f"{self.label}{noun} {number}: ")


@dataclass
class Source:
    """One file being read, and what in it could not be."""

    path: Path
    skipped: list[Skipped] = field(default_factory=list)
    meter: Meter = field(default_factory=Meter)
    _line: int | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    @property
    def here(self) -> Where:
        """Of the document that is being taken."""
        return Where(self.name, self._line)

    def skip(self, line: int | None, reason: str) -> None:
        self.skipped.append(Skipped(self.name, line, reason))

    def attempt(self, take: Callable[[Document], None], document: Document) -> None:
        """A damaged document is noted, so that the rest of the file still loads."""
        self._line = document.line
        try:
            try:
                take(document)
            except (msgspec.DecodeError, UnicodeDecodeError):
                self._mend(take, document)
        except Malformed as error:
            self.skip(document.line, f"{document.label}{error}")
        except RecursionError:
            self.skip(document.line, f"{document.label}{too_deep()}")

    def _mend(self, take: Callable[[Document], None], document: Document) -> None:
        mended = without_lone_surrogates(document.json)
        text = mended.decode(errors="surrogateescape")
        values = [text[start:end].encode(errors="surrogateescape") for start, end in whole_values(text)]
        if mended != document.json:
            self.attempt(take, document._replace(json=mended))
        elif values and values[0] != mended.strip() and values[0].startswith(b"{"):
            # Files were joined with no line end between them.
            rest = mended
            for value in values:
                self.attempt(take, document._replace(json=value))
                rest = rest.lstrip()[len(value) :]
            if rest.strip():
                self.attempt(take, document._replace(json=rest))
        else:
            below, reason = syntax_problem(mended)
            self.skip(document.line + (0 if document.label else below), document.label + reason)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """What was read before the file gave out is kept."""
        try:
            yield
        except (EOFError, zlib.error, BadGzipFile):
            self.skip(None, "the gzip data is damaged or cut off")
        except OSError as error:
            self.skip(None, reason_of(error))
        except UnicodeDecodeError as error:
            self.skip(None, f"not a text file in UTF-8 or UTF-16 (byte {error.start})")
        except RecursionError:
            self.skip(None, str(too_deep()))
        except Malformed as error:
            self.skip(None, str(error))

    def open(self, buffer: int = _BUFFER) -> AbstractContextManager[io.BufferedReader[Any]]:
        if self.path == STDIN:
            return nullcontext(cast("io.BufferedReader[Any]", sys.stdin.buffer))
        self.meter.file = file = io.BufferedReader(io.FileIO(self.path), buffer)
        return file

    def documents(self) -> Iterator[Document]:
        with self.open() as stored:
            stream = unpacked(stored)
            lines = (Document(n, line) for n, line in enumerate(lines_of(stream), 1) if not line.isspace())
            first = next(lines, None)
            if first is None:
                self.skip(None, "the file is empty")
            elif is_json(first.json):
                yield from chain([first], lines)
            else:
                yield from self._spread_over_lines(b"\n" * (first.line - 1) + first.json + rest_of(stream))

    def first_lines(self, size: int) -> Iterator[Document]:
        """The JSON Lines within so many bytes."""
        with self.open() as stored:
            lines = enumerate(unpacked(stored).read(size).split(b"\n")[:-1], 1)
        yield from (Document(*each) for each in takewhile(lambda each: is_json(each[1]), lines))

    def _spread_over_lines(self, content: bytes) -> Iterator[Document]:
        opening = content.lstrip()[:1]
        if is_json(content):
            yield Document(1, content)
        elif opening != b"[" and _WHOLE_LINE_OBJECT.search(content):  # JSON Lines with a damaged first line.
            yield from (Document(n, line) for n, line in enumerate(content.split(b"\n"), 1) if line.strip())
        elif opening in (b"{", b"["):
            yield from _one_after_another(content.decode())
        elif stranger := what_text_is(content):
            self.skip(None, stranger)
        else:
            yield from self._yaml(content.decode().encode())

    def _yaml(self, content: bytes) -> Iterator[Document]:
        from ctxview.formats.yaml_text import NotYaml, yaml_documents

        try:
            trees = [each for each in yaml_documents(content) if each.startswith((b"{", b"["))]
        except NotYaml as error:
            self.skip(error.line, f"not JSON, nor YAML: {error}")
            return
        if not trees:
            self.skip(1, "not JSON or YAML: the file holds plain text")
        for number, tree in enumerate(trees, 1):
            yield Document(1, tree, f"document {number}: " if len(trees) > 1 else "")


def _one_after_another(text: str) -> Iterator[Document]:
    """Past a damaged value, a new one is taken to start wherever a line starts with a brace."""
    line, end = 1, 0
    for start, stop in whole_values(text):
        line += text.count("\n", end, start)
        yield Document(line, text[start:stop].encode())
        line, end = line + text.count("\n", start, stop), stop
    for part in _BEFORE_OBJECT.split(text[end:]):
        if part.strip():
            yield Document(line, part.encode())
        line += part.count("\n")
