"""Skims a large transcript, leaving its text in the file. On Linux, a child process reads the second half."""

import mmap
import os
import signal
import sys
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ctxview.ingest.claude_code.outline import Outline
from ctxview.ingest.claude_code.transcript import TranscriptReader
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.interning import Interner
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.streams import lines_of
from ctxview.util.errors import Malformed
from ctxview.util.processes import cores, may_fork

_BUFFER = 1 << 18  # Rows are short, and a buffer of this size stays in the CPU cache.
# The outline of half a file, and the hashes of the ids in that half. A forked process gives the same hashes.
_Half = tuple[Outline, bytes]
MIN_BYTES_TO_FORK = 24_000_000
# The file is split between these fractions of its size. The first part can be the smaller one, because the
# process that reads it must also import the engine.
_FROM, _TO = 0.41, 0.8


def skim(reader: TranscriptReader) -> Iterator[Document]:
    """Skims the reader's file, and yields the rows that must be read in full."""
    source = reader.source
    with source.open(_BUFFER) as stream:
        lines = lines_of(stream)
        if middle := middle_of(source.path):
            other = _reader_from(source, middle)  # Created here, so the child spends no time freeing it.
            with in_fork(lambda: _packed(other, with_names=True)) as answer:
                yield from reader.skim(lines, until=middle)
                if not reader.affects_later_rows:
                    reader.outline = _joined(reader, answer)
                if reader.outline:
                    return
        yield from reader.skim(lines)


def _joined(reader: TranscriptReader, answer: Callable[[], bytes]) -> Outline | None:
    """Returns the outline of both halves, or None if the second half cannot be read on its own."""
    first, first_names = reader.conversation.outline(), set(reader.conversation.names())
    reader.state.while_reading()
    with suppress(msgspec.DecodeError):
        rest, names = msgspec.msgpack.decode(answer(), type=_Half)
        if first_names.isdisjoint(array("q", names)):
            return first.then(rest)
    return None


def packed_outline(source: SourceFile) -> bytes:
    """Returns the outline as bytes for another process, or no bytes if any row must be read in full."""
    return _packed(_reader_from(source, 0), with_names=False)


def _reader_from(source: SourceFile, offset: int) -> TranscriptReader:
    reader = TranscriptReader(source, LoadState(Interner()))
    reader.offset = offset
    return reader


def _packed(reader: TranscriptReader, with_names: bool) -> bytes:
    with suppress(OSError, Malformed, OverflowError), reader.source.open(_BUFFER) as stream:
        stream.seek(reader.offset)
        if not any(reader.skim(lines_of(stream))):
            outline = reader.conversation.outline()
            return msgspec.msgpack.encode(
                (outline, array("q", reader.conversation.names()).tobytes()) if with_names else outline
            )
    return b""


def middle_of(path: Path) -> int | None:
    """Returns where to split the file: the offset of a line near the middle that looks like a compaction."""
    if (size := path.stat().st_size) < MIN_BYTES_TO_FORK or not may_fork() or cores() < 2:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = content.find(b'"compact_boundary"', round(_FROM * size), round(_TO * size))
        return content.rfind(b"\n", 0, found) + 1 if found > 0 else None


@contextmanager
def in_fork(job: Callable[[], bytes]) -> Iterator[Callable[[], bytes]]:
    """Runs the job in a forked process. Provides a function that waits for the result (empty on failure).

    Starting `multiprocessing` would take much of the time that this saves.
    """
    if sys.platform != "linux":
        yield lambda: b""
        return
    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:  # A sandbox may forbid new processes.
        os.close(reading)
        os.close(writing)
        yield lambda: b""
        return
    if not child:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(job())
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            yield pipe.read
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # With SIGCHLD ignored, the child may be gone.
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
