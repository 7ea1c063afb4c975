"""What the readers of all formats have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from ctxview.domain.calls import Call, Skipped, StoredCounts
from ctxview.domain.usage import Response
from ctxview.ingest.claude_code.rebuild import Rebuilder
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.interning import Interner
from ctxview.ingest.unsupported import describe_other_calls
from ctxview.util.json import Fields
from ctxview.util.progress import LoadProgress

if TYPE_CHECKING:
    from ctxview.ingest.detect import InputFile
    from ctxview.ingest.dialects.parser import RequestParser
    from ctxview.ingest.traces.span_calls import FileSpans

MAX_CALLS_IN_MEMORY = 50_000  # Beyond this, a log is read into a spool on disk if the command allows it.


class LoadState:
    """The state that all the files of one load share."""

    def __init__(self, interner: Interner) -> None:
        self.interner = interner
        self.rebuilder = Rebuilder(interner)
        self.batch_results: dict[str, dict[str, Response]] = {}  # By file, then by `custom_id`.
        self.traces: dict[str, FileSpans] = {}  # By file.
        self.body_files: dict[str, Path] = {}  # The files that may be bodies from a Bedrock log, by name.
        self.read_as_bodies: set[str] = set()  # The names of those that a log refers to.
        self.counted = StoredCounts()
        self.progress = LoadProgress()
        self.while_reading: Callable[[], object] = lambda: None  # This runs while another process is reading.
        self.between_documents: Callable[[InputFile], None] = lambda opened: None  # This runs regularly.
        self.bytes_in_files = 0  # The size of the text that skimming left in the files.
        self.skipped: list[Skipped] = []  # Damage in that text is added here when the text is read.

    @cached_property
    def requests(self) -> RequestParser:
        from ctxview.ingest.dialects.parser import RequestParser  # A transcript does not need it.

        return RequestParser(self.interner)

    def forget_blocks(self) -> None:
        """Lets the calls so far be freed. Later calls share no blocks with them."""
        self.interner = Interner()
        vars(self).pop("requests", None)


class Reader:
    """Reads one file. It takes one document at a time, so it can continue when the file grows."""

    IS_INDIRECT: ClassVar[bool] = False  # If true, any other record of the same call is preferred.
    # If true, a call in `found` never changes and needs no other file, so it may be taken out of the list.
    HAS_FINAL_CALLS: ClassVar[bool] = False

    def __init__(self, source: SourceFile, state: LoadState) -> None:
        self.source, self.state = source, state
        self.found: list[Call] = []

    @staticmethod
    def recognises(fields: Fields) -> bool:
        raise NotImplementedError

    def take(self, document: Document) -> None:
        raise NotImplementedError

    def calls(self) -> list[Call]:
        """Returns all the calls that have been read so far."""
        return list(self.found)

    def companions(self) -> Iterable[Path]:
        """Returns the other files that belong to the same session."""
        return ()

    def left_out(self) -> list[Skipped]:
        """Counts what was passed over in the whole file, such as the calls that did not go to Claude."""
        others = self.source.other_models
        return [self._calls_left_out(describe_other_calls(others), others.total())] if others else []

    def _calls_left_out(self, reason: str, count: int) -> Skipped:
        return Skipped(self.source.name, None, reason, is_unreadable=False, unit="calls", count=count)

    def why_no_calls(self) -> str:
        return "the file contains no API call"
