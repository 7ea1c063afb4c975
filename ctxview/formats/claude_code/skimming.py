"""Reads a large transcript, and leaves its text in the file."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from ctxview.formats.claude_code.conversation import Outline
from ctxview.formats.claude_code.halves import middle_of
from ctxview.formats.claude_code.reader import TranscriptReader
from ctxview.formats.documents import Document, Source
from ctxview.formats.processes import aside
from ctxview.formats.reader import Shared
from ctxview.formats.unpacking import cut_lines_of
from ctxview.model.errors import Malformed
from ctxview.model.interning import Interner

_BUFFER = 1 << 18  # Rows are short, and this stays in the processor's cache.
_Half = tuple[Outline, bytes]  # With the names in it, which a fork hashes as this process does.


def skim(reader: TranscriptReader) -> Iterator[Document]:
    """Gives back the rows that have to be read in full."""
    source = reader.source
    with source.open(_BUFFER) as stream:
        lines = cut_lines_of(stream)
        if middle := middle_of(source.path):
            other = _reader_from(source, middle)  # Made here, so the fork does not stop to free it.
            with aside(lambda: _packed(other, with_names=True)) as answer:
                yield from reader.skim(lines, until=middle)
                first, own = reader.conversation.outline(), set(reader.conversation.names())
                reader.shared.meanwhile()
                with suppress(msgspec.DecodeError):
                    rest, names = msgspec.msgpack.decode(answer(), type=_Half)
                    if own.isdisjoint(array("q", names)) and not reader.bears_on_later_rows:
                        reader.outline = first.then(rest)
                        return
        yield from reader.skim(lines)


def packed_outline(source: Source) -> bytes:
    """For another process. Empty if any row has to be read in full."""
    return _packed(_reader_from(source, 0), with_names=False)


def _reader_from(source: Source, offset: int) -> TranscriptReader:
    reader = TranscriptReader(source, Shared(Interner()))
    reader.offset = offset
    return reader


def _packed(reader: TranscriptReader, with_names: bool) -> bytes:
    with suppress(OSError, Malformed, OverflowError), reader.source.open(_BUFFER) as stream:
        stream.seek(reader.offset)
        if not any(reader.skim(cut_lines_of(stream))):
            outline = reader.conversation.outline()
            return msgspec.msgpack.encode(
                (outline, array("q", reader.conversation.names()).tobytes()) if with_names else outline
            )
    return b""
