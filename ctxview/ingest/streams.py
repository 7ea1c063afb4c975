"""Turns stored bytes into UTF-8 lines. It handles gzip and UTF-16, and enforces the size limits."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ctxview.util.errors import Malformed
from ctxview.util.limits import MAX_DOCUMENT_BYTES, check_expansion, megabytes

GZIP = b"\x1f\x8b"
_BUFFER = 1 << 18
_PIECE = 1 << 22
_BATCH = 1 << 17  # Bytes. These lines stay in the CPU cache from one step of a reader to the next.
_OTHER_FILES = {
    b"SQLite format 3": "an SQLite database; if it is claude-tap's, run `claude-tap export` on the session",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\x28\xb5\x2f\xfd": "zstd data; unpack it first",
    b"PAR1": "a Parquet file; save its rows as JSON Lines first",
}
NULS = b"\0" * 4  # No encoding of a text starts with this many.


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


def decoded_stream(stream: io.BufferedReader[Any]) -> io.BufferedIOBase:
    if stream.peek(2).startswith(GZIP):
        stream = _gunzipped(_Counted(stream))
    if stream.peek(4).startswith(NULS):  # logrotate's copytruncate leaves these at the start.
        while (head := stream.peek()).startswith(b"\0"):
            stream.read(len(head) - len(head.lstrip(b"\0")))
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
    """Returns an incremental decoder, so a file that ends inside a character loses only its last line."""
    return codecs.getincrementaldecoder(json.detect_encoding(head[:4]))(errors)


def lines_of(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yields the lines of a stream, and raises at a line that is over the size limit."""
    left = _bytes_left(stream)
    return iter(stream) if left is not None and left <= MAX_DOCUMENT_BYTES else _checked_lines(stream)


def batches_of(stream: io.BufferedIOBase, size: int = sys.maxsize) -> Iterator[list[bytes]]:
    """Yields the lines in the next `size` bytes as short lists. Those bytes must end with a whole line."""
    lines = lines_of(stream)
    while size > 0:
        # `readlines` stops when it has more bytes than its hint, unless that is 0. It checks no line's size.
        hint = min(size, _BATCH) - 1
        batch = stream.readlines(hint) if hint and lines is stream else list(islice(lines, 1))
        if not batch:
            return
        size -= sum(map(len, batch))
        yield batch


def _checked_lines(stream: io.BufferedIOBase) -> Iterator[bytes]:
    while line := stream.readline(_PIECE):
        check_size(len(line))
        if not line.endswith(b"\n"):
            check_next_line(stream, len(line))
            line = b"".join([line, *_rest_of_line(stream, len(line))])
        yield line


def check_next_line(stream: io.BufferedIOBase, size: int = 0) -> None:
    """Raises if the next line of a file on disk is over the size limit, without keeping it in memory."""
    if (_bytes_left(stream) or 0) + size > MAX_DOCUMENT_BYTES and stream.seekable():
        start = stream.tell()
        deque(_rest_of_line(stream, size), maxlen=0)
        stream.seek(start)


def _rest_of_line(stream: io.BufferedIOBase, size: int) -> Iterator[bytes]:
    """Yields pieces up to the end of a line, of which `size` bytes have been read already."""
    while piece := stream.readline(_PIECE):
        check_size(size := size + len(piece))
        yield piece
        if piece.endswith(b"\n"):
            return


def rest_of(stream: io.BufferedIOBase, start: bytes = b"") -> bytes:
    check_size(len(start) + (_bytes_left(stream) or 0))
    rest = start + stream.read(MAX_DOCUMENT_BYTES + 1)
    check_size(len(rest))
    return rest


def _bytes_left(stream: io.BufferedIOBase) -> int | None:
    """Returns None unless the stream is a plain file on disk."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status.st_size - stream.tell()
    return None


def check_size(size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise Malformed(f"a document is larger than {megabytes(MAX_DOCUMENT_BYTES)}; use JSON Lines")
