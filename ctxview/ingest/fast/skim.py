"""Skims a large transcript, leaving its text in the file. On Linux, a child process reads the second half."""

import mmap
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxview.domain.request import Group
from ctxview.ingest.claude_code.rebuild import with_hashes
from ctxview.ingest.claude_code.transcript import Skimmed, TranscriptReader
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.interning import Interner
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.streams import batches_of
from ctxview.util.errors import CtxviewError
from ctxview.util.fork import in_fork
from ctxview.util.processes import has_second_core

_BUFFER = 1 << 18  # Rows are short, and a buffer of this size stays in the CPU cache.
_MESSAGES_PER_PIECE = 200
MIN_BYTES_TO_FORK = 24_000_000
# The first part is the smaller one, because the process that reads it must also import the engine.
_FIRST_SHARE, _MAX_SHIFT = 0.45, 0.3
_COMPACTION = b'"compact_boundary"'


class _Header(msgspec.Struct, array_like=True):
    skimmed: Skimmed  # Without its messages, which are in the other pieces.
    names: bytes  # The hashes of its ids. A forked process gives the same hashes.
    pieces: int  # This many pieces follow.


def skim(reader: TranscriptReader) -> Iterator[Document]:
    """Skims the reader's file, and yields the rows that must be read in full."""
    source = reader.source
    with source.open(_BUFFER) as stream:
        if middle := middle_of(source.path):
            other = _reader_from(source, middle)  # Created here, so the child spends no time freeing it.
            with in_fork(lambda: _packed(other, takes_requests=True, with_names=True)) as answer:
                yield from reader.skim(batches_of(stream, middle))
                if _join_halves(reader, answer):
                    return
        yield from reader.skim(batches_of(stream))


def _join_halves(reader: TranscriptReader, answer: Iterator[bytes]) -> bool:
    """Gives the reader the second half. Returns False if that half cannot be read on its own."""
    reader.build_calls()  # The work before `_header_in` is done while the child reads.
    first_names = set(reader.conversation.names())
    reader.state.while_reading()
    header = _header_in(answer)
    if (
        header is None
        or reader.may_affect(header.skimmed)
        or not first_names.isdisjoint(array("q", header.names))
    ):
        return False
    if rest := _with_messages(header, answer, reader.state.interner):
        reader.take_rest(rest)
    return rest is not None


def packed_file(source: SourceFile, is_forked: bool) -> list[bytes]:
    """Skims a file for the main process, which passes the result to `unpacked_file`."""
    # Only a forked process gives blocks the same keys as the main process does.
    return list(_packed(_reader_from(source, 0), takes_requests=is_forked, with_names=False))


def unpacked_file(pieces: Iterable[bytes], interner: Interner) -> Skimmed | None:
    """Returns None if the main process must read the file itself."""
    header = _header_in(pieces := iter(pieces))
    return _with_messages(header, pieces, interner) if header else None


def _packed(reader: TranscriptReader, takes_requests: bool, with_names: bool) -> Iterator[bytes]:
    """Skims the rest of the file. Yields nothing if a row is damaged: only the main process reports that.

    The messages come in pieces. The main process unpacks one piece while this one hashes the next, and it
    never holds all their text twice.
    """
    reader.skims_requests = takes_requests
    # An `OverflowError` means that a number in the file is too large for MessagePack.
    with suppress(OSError, CtxviewError, OverflowError), reader.source.open(_BUFFER) as stream:
        stream.seek(reader.offset)
        if any(reader.skim(batches_of(stream))):
            return
        skimmed, messages = reader.skimmed(), reader.new_messages(0)
        if reader.state.skipped:
            return
        names = array("q", reader.conversation.names() if with_names else ()).tobytes()
        starts = range(0, len(messages), _MESSAGES_PER_PIECE)
        yield msgspec.msgpack.encode(_Header(skimmed, names, len(starts)))
        for start in starts:
            yield msgspec.msgpack.encode(with_hashes(messages[start : start + _MESSAGES_PER_PIECE]))


def _header_in(pieces: Iterator[bytes]) -> _Header | None:
    with suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(next(pieces, b""), type=_Header)
    return None


def _with_messages(header: _Header, pieces: Iterator[bytes], interner: Interner) -> Skimmed | None:
    """Returns None if a piece is missing."""
    messages, missing = header.skimmed.recorded.messages, header.pieces
    with suppress(msgspec.DecodeError):
        for piece in pieces:
            for name, message in msgspec.msgpack.decode(piece, type=list[tuple[int, Group]]):
                messages.setdefault(name, interner.shared(message))
            missing -= 1
    return None if missing else header.skimmed


def _reader_from(source: SourceFile, offset: int) -> TranscriptReader:
    reader = TranscriptReader(source, LoadState(Interner()))
    reader.offset = offset
    return reader


def middle_of(path: Path) -> int | None:
    """Returns where to split the file: the offset of a line near the middle that looks like a compaction."""
    if (size := path.stat().st_size) < MIN_BYTES_TO_FORK or not has_second_core():
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        ideal = round(size * _FIRST_SHARE)
        after = content.find(_COMPACTION, ideal, ideal + round(_MAX_SHIFT * size))
        distance = after - ideal if after > 0 else round(_MAX_SHIFT * size)
        before = content.rfind(_COMPACTION, ideal - distance, ideal)
        found = before if before > 0 else after
        return content.rfind(b"\n", 0, found) + 1 if found > 0 else None
