"""Cuts a file into JSON documents, whether it is JSON Lines, JSON or YAML."""

from __future__ import annotations

import gzip
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, TypeVar, cast

import msgspec
import yaml

from ctxview.model.calls import Skipped
from ctxview.model.errors import Malformed
from ctxview.model.models import load_yaml

T = TypeVar("T")
STDIN = Path("-")
# JavaScript writes half a surrogate pair when it cuts a string, and msgspec refuses one.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_WHOLE_LINE_OBJECT = re.compile(rb'^\{".*\}\s*$', re.MULTILINE)
_NOT_SPACE = re.compile(r"\S")


class Document(NamedTuple):
    line: int
    json: bytes


@dataclass
class Source:
    """One file being read, and what in it could not be."""

    path: Path
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    def skip(self, line: int | None, reason: str) -> None:
        self.skipped.append(Skipped(self.name, line, reason))

    def attempt(self, read: Callable[[Document], T], document: Document, label: str = "") -> T | None:
        """`read(document)`; a damaged document is noted, so that the rest of the file still loads."""
        try:
            try:
                return read(document)
            except msgspec.DecodeError:
                return read(document._replace(json=_without_lone_surrogates(document.json)))
        except Malformed as error:
            reason = str(error)
        except (msgspec.DecodeError, UnicodeDecodeError):
            reason = _syntax_problem(document.json)
        except RecursionError:
            reason = "the JSON is nested too deeply"
        self.skip(document.line, label + reason)
        return None

    def documents(self) -> Iterator[Document]:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if self.path == STDIN else stack.enter_context(self.path.open("rb"))
            lines = _utf8(cast(io.BufferedReader, stream))
            numbered = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
            first = next(numbered, None)
            if first is None:
                self.skip(None, "the file is empty")
            elif _is_json(first[1]):
                yield from map(Document._make, chain([first], numbered))
            else:
                yield from self._spread_over_lines(b"\n" * (first[0] - 1) + first[1] + lines.read())

    def _spread_over_lines(self, content: bytes) -> Iterator[Document]:
        opening = content.lstrip()[:1]
        if _is_json(content):
            yield Document(1, content)
        elif opening != b"[" and _WHOLE_LINE_OBJECT.search(content):  # JSON Lines with a damaged first line.
            yield from (Document(n, line) for n, line in enumerate(content.split(b"\n"), 1) if line.strip())
        elif opening in (b"{", b"["):
            yield from self._one_after_another(content.decode())
        else:
            yield from self._yaml(content.decode())

    def _one_after_another(self, text: str) -> Iterator[Document]:
        end = start = 0
        line = 1
        while found := _NOT_SPACE.search(text, end):
            line += text.count("\n", start, found.start())
            start = found.start()
            try:
                _, end = json.JSONDecoder().raw_decode(text, start)
            except json.JSONDecodeError as error:
                self.skip(error.lineno, _describe(error))
                return
            yield Document(line, text[start:end].encode())

    def _yaml(self, text: str) -> Iterator[Document]:
        try:
            converted = yaml_as_json(text.encode())
        except NotYaml as error:
            self.skip(error.line, f"not JSON, nor YAML: {error}")
            return
        if converted.startswith((b"{", b"[")):
            yield Document(1, converted)
        else:
            self.skip(1, "not JSON or YAML: the file holds plain text")


class NotYaml(Malformed):
    def __init__(self, error: Exception) -> None:
        super().__init__(getattr(error, "problem", None) or str(error).splitlines()[0])
        mark = getattr(error, "problem_mark", None)
        self.line: int | None = mark.line + 1 if mark else None


def yaml_as_json(content: bytes) -> bytes:
    try:
        return json.dumps(load_yaml(content), default=str, allow_nan=False).encode()
    except (yaml.YAMLError, TypeError, ValueError) as error:  # The last two: a value that JSON cannot hold.
        raise NotYaml(error) from error


def _utf8(stream: io.BufferedReader | gzip.GzipFile) -> IO[bytes]:
    head = stream.peek(4)[:4]
    if head.startswith(b"\x1f\x8b"):
        return _utf8(gzip.GzipFile(fileobj=stream))
    encoding = json.detect_encoding(head)
    return (
        cast(IO[bytes], stream)
        if encoding == "utf-8"
        else io.BytesIO(stream.read().decode(encoding).encode())
    )


def _without_lone_surrogates(content: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", content)


def _is_json(content: bytes) -> bool:
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except msgspec.DecodeError:
        repaired = _without_lone_surrogates(content)
        return repaired != content and _is_json(repaired)
    return True


def _syntax_problem(content: bytes) -> str:
    """The standard library's parser says where and why; msgspec's does not always."""
    try:
        json.loads(content.decode(errors="replace").rstrip())
        content.decode()
    except json.JSONDecodeError as error:
        return _describe(error)
    except UnicodeDecodeError:
        return "the text is not UTF-8; save the file as UTF-8"
    return "not valid JSON: it holds NaN, Infinity or a number out of range"


def _describe(error: json.JSONDecodeError) -> str:
    if error.doc[error.pos : error.pos + 1] == "'":
        return f"not valid JSON at column {error.colno}: single quotes, as Python prints; use json.dumps"
    if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
        return "not valid JSON: it is cut off"
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at').lower()}"
