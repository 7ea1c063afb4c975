"""Skims a large transcript, leaving its text in the file. On Linux, a child process reads the second half."""

import mmap
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxview.domain.request import Group
from ctxview.ingest.claude_code.transcript import Skimmed, TranscriptReader
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.interning import Interner
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.streams import batches_of
from ctxview.util.errors import CtxviewError
from ctxview.util.fork import in_fork
from ctxview.util.processes import has_second_core

_BUFFER = 1 << 18  # Rows are short, and a buffer of this size stays in the CPU cache.
# The last piece has all but the messages, and the hashes of its ids. A forked process gives the same hashes.
_Piece = dict[int, Group] | tuple[Skimmed, bytes]
_MESSAGES_PER_PIECE = 200
MIN_BYTES_TO_FORK = 24_000_000
# The first part is the smaller one, because the process that reads it must also import the engine. That
# matters less in a file with recorded requests, which takes longer to read.
_FIRST_SHARE, _FIRST_SHARE_WITH_REQUESTS, _MAX_SHIFT = 0.42, 0.47, 0.3
_COMPACTION = b'"compact_boundary"'


def skim(reader: TranscriptReader) -> Iterator[Document]:
    """Skims the reader's file, and yields the rows that must be read in full."""
    source = reader.source
    with source.open(_BUFFER) as stream:
        if middle := middle_of(source.path):
            other = _reader_from(source, middle)  # Created here, so the child spends no time freeing it.
            with in_fork(lambda: _packed_half(other)) as answer:
                yield from reader.skim(batches_of(stream, middle))
                if _join_halves(reader, answer):
                    return
        yield from reader.skim(batches_of(stream))


def _join_halves(reader: TranscriptReader, answer: Iterator[bytes]) -> bool:
    """Gives the reader the second half. Returns False if that half cannot be read on its own."""
    reader.conversation.outline()  # The work before `_unpacked` is done while the child reads.
    reader.build_requests()
    first_names = set(reader.conversation.names())
    reader.state.while_reading()
    rest, names = _unpacked(answer)
    if rest is None or reader.may_affect(rest) or not first_names.isdisjoint(array("q", names)):
        return False
    reader.take_rest(rest)
    return True


def packed_file(source: SourceFile, is_forked: bool) -> list[bytes]:
    """Skims a file for the main process, which passes the result to `unpacked_file`."""
    # Only a forked process gives blocks the same keys as the main process does.
    return list(_packed(_skimmed(_reader_from(source, 0), takes_requests=is_forked)))


def unpacked_file(pieces: list[bytes]) -> Skimmed | None:
    """Returns None if the main process must read the file itself."""
    return _unpacked(pieces)[0]


def _packed_half(reader: TranscriptReader) -> Iterator[bytes]:
    found = _skimmed(reader, takes_requests=True)
    return _packed(found, array("q", reader.conversation.names()).tobytes())


def _packed(found: Skimmed | None, names: bytes = b"") -> Iterator[bytes]:
    """Packs the messages in pieces, so that the main process never holds all their text twice."""
    if found is None:
        return
    messages, found.recorded.messages = list(found.recorded.messages.items()), {}
    starts = range(0, len(messages), _MESSAGES_PER_PIECE)
    pieces = [dict(messages[at : at + _MESSAGES_PER_PIECE]) for at in starts]
    with suppress(OverflowError):  # A number in the file is too large for this format.
        yield from map(msgspec.msgpack.encode, (*pieces, (found, names)))


def _unpacked(pieces: Iterable[bytes]) -> tuple[Skimmed | None, bytes]:
    """Returns None if the last piece is missing."""
    messages: dict[int, Group] = {}
    with suppress(msgspec.DecodeError):
        for piece in map(msgspec.msgpack.Decoder(_Piece).decode, pieces):
            if isinstance(piece, tuple):
                piece[0].recorded.messages = messages
                return piece
            messages |= piece
    return None, b""


def _reader_from(source: SourceFile, offset: int) -> TranscriptReader:
    reader = TranscriptReader(source, LoadState(Interner()))
    reader.offset = offset
    return reader


def _skimmed(reader: TranscriptReader, takes_requests: bool) -> Skimmed | None:
    """Returns None if a row is damaged, because only the main process can report that."""
    reader.skims_requests = takes_requests
    with suppress(OSError, CtxviewError), reader.source.open(_BUFFER) as stream:
        stream.seek(reader.offset)
        if not any(reader.skim(batches_of(stream))):
            found = reader.skimmed()
            return None if reader.state.skipped else found
    return None


def middle_of(path: Path) -> int | None:
    """Returns where to split the file: the offset of a line near the middle that looks like a compaction."""
    if (size := path.stat().st_size) < MIN_BYTES_TO_FORK or not has_second_core():
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        has_requests = content.find(b'"api-request"', size // 2, size // 2 + _BUFFER) > 0
        ideal = round(size * (_FIRST_SHARE_WITH_REQUESTS if has_requests else _FIRST_SHARE))
        after = content.find(_COMPACTION, ideal, ideal + round(_MAX_SHIFT * size))
        distance = after - ideal if after > 0 else round(_MAX_SHIFT * size)
        before = content.rfind(_COMPACTION, ideal - distance, ideal)
        found = before if before > 0 else after
        return content.rfind(b"\n", 0, found) + 1 if found > 0 else None
