"""Stored bytes to UTF-8 lines: gzip and UTF-16, within the limits."""

from __future__ import annotations

import codecs
import gzip
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ctxview.model.errors import Malformed
from ctxview.model.limits import MOST_DOCUMENT_BYTES, check_expansion, megabytes

GZIP = b"\x1f\x8b"
_BUFFER = 1 << 18
_OTHER_FILES = {
    b"SQLite format 3": "an SQLite database; if it is claude-tap's, run `claude-tap export` on the session",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\x28\xb5\x2f\xfd": "zstd data; unpack it first",
}


class _Counted(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, check: Callable[[int], None] | None = None) -> None:
        self._stream, self._check, self.size = stream, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        length = self._stream.readinto1(buffer)
        self.size += length
        if self._check:
            self._check(self.size)
        return length


def unpacked(stream: io.BufferedReader[Any]) -> io.BufferedIOBase:
    if stream.peek(2).startswith(GZIP):
        stream = _gunzipped(_Counted(stream))
    head = stream.peek(16)
    for opening, what in _OTHER_FILES.items():
        if head.startswith(opening):
            raise Malformed(f"this is {what}")
    if json.detect_encoding(head[:4]) == "utf-8":
        return stream
    return io.BytesIO(decoder_for(head).decode(rest_of(stream)).encode())


def _gunzipped(packed: _Counted) -> io.BufferedReader[Any]:
    def check(size: int) -> None:
        check_expansion("the gzip data unpacks to", size, packed.size)

    stream: io.BufferedReader[Any] = io.BufferedReader(packed)
    for _ in range(2):  # A server may compress a download that is compressed already.
        if stream.peek(2).startswith(GZIP):
            stream = io.BufferedReader(_Counted(gzip.GzipFile(fileobj=stream), check), _BUFFER)
    return stream


def decoder_for(head: bytes, errors: str = "strict") -> codecs.IncrementalDecoder:
    """Incremental, so that a file which ends inside a character loses no more than its last line."""
    return codecs.getincrementaldecoder(json.detect_encoding(head[:4]))(errors)


def cut_lines_of(stream: io.BufferedIOBase, longest: int | None = None) -> Iterator[bytes]:
    """A line that is too long comes in pieces."""
    return iter(partial(stream.readline, longest or MOST_DOCUMENT_BYTES + 1), b"")


def lines_of(stream: io.BufferedIOBase) -> Iterator[bytes]:
    for line in cut_lines_of(stream):
        check_size(len(line))
        yield line


def rest_of(stream: io.BufferedIOBase) -> bytes:
    rest = stream.read(MOST_DOCUMENT_BYTES + 1)
    check_size(len(rest))
    return rest


def check_size(size: int) -> None:
    if size > MOST_DOCUMENT_BYTES:
        raise Malformed(f"it holds a document of over {megabytes(MOST_DOCUMENT_BYTES)}; use JSON Lines")
