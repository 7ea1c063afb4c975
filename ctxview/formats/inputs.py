"""One file on its way to calls: its format is told from its first documents."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

import msgspec

from ctxview.formats.batches import BatchReader
from ctxview.formats.bedrock_log import BedrockLogReader
from ctxview.formats.cassettes import CassetteReader
from ctxview.formats.claude_code.conversation import Outline
from ctxview.formats.claude_code.reader import TranscriptReader
from ctxview.formats.claude_code.skimming import skim
from ctxview.formats.claude_code.stream_json import StreamJsonReader
from ctxview.formats.claude_tap import TapReader
from ctxview.formats.claude_trace import TraceReader
from ctxview.formats.copies import CopyReader
from ctxview.formats.documents import STDIN, Document, Source
from ctxview.formats.har import HarReader
from ctxview.formats.json_text import Fields, items_of, top_level
from ctxview.formats.native import NativeReader
from ctxview.formats.reader import Reader, Shared
from ctxview.formats.strangers import what_object_is
from ctxview.formats.unpacking import cut_lines_of
from ctxview.model.calls import Call, Skipped

# A reader that would also take the files of another comes after it.
READERS: tuple[type[Reader], ...] = (
    *(CopyReader, TranscriptReader, TapReader, TraceReader, HarReader, CassetteReader),
    *(BatchReader, BedrockLogReader, NativeReader, StreamJsonReader),
)
_MOST_OPENING_ROWS, _LONGEST_OPENING = 100, 32_000_000


def _reader_for(fields: Fields) -> type[Reader] | None:
    return next((each for each in READERS if each.recognises(fields)), None)


class Input(Protocol):
    @property
    def skipped(self) -> list[Skipped]: ...

    @property
    def is_second_hand(self) -> bool: ...

    @property
    def holds_results(self) -> bool:
        """It has no calls, but answers those of another file."""

    def read(self) -> bool:
        """Whether there was anything new."""

    def calls(self) -> list[Call]: ...

    def companions(self) -> Iterable[Path]: ...


class File:
    def __init__(self, path: Path, shared: Shared) -> None:
        self.source, self.shared = Source(path, meter=shared.meter), shared
        self.forget()

    def forget(self) -> None:
        self.source.skipped = []
        self.reader: Reader | None = None
        self._passed: list[Document] = []  # Those before the first that a reader knows.

    @property
    def skipped(self) -> list[Skipped]:
        return self.source.skipped

    @property
    def is_second_hand(self) -> bool:
        return self.reader is not None and self.reader.IS_SECOND_HAND

    @property
    def holds_results(self) -> bool:
        return self.source.name in self.shared.batch_results

    def read(self) -> bool:
        self.take(self.source.documents())
        return True

    def skim(self, outline: Outline | None = None) -> bool:
        """Reads a transcript and leaves its text in the file, unless that is done. False for any other."""
        if not (outline or self.is_plain_transcript()):
            return False
        self.reader = reader = TranscriptReader(self.source, self.shared)
        reader.outline = outline
        if outline is None:
            self.take(skim(reader))
        return True

    def is_plain_transcript(self) -> bool:
        """Not packed, piped or in another encoding, so a row can be found again by its offset."""
        with suppress(OSError, ValueError, RecursionError):
            if self.source.path != STDIN and self.source.path.is_file():
                with self.source.path.open("rb") as stream:
                    lines = cut_lines_of(stream, _LONGEST_OPENING)
                    kinds = (_reader_for(msgspec.json.decode(line, type=Fields)) for line in lines)
                    return next(filter(None, islice(kinds, _MOST_OPENING_ROWS)), None) is TranscriptReader
        return False

    def take(self, documents: Iterable[Document]) -> None:
        with self.source.reading():
            for document in documents:
                self.source.attempt(self._take, document)

    def calls(self) -> list[Call]:
        return self.reader.calls() if self.reader else []

    def companions(self) -> Iterable[Path]:
        return self.reader.companions() if self.reader else ()

    def why_no_calls(self) -> Skipped | None:
        if self.reader:
            return Skipped(self.source.name, None, self.reader.why_no_calls())
        first = self._passed[0] if self._passed else Document(1, b"[]")
        return Skipped(self.source.name, first.line, what_object_is(top_level(first.json)))

    def _take(self, document: Document) -> None:
        if not document.label.startswith("item") and document.json[:4096].lstrip().startswith(b"["):
            for item in document.parts(items_of(document.json)):
                self.source.attempt(self._take, item)
        elif self.reader:
            self.reader.take(document)
        else:
            self._recognise(document)

    def _recognise(self, document: Document) -> None:
        kind = _reader_for(top_level(document.json))
        self._passed.append(document)
        if kind:
            self.reader = kind(self.source, self.shared)
            passed, self._passed = self._passed, []
            for each in passed:
                self.source.attempt(self.reader.take, each)
