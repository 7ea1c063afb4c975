"""Splits a file of JSON Lines, JSON or YAML into JSON documents."""

from __future__ import annotations

import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from gzip import BadGzipFile
from itertools import chain, starmap, takewhile
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ctxview.domain.calls import FilePosition, Skipped
from ctxview.ingest.program_output import is_program_output
from ctxview.ingest.streams import decoded_stream, lines_of, rest_of
from ctxview.ingest.unsupported import OtherProvider, describe_text
from ctxview.util.errors import Malformed, reason_of
from ctxview.util.json import is_json, syntax_problem, whole_values, without_lone_surrogates
from ctxview.util.limits import too_deep
from ctxview.util.progress import LoadProgress

STDIN = Path("-")
_BUFFER = 1 << 22  # This is large, because a line that crosses the buffer's end is read much more slowly.
_OUTPUT_START = 1 << 23  # A program's output must have a record in this many bytes.
_WHOLE_LINE_OBJECT = re.compile(rb'^\{".*\}[ \t\r]*$', re.MULTILINE)
_BEFORE_OBJECT = re.compile(r"(?<=\n)(?=\{)")


class Document(msgspec.Struct, frozen=True, gc=False):
    line: int
    json: bytes
    label: str = ""  # For a part of a larger document, this names the part, such as "item 2: ".
    is_part: bool = False

    def parts(self, items: Iterable[Raw], noun: str = "item") -> Iterator[Document]:
        for number, item in enumerate(items, 1):
            yield Document(self.line, bytes(item), f"{self.label}{noun} {number}: ", True)


@dataclass
class SourceFile:
    """A file that is being read, and the parts of it that had to be skipped."""

    path: Path
    skipped: list[Skipped] = field(default_factory=list)
    progress: LoadProgress = field(default_factory=LoadProgress)
    other_models: Counter[str] = field(default_factory=Counter)  # The calls that did not go to Claude.
    is_program_output: bool = False  # The records are between other lines, or are wrapped.
    folder: Path = field(default_factory=Path)  # A relative path starts here.
    _line: int | None = None

    @cached_property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    @property
    def here(self) -> FilePosition:
        """Returns the position of the document that is being read."""
        return FilePosition(self.name, self._line)

    def skip(self, line: int | None, reason: str, is_unreadable: bool = True) -> None:
        self.skipped.append(Skipped(self.name, line, reason, is_unreadable))

    def attempt(self, take: Callable[[Document], None], document: Document) -> None:
        """Passes a document to `take`. A damaged one is listed as skipped, and the rest of the file loads."""
        self._line = document.line
        try:
            try:
                take(document)
            except (msgspec.DecodeError, UnicodeDecodeError):
                self._repair(take, document)
        except OtherProvider as other:
            self.other_models[other.model] += 1
        except Malformed as error:
            self.skip(document.line, f"{document.label}{error}")
        except RecursionError:
            self.skip(document.line, f"{document.label}{too_deep()}")

    def _repair(self, take: Callable[[Document], None], document: Document) -> None:
        repaired = without_lone_surrogates(document.json)
        text = repaired.decode(errors="surrogateescape")
        values = [text[start:end].encode(errors="surrogateescape") for start, end in whole_values(text)]
        if repaired != document.json:
            self.attempt(take, replace(document, json=repaired))
        elif values and values[0] != repaired.strip() and values[0].startswith(b"{"):
            # Files were concatenated with no line break between them.
            rest = repaired
            for value in values:
                self.attempt(take, replace(document, json=value))
                rest = rest.lstrip()[len(value) :]
            if rest.strip():
                self.attempt(take, replace(document, json=rest))
        else:
            line_offset, reason = syntax_problem(repaired)
            self.skip(document.line + (0 if document.label else line_offset), document.label + reason)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Lists an error that stops the reading as skipped. Whatever was read before the error is kept."""
        try:
            yield
        except (EOFError, zlib.error, BadGzipFile):
            self.skip(None, "the gzip data is damaged or cut off")
        except OSError as error:
            self.skip(None, reason_of(error))
        except UnicodeDecodeError as error:
            self.skip(None, f"the file is not UTF-8 or UTF-16 text (see byte {error.start})")
        except RecursionError:
            self.skip(None, str(too_deep()))
        except Malformed as error:
            self.skip(None, str(error))

    def open(self, buffer: int = _BUFFER) -> AbstractContextManager[io.BufferedReader[Any]]:
        if self.path == STDIN:
            return nullcontext(cast("io.BufferedReader[Any]", sys.stdin.buffer))
        self.progress.file = file = io.BufferedReader(io.FileIO(self.folder / self.path), buffer)
        return file

    def documents(self) -> Iterator[Document]:
        with self.open() as stored:
            stream = decoded_stream(stored)
            lines = (Document(n, line) for n, line in enumerate(lines_of(stream), 1) if not line.isspace())
            first = next(lines, None)
            if first is None:
                self.skip(None, "the file is empty")
            elif is_json(first.json):
                yield from chain([first], lines)
            else:
                start = b"\n" * (first.line - 1) + first.json + stream.read(_OUTPUT_START)
                self.is_program_output = is_program_output(start)
                if self.is_program_output:
                    rest = lines_of(stream)
                    whole_lines = chain(io.BytesIO(start + next(rest, b"")), rest)
                    yield from starmap(Document, enumerate(whole_lines, 1))
                else:
                    yield from self._multiline_documents(rest_of(stream, start))

    def first_lines(self, size: int) -> Iterator[Document]:
        """Yields the JSON lines in the first `size` bytes."""
        with self.open() as stored:
            lines = enumerate(decoded_stream(stored).read(size).split(b"\n")[:-1], 1)
        yield from (Document(*each) for each in takewhile(lambda each: is_json(each[1]), lines))

    def _multiline_documents(self, content: bytes) -> Iterator[Document]:
        opening = content.lstrip()[:1]
        if is_json(content):
            yield Document(1, content)
        elif opening != b"[" and _WHOLE_LINE_OBJECT.search(content):  # JSON Lines with a damaged first line.
            yield from (Document(n, line) for n, line in enumerate(content.split(b"\n"), 1) if line.strip())
        elif description := describe_text(content):
            self.skip(None, description)
        elif opening in (b"{", b"["):
            yield from _concatenated_values(content.decode())
        else:
            yield from self._yaml(content.decode().encode())

    def _yaml(self, content: bytes) -> Iterator[Document]:
        from ctxview.util.yaml import NotYaml, yaml_documents

        try:
            trees = [each for each in yaml_documents(content) if each.startswith((b"{", b"["))]
        except NotYaml as error:
            self.skip(error.line, f"the file is not valid JSON or YAML: {error}")
            return
        if not trees:
            self.skip(1, "the file contains plain text, not JSON or YAML")
        for number, tree in enumerate(trees, 1):
            yield Document(1, tree, f"document {number}: " if len(trees) > 1 else "")


def _concatenated_values(text: str) -> Iterator[Document]:
    """Yields each JSON value. After a damaged one, every line that starts with `{` starts a new value."""
    line, end = 1, 0
    for start, stop in whole_values(text):
        line += text.count("\n", end, start)
        yield Document(line, text[start:stop].encode())
        line, end = line + text.count("\n", start, stop), stop
    for part in _BEFORE_OBJECT.split(text[end:]):
        if part.strip():
            yield Document(line, part.encode())
        line += part.count("\n")
