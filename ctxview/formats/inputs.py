"""One file on its way to calls: its format is told from its first documents."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from ctxview.formats.batches import BatchReader
from ctxview.formats.bedrock_log import BedrockLogReader
from ctxview.formats.cassettes import CassetteReader
from ctxview.formats.claude_code.reader import TranscriptReader
from ctxview.formats.claude_code.stream_json import StreamJsonReader
from ctxview.formats.claude_tap import TapReader
from ctxview.formats.claude_trace import TraceReader
from ctxview.formats.copies import CopyReader
from ctxview.formats.documents import Document, Source
from ctxview.formats.har import HarReader
from ctxview.formats.json_text import items_of, top_level
from ctxview.formats.native import NativeReader
from ctxview.formats.reader import Reader, Shared
from ctxview.formats.strangers import what_object_is
from ctxview.model.calls import Call, Skipped

# A reader that would also take the files of another comes after it.
READERS: tuple[type[Reader], ...] = (
    *(CopyReader, TranscriptReader, TapReader, TraceReader, HarReader, CassetteReader),
    *(BatchReader, BedrockLogReader, NativeReader, StreamJsonReader),
)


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
        self.source, self.shared = Source(path), shared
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
        fields = top_level(document.json)
        kind = next((each for each in READERS if each.recognises(fields)), None)
        self._passed.append(document)
        if kind:
            self.reader = kind(self.source, self.shared)
            passed, self._passed = self._passed, []
            for each in passed:
                self.source.attempt(self.reader.take, each)
