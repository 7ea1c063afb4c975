"""Reads logs into memory until they turn out to be too long, and from then on into a spool."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ctxview.domain.calls import Call, Recording, Skipped
from ctxview.ingest.claude_code.transcript import Skimmed
from ctxview.ingest.detect import Input, InputFile
from ctxview.ingest.discovery import is_body_file
from ctxview.ingest.documents import STDIN
from ctxview.ingest.interning import Interner
from ctxview.ingest.loader import FileContent, Loader
from ctxview.ingest.merging import continued_reply
from ctxview.ingest.readers.base import MAX_CALLS_IN_MEMORY, LoadState
from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.features.parts.packing import Chunk
    from ctxview.features.parts.spool import Spool
    from ctxview.features.parts.workers import Workers

CALLS_PER_CHUNK = 10_000


class PackedFile(NamedTuple):
    chunks: list[Chunk]
    skipped: list[Skipped]
    is_indirect: bool


def _is_log(opened: Input) -> bool:
    return isinstance(opened, InputFile) and opened.reader is not None and opened.reader.HAS_FINAL_CALLS


def _chunks_of(calls: list[Call]) -> Iterator[Chunk]:
    from ctxview.features.parts.packing import pack  # Most logs are short, and never need it.

    return (pack(calls[start : start + CALLS_PER_CHUNK]) for start in range(0, len(calls), CALLS_PER_CHUNK))


def _take_chunks(opened: InputFile) -> Iterator[Chunk]:
    """Takes whole chunks out of a file that is being read. The reader keeps at least its last call."""
    found = opened.reader.found if opened.reader else []
    if len(found) > CALLS_PER_CHUNK:
        count = (len(found) - 1) // CALLS_PER_CHUNK * CALLS_PER_CHUNK
        yield from _chunks_of(found[:count])
        del found[:count]
        opened.state.forget_blocks()


class _NotALog(Exception):
    pass


def pack_file(folder: Path, path: Path) -> PackedFile | None:
    """Runs on a worker. Returns None for a file that has no calls, or that depends on other files."""
    if not (folder / path).is_file():
        raise CtxviewError(
            f"{path}: a worker cannot find this file; every worker needs it at {folder / path}"
        )
    opened, chunks = InputFile(path, LoadState(Interner())), list["Chunk"]()
    opened.source.folder = folder

    def take_chunks(opened: InputFile) -> None:
        if opened.reader and not _is_log(opened):
            raise _NotALog
        chunks.extend(_take_chunks(opened))

    opened.state.between_documents = take_chunks
    try:
        opened.read()
    except _NotALog:
        return None
    if not (_is_log(opened) and opened.calls()):
        return None
    return PackedFile([*chunks, *_chunks_of(opened.calls())], opened.skipped, opened.is_indirect)


class SpoolingLoader(Loader):
    def __init__(self, paths: Sequence[Path], workers: Workers | None = None) -> None:
        """With `workers`, they read the logs."""
        super().__init__(paths, Interner())
        self._workers = workers
        self._remote_paths: set[Path] = set()
        self._arriving: Iterator[tuple[Path, PackedFile | None]] = iter(())
        self._arrived: dict[Path, PackedFile | None] = {}
        self._in_memory: list[Path] = []  # The logs that have been read, but are not in the spool.
        self._held = 0  # Their calls.
        self._sessions: dict[Path, dict[str, None]] = {}  # For each file in the spool.
        self._numbers: dict[Path, int] = {}
        self._spooled = 0
        self._has_message_thread = False

    @cached_property
    def spool(self) -> Spool:
        from ctxview.features.parts.spool import Spool

        return Spool()

    def visit_all(self, units: dict[Path, bool], may_skim: bool) -> None:
        # A worker would not report which files a Bedrock log has used as its bodies.
        if self._workers and not any(map(is_body_file, units)):
            names = (self.first_name(path) for path, is_raw_bodies in units.items() if not is_raw_bodies)
            paths = [path for path in dict.fromkeys(names) if path != STDIN and path.is_file()]
            self._remote_paths = set(paths)
            self._arriving = zip(paths, self._workers.run(partial(pack_file, Path.cwd()), paths), strict=True)
        usual, self.state.between_documents = self.state.between_documents, self._make_room
        super().visit_all(units, may_skim)
        self.state.between_documents = usual  # The cycle would keep the interner's tables in memory.

    def read(self, path: Path, is_raw_bodies: bool, skimmed: Skimmed | None) -> Iterable[Path]:
        while path in self._remote_paths and path not in self._arrived:
            self._arrived.update([next(self._arriving)])
        if packed := self._arrived.pop(path, None):
            self._add(path, packed.chunks)
            self._found[path] = FileContent([], packed.skipped, packed.is_indirect, True)
            return ()
        return super().read(path, is_raw_bodies, skimmed)

    def keep(self, path: Path, opened: Input) -> None:
        super().keep(path, opened)
        if _is_log(opened):
            self._in_memory.append(path)
            self._held += len(self._found[path].calls)
            self._spool_if_long(0)

    def _make_room(self, opened: InputFile) -> None:
        if _is_log(opened) and opened.reader and self._spool_if_long(len(opened.reader.found)):
            self._add(opened.source.path, _take_chunks(opened))

    def _spool_if_long(self, being_read: int) -> bool:
        is_long = self._spooled + self._held + being_read > MAX_CALLS_IN_MEMORY
        if is_long and self._in_memory:
            for path in self._in_memory:
                self._add(path, _chunks_of(self._found[path].calls))
                self._found[path] = self._found[path]._replace(calls=[])
            self._in_memory, self._held = [], 0
            self.state.forget_blocks()
        return is_long

    def _add(self, path: Path, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self.spool.add(self._numbers.setdefault(path, len(self._numbers)), chunk)
            self._sessions.setdefault(path, {}).update(dict.fromkeys(chunk.sessions))
            self._spooled += len(chunk.calls)
            self._has_message_thread |= chunk.has_message_thread

    def recording(self) -> Recording:
        """Returns a recording with no calls if they are all in the spool."""
        others = (call for found in self._found.values() for call in found.calls)
        # A message thread needs all its earlier calls, and a redacted copy needs the sizes of its blocks.
        if self._spooled > MAX_CALLS_IN_MEMORY and not (
            self._has_message_thread or self.state.counted.tokenizer or any(map(continued_reply, others))
        ):
            return self._spool_the_rest()
        by_number = self.spool.calls_by_file(self.state.interner) if self._spooled else {}
        for path, number in self._numbers.items():
            self._found[path] = self._found[path]._replace(calls=by_number[number])
        return super().recording()

    def _spool_the_rest(self) -> Recording:
        by_file, skipped = self._calls_by_file()
        for path, calls in by_file.items():
            self._add(path, _chunks_of(calls))
        self._found.clear()
        self.spool.sort()
        return self._recording_of([], skipped, {path: self._sessions.get(path, {}) for path in by_file})
