"""Reads files and folders into one recording."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.domain.calls import Call, Recording, Skipped
from ctxview.ingest.claude_code.transcript import Skimmed
from ctxview.ingest.detect import Input, InputFile
from ctxview.ingest.discovery import (
    files_passed_over,
    inputs_in,
    is_body_file,
    is_folder,
    is_log_file,
    size_of,
)
from ctxview.ingest.documents import Document
from ctxview.ingest.fast.halves import read_in_halves
from ctxview.ingest.fast.pool import skimmed_files
from ctxview.ingest.interning import Interner
from ctxview.ingest.merging import (
    are_single_requests,
    in_time_order,
    with_threads_rebuilt,
    without_duplicates,
)
from ctxview.ingest.readers.base import LoadState
from ctxview.util.errors import CtxviewError
from ctxview.util.progress import LoadProgress, report_progress

MIN_BYTES_TO_SKIM = 4_000_000  # Fewer bytes than this are read in full, so that damage is reported at once.
MIN_BYTES_FOR_PREVIEW, _PREVIEW = 50_000_000, 1_000_000  # Bytes.
_GZIP_RATIO = 10  # A log is usually at least this many times as large as its gzip file.
_FILES_TRIED = 5
_NO_CALL = "ctxview found no call in this log"


class FileContent(NamedTuple):
    """The result of reading one input. The input itself is dropped, to free what its reader kept."""

    calls: list[Call]
    skipped: list[Skipped]
    is_indirect: bool
    is_useful: bool


def load_separately(paths: Sequence[Path]) -> list[Recording]:
    """Returns one recording for each path. They share their blocks, as the calls of one recording do."""
    interner = Interner()
    loaded = {path: load([path], interner=interner) for path in dict.fromkeys(paths)}
    return [loaded[path] for path in paths]


def load(
    paths: Sequence[Path],
    progress: LoadProgress | None = None,
    while_reading: Callable[[], object] | None = None,
    interner: Interner | None = None,
    skim: bool = True,
    changed_since: datetime | None = None,
    keep_replies: bool = False,
) -> Recording:
    """Reads the paths. With `skim`, large transcripts must stay in place while the recording is in use.

    With `changed_since`, the files in a folder that were last changed before that time are not read.
    """
    loader = Loader(paths, interner or Interner())
    state = loader.state
    if keep_replies:
        state.requests.keeps_replies = True
    state.progress, state.while_reading = progress or state.progress, while_reading or state.while_reading
    return loader.load(skim, changed_since)


def load_preview(paths: Sequence[Path]) -> Recording | None:
    """Returns the first calls of a recording that is slow to load, or None if it has no such preview."""
    files = [path for each in paths for path, is_raw_bodies in inputs_in(each).inputs if not is_raw_bodies]
    size = sum(size_of(path) * (_GZIP_RATIO if path.suffix == ".gz" else 1) for path in files)
    if size < MIN_BYTES_FOR_PREVIEW:
        return None
    loader = Loader(paths, Interner())
    for path in filter(Path.is_file, files[:_FILES_TRIED]):
        opened = InputFile(path, loader.state)
        opened.take(opened.source.first_lines(_PREVIEW))
        if opened.calls():
            loader.keep(path, opened)
            return replace(loader.recording(), skipped=[], sides=None, distinct_bytes=size)
    return None


def load_documents(documents: Sequence[bytes], name: str) -> Recording:
    """Reads JSON documents from memory as the lines of one file. Raises if any of them cannot be read."""
    loader, path = Loader([Path(name)], Interner()), Path(name)
    opened = InputFile(path, loader.state)
    opened.take(Document(number, json) for number, json in enumerate(documents, 1))
    loader.keep(path, opened)
    recording = loader.recording()
    for problem in recording.skipped:
        raise CtxviewError(f"request {problem.line}: {problem.reason}" if problem.line else problem.reason)
    return recording


def side_names(left: Path, right: Path) -> tuple[str, str]:
    """Returns short names for two paths. The folder is included if the file names are the same."""
    if left.name != right.name and left.name and right.name:
        return left.name, right.name
    return str(Path(*left.parts[-2:])), str(Path(*right.parts[-2:]))


class Loader:
    def __init__(self, paths: Sequence[Path], interner: Interner) -> None:
        self.paths, self.state = paths, LoadState(interner)
        self._found: dict[Path, FileContent] = {}
        self._names: dict[str, Path] = {}  # One file can be reached by several paths.
        self._named, self._skims = set(paths), False
        self.passed_over: list[Skipped] = []

    def load(self, skim: bool = True, changed_since: datetime | None = None) -> Recording:
        listings = [inputs_in(path, changed_since) for path in self.paths]
        for path, listing in zip(self.paths, listings, strict=True):
            self.passed_over += files_passed_over(path, listing, changed_since)
        self.visit_all(dict(chain.from_iterable(each.inputs for each in listings)), skim)
        for path, listing in zip(self.paths, listings, strict=True):
            found = [self.visit(*unit) for unit in listing.inputs]
            if not any(each.is_useful for each in found):  # Each path that the user named must be usable.
                skipped = [problem for each in found for problem in each.skipped]
                problems = [each for each in skipped if each.unit == "calls" or not is_folder(path)]
                nothing = f"{path}: this folder contains no request, recording or transcript"
                raise CtxviewError(str(problems[0]) if problems else nothing)
        recording = self.recording()
        if not recording.files:
            raise CtxviewError(str(recording.skipped[-1]))
        return recording

    def note_body_files(self, paths: Iterable[Path]) -> None:
        self.state.body_files = {path.name: path for path in paths if is_body_file(path)}

    def is_read_as_body(self, path: Path) -> bool:
        """Returns whether a Bedrock log has read the file already, as the body of one of its calls."""
        return path.name in self.state.read_as_bodies

    def visit_all(self, units: dict[Path, bool], may_skim: bool) -> None:
        progress, sizes = self.state.progress, {path: size_of(path) for path in units}
        self.note_body_files(units)
        progress.total = sum(sizes.values())
        if progress.total:  # Standard input has no size, and the user may be typing.
            report_progress(progress)
        self._skims = may_skim and progress.total >= MIN_BYTES_TO_SKIM
        # This process reads the named files, to find their companions. A folder already lists all its files.
        listed = {path: size for path, size in sizes.items() if self._skims and path not in self._named}
        with skimmed_files(listed, self.state.interner) as skimmed:
            for path, is_raw_bodies in units.items():
                self.visit(path, is_raw_bodies, next(skimmed) if path in listed else None)
                progress.finish_file(sizes[path])
                report_progress(progress)

    def visit(self, path: Path, is_raw_bodies: bool = False, skimmed: Skimmed | None = None) -> FileContent:
        is_named, path = path in self._named, self.first_name(path)
        if self.is_read_as_body(path):
            return FileContent([], [], False, True)
        if path not in self._found:
            companions = self.read(path, is_raw_bodies, skimmed)
            for companion in companions if is_named else ():
                self.visit(companion)
        return self._found[path]

    def read(self, path: Path, is_raw_bodies: bool, skimmed: Skimmed | None) -> Iterable[Path]:
        """Reads and keeps one input. Returns its companions, which are searched for only if they are used."""
        opened: Input
        if is_raw_bodies:
            from ctxview.ingest.claude_code.raw_bodies import RawBodies

            opened = RawBodies(path, self.state)
        else:
            opened = InputFile(path, self.state)
        if not (
            self._skims and isinstance(opened, InputFile) and (opened.skim(skimmed) or read_in_halves(opened))
        ):
            opened.read()
        self.keep(path, opened)
        return opened.companions()

    def first_name(self, path: Path) -> Path:
        if path in self._found:
            return path
        return self._names.setdefault(os.path.realpath(path), path)

    def keep(self, path: Path, opened: Input) -> None:
        calls, skipped = opened.calls(), opened.skipped
        is_useful = bool(calls) or opened.holds_results
        if not (is_useful or skipped) and isinstance(opened, InputFile) and (why := opened.why_no_calls()):
            skipped = [why]
        has_calls = is_useful or any(each.unit == "calls" for each in skipped)
        if not has_calls and is_log_file(path) and path not in self._named:
            skipped = [Skipped(str(path), None, _NO_CALL, is_unreadable=False, unit="files")]
        self._found[path] = FileContent(calls, skipped, opened.is_indirect, is_useful)

    def recording(self) -> Recording:
        by_file, skipped = self._calls_by_file()
        calls = in_time_order(without_duplicates(by_file.values(), are_single_requests(by_file.values())))
        sides = None
        only_calls = {in_file[0]: path for path, in_file in by_file.items() if len(in_file) == 1}
        if len(calls) == 2 and all(call in only_calls for call in calls):
            sides = side_names(only_calls[calls[0]], only_calls[calls[1]])
        sessions = {path: [call.session for call in in_file] for path, in_file in by_file.items()}
        return self._recording_of(with_threads_rebuilt(calls, self.state.interner), skipped, sessions, sides)

    def _calls_by_file(self) -> tuple[dict[Path, list[Call]], list[Skipped]]:
        state = self.state
        files_read = [path for path in self._found if not self.is_read_as_body(path)]
        direct_first = sorted(files_read, key=lambda path: self._found[path].is_indirect)
        by_file = {path: self._found[path].calls for path in direct_first}
        skipped = [*self.passed_over, *chain.from_iterable(self._found[path].skipped for path in files_read)]
        if state.traces:
            from ctxview.ingest.traces.joining import with_spans_joined

            by_file = with_spans_joined(by_file, state.traces.values())
        if state.batch_results:
            from ctxview.ingest.readers.batches import join_results

            skipped += join_results(by_file, state.batch_results)
        return by_file, skipped

    def _recording_of(
        self,
        calls: list[Call],
        skipped: list[Skipped],
        sessions: Mapping[Path, Iterable[str]],
        sides: tuple[str, str] | None = None,
    ) -> Recording:
        paths, state = self.paths, self.state
        name = paths[0].name or paths[0].resolve().name
        name += f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        if sides and len(paths) == 2:
            name = " and ".join(sides)
        files: dict[str, str] = {}
        for path in reversed(list(sessions)):
            files |= dict.fromkeys(sessions[path], str(path))
        size, in_folder = state.interner.distinct_bytes + state.bytes_in_files, any(map(is_folder, paths))
        if self._skims:
            state.skipped += skipped
            skipped = state.skipped
        return Recording(name, calls, skipped, size, sides, files, in_folder, state.counted)
