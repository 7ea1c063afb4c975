"""Detects the format of a file from its first documents, and passes the documents to the right reader."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

import msgspec

from ctxview.domain.calls import Call, Skipped
from ctxview.ingest.claude_code.transcript import Skimmed, TranscriptReader
from ctxview.ingest.documents import STDIN, Document, SourceFile
from ctxview.ingest.envelopes import wraps_lines
from ctxview.ingest.fast.skim import skim
from ctxview.ingest.program_output import RecordFinder
from ctxview.ingest.readers.base import LoadState, Reader
from ctxview.ingest.unsupported import describe_object
from ctxview.util.json import Fields, items_of, top_level
from ctxview.util.progress import report_progress

# The first match wins, so a reader that also recognises another reader's files must come after that reader.
# A reader is imported only when the ones before it do not match, to keep start-up fast.
_READERS = (
    "claude_code.transcript:TranscriptReader",
    "readers.copies:CopyReader",
    "readers.claude_tap:TapReader",
    "readers.claude_trace:ClaudeTraceReader",
    "readers.har:HarReader",
    "readers.cassettes:CassetteReader",
    "readers.batches:BatchReader",
    "readers.bedrock_log:BedrockLogReader",
    "readers.spans:SpanReader",
    "readers.sdk_log:SdkLogReader",
    "readers.native:NativeReader",
    "claude_code.stream_json:StreamJsonReader",
)
_DOCUMENTS_PER_PAUSE = 64
_MAX_ROWS_TRIED, _MAX_ROW_BYTES = 100, 32_000_000
_ARRAY_START = re.compile(rb"\s*\[")


@cache
def _reader_named(name: str) -> type[Reader]:
    reader: type[Reader] = resolve_name(f"ctxview.ingest.{name}")
    return reader


def _reader_for(fields: Fields) -> type[Reader] | None:
    return next((each for each in map(_reader_named, _READERS) if each.recognises(fields)), None)


class Input(Protocol):
    @property
    def skipped(self) -> list[Skipped]: ...

    @property
    def is_indirect(self) -> bool: ...

    @property
    def holds_results(self) -> bool:
        """Returns whether the input has batch results, which answer the calls in another file."""

    def read(self) -> bool:
        """Reads the input, and returns whether there was anything new."""

    def calls(self) -> list[Call]: ...

    def companions(self) -> Iterable[Path]: ...


class InputFile:
    def __init__(self, path: Path, state: LoadState) -> None:
        self.source, self.state = SourceFile(path, progress=state.progress), state
        self.forget()

    def forget(self) -> None:
        self.source.skipped, self.source.other_models = [], Counter()
        self.source.is_program_output = False
        self._finder = RecordFinder(_reader_for)
        self.reader: Reader | None = None
        self._unrecognised: list[Document] = []  # The documents that came before a reader was found.

    @property
    def skipped(self) -> list[Skipped]:
        return [*(self.reader.left_out() if self.reader else ()), *self.source.skipped]

    @property
    def is_indirect(self) -> bool:
        return self.reader is not None and self.reader.IS_INDIRECT

    @property
    def holds_results(self) -> bool:
        return self.source.name in self.state.batch_results

    def read(self) -> bool:
        self.take(self.source.documents())
        self._take_records(self._finder.rest())
        return True

    def skim(self, skimmed: Skimmed | None = None) -> bool:
        """Skims a transcript, unless `skimmed` has the result already. Returns False for any other file."""
        if not (skimmed or self.is_plain_transcript()):
            return False
        self.reader = reader = TranscriptReader(self.source, self.state)
        if skimmed:
            reader.take_rest(skimmed)
        else:
            self.take(skim(reader))
        return True

    def is_plain_transcript(self) -> bool:
        return self.plain_reader() is TranscriptReader

    def plain_reader(self) -> type[Reader] | None:
        """Returns the reader for a file of uncompressed UTF-8 JSON Lines, which have fixed offsets."""
        with suppress(OSError, ValueError, RecursionError):
            if self.source.path != STDIN and self.source.path.is_file():
                with self.source.path.open("rb") as stream:
                    lines = iter(partial(stream.readline, _MAX_ROW_BYTES), b"")
                    kinds = (_reader_for(msgspec.json.decode(line, type=Fields)) for line in lines)
                    return next(filter(None, islice(kinds, _MAX_ROWS_TRIED)), None)
        return None

    def take(self, documents: Iterable[Document]) -> None:
        with self.source.reading():
            for number, document in enumerate(documents, 1):
                self.source.attempt(self._take, document)
                if not number % _DOCUMENTS_PER_PAUSE:
                    self.state.between_documents(self)
                    report_progress(self.state.progress)

    def calls(self) -> list[Call]:
        return self.reader.calls() if self.reader else []

    def companions(self) -> Iterable[Path]:
        return self.reader.companions() if self.reader else ()

    def why_no_calls(self) -> Skipped | None:
        if self.reader:
            return Skipped(self.source.name, None, self.reader.why_no_calls(), is_unreadable=False)
        first = self._unrecognised[0] if self._unrecognised else Document(1, b"[]")
        return Skipped(self.source.name, first.line, describe_object(top_level(first.json)))

    def _take(self, document: Document) -> None:
        if self.source.is_program_output:
            self._take_records(self._finder.records_in(document))
        elif not document.is_part and _ARRAY_START.match(document.json):
            for item in document.parts(items_of(document.json)):
                self.source.attempt(self._take, item)
        else:
            self._take_record(document)

    def _take_records(self, records: Iterable[Document]) -> None:
        for record in records:
            self.source.attempt(self._take_record, record)

    def _take_record(self, document: Document) -> None:
        if self.reader:
            self.reader.take(document)
            return
        fields = top_level(document.json)
        kind = _reader_for(fields)
        if kind is None and not self.source.is_program_output and wraps_lines(fields):
            self.source.is_program_output = True
            self._take(document)
            return
        self._unrecognised.append(document)
        if kind:
            self.reader = kind(self.source, self.state)
            waiting, self._unrecognised = self._unrecognised, []
            for each in waiting:
                self.source.attempt(self.reader.take, each)
