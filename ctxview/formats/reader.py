"""What the readers of all formats have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar

from ctxview.formats.claude_code.rebuild import Rebuilder
from ctxview.formats.dialects.requests import Requests
from ctxview.formats.documents import Document, Source
from ctxview.formats.json_text import Fields
from ctxview.model.calls import Call, Counted, Skipped
from ctxview.model.interning import Interner
from ctxview.model.meter import Meter
from ctxview.model.usage import Response


class Shared:
    """What the files of one load know together."""

    def __init__(self, interner: Interner) -> None:
        self.interner = interner
        self.requests = Requests(interner)
        self.rebuilder = Rebuilder(interner)
        self.batch_results: dict[str, dict[str, Response]] = {}  # By file, then by `custom_id`.
        self.counted = Counted()
        self.meter = Meter()
        self.meanwhile: Callable[[], object] = lambda: None  # Work for while another process is reading.
        self.bytes_in_files = 0  # Of text that was skimmed.
        self.skipped: list[Skipped] = []  # Damage in that text joins these once it is met.


class Reader:
    """One for each file. It takes a document at a time, so it can go on when the file grows."""

    IS_SECOND_HAND: ClassVar[bool] = False  # Any other record of the same call is the better one.

    def __init__(self, source: Source, shared: Shared) -> None:
        self.source, self.shared = source, shared
        self.found: list[Call] = []

    @staticmethod
    def recognises(fields: Fields) -> bool:
        raise NotImplementedError

    def take(self, document: Document) -> None:
        raise NotImplementedError

    def calls(self) -> list[Call]:
        """All so far."""
        return list(self.found)

    def companions(self) -> Iterable[Path]:
        """Other files that belong to the same session."""
        return ()

    def why_no_calls(self) -> str:
        return "no API call is recorded in it"
