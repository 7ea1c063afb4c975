"""Reads a recording with thousands of calls on two cores. On Linux, a child process reads the second half."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from ctxview.domain.calls import Call
from ctxview.ingest.detect import InputFile
from ctxview.ingest.documents import STDIN, Document
from ctxview.ingest.readers.base import MAX_CALLS_IN_MEMORY
from ctxview.ingest.streams import lines_of
from ctxview.util.fork import in_fork
from ctxview.util.processes import has_second_core

MIN_CALLS = 3000  # With fewer calls, a fork saves no time.
_FIRST_SHARE = 0.555  # The child also has to pack its calls.
_SAMPLE = 1 << 18  # Bytes.
_CALLS_PER_PIECE = 1000


def read_in_halves(opened: InputFile) -> bool:
    """Returns False, and reads nothing, if the file is of another kind."""
    from ctxview.ingest.readers.native import NativeReader

    source = opened.source
    if not (middle := _middle_of(source.path)) or opened.plain_reader() is not NativeReader:
        return False
    with source.reading(), source.open() as stream, in_fork(lambda: _second_half(opened, middle)) as answer:
        lines, count = lines_of(stream), _LineCount()
        opened.take(count.documents(lines, until=middle))
        opened.state.while_reading()
        if not _join(opened, answer, count.lines + 1):
            opened.take(count.documents(lines))
    return True


def _middle_of(path: Path) -> int | None:
    """Returns the offset of a line near the middle, if the file has a suitable number of lines."""
    if path == STDIN or not has_second_core():
        return None
    with suppress(OSError):
        if path.is_file() and (size := path.stat().st_size) > MIN_CALLS:
            with path.open("rb") as file:
                file.seek(start := round(size * _FIRST_SHARE))
                sample = file.read(_SAMPLE)
            if MIN_CALLS <= sample.count(b"\n") * size / max(len(sample), 1) <= MAX_CALLS_IN_MEMORY:
                return start + sample.index(b"\n") + 1
    return None


class _LineCount:
    def __init__(self) -> None:
        self.lines = self._offset = 0

    def documents(self, lines: Iterable[bytes], until: int = -1) -> Iterator[Document]:
        for line in lines:
            self.lines += 1
            self._offset += len(line)
            if not line.isspace():
                yield Document(self.lines, line)
            if self._offset == until:
                return


def _second_half(opened: InputFile, middle: int) -> Iterator[bytes]:
    """The last piece is empty. There is none if a line is skipped, as only the main process can report it."""
    from ctxview.ingest.packed_calls import CallPacker
    from ctxview.ingest.readers.native import NativeReader

    source, state = opened.source, opened.state
    state.between_documents = lambda opened: None
    opened.reader = reader = NativeReader(source, state)
    reader.notes_json_style = False
    with source.reading(), source.open() as stream:
        stream.seek(middle)
        documents = _LineCount().documents(lines_of(stream))
        opened.take(takewhile(lambda _: len(reader.found) < MAX_CALLS_IN_MEMORY, documents))
    if not opened.skipped and len(reader.found) < MAX_CALLS_IN_MEMORY:
        starts = range(0, len(reader.found), _CALLS_PER_PIECE)
        yield from [
            CallPacker().pack(reader.found[at : at + _CALLS_PER_PIECE], with_keys=True) for at in starts
        ]
        yield b""


def _join(opened: InputFile, answer: Iterator[bytes], first_line: int) -> bool:
    from ctxview.ingest.packed_calls import unpack_calls

    calls, reader = list[Call](), opened.reader
    if reader is None or not reader.found:
        return False
    for piece in answer:
        if not piece:
            reader.found += calls
            return True
        calls += unpack_calls(piece, opened.state.interner, first_line=first_line)[0]
    return False
