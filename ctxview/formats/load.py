"""Reads files and folders into one recording."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.formats.batches import join_results
from ctxview.formats.claude_code import raw_bodies
from ctxview.formats.claude_code.conversation import Outline
from ctxview.formats.documents import Document
from ctxview.formats.inputs import File, Input
from ctxview.formats.listing import is_folder, size_of, units_of
from ctxview.formats.merging import in_order, once_each
from ctxview.formats.message_threads import with_threads_rebuilt
from ctxview.formats.reader import Shared
from ctxview.formats.workers import outlines_of
from ctxview.model.calls import Call, Recording, Skipped
from ctxview.model.errors import CtxviewError
from ctxview.model.interning import Interner
from ctxview.model.meter import Meter

WORTH_SKIMMING = 4_000_000  # Bytes. Less is read whole, so that any damage in it is reported at once.
WORTH_A_PREVIEW, _PREVIEW = 50_000_000, 1_000_000  # Bytes.
_FILES_TRIED = 5


class _Found(NamedTuple):
    """What an input gave. The input itself is let go, with all that its reader kept."""

    calls: list[Call]
    skipped: list[Skipped]
    is_second_hand: bool
    is_useful: bool


def load_apart(paths: Sequence[Path]) -> list[Recording]:
    """A recording for each path. They share their blocks, as the calls of one recording do."""
    interner = Interner()
    loaded = {path: load([path], interner=interner) for path in dict.fromkeys(paths)}
    return [loaded[path] for path in paths]


def load(
    paths: Sequence[Path],
    meter: Meter | None = None,
    meanwhile: Callable[[], object] | None = None,
    interner: Interner | None = None,
    skim: bool = True,
) -> Recording:
    """With `skim`, large transcripts must stay where they are for as long as the recording is used."""
    loader = Loader(paths, interner or Interner())
    shared = loader.shared
    shared.meter, shared.meanwhile = meter or shared.meter, meanwhile or shared.meanwhile
    units = [list(units_of(path)) for path in paths]
    loader.visit_all(dict(chain.from_iterable(units)), skim)
    for path, own in zip(paths, units, strict=True):
        found = [loader.visit(*unit) for unit in own]
        if not any(each.is_useful for each in found):  # A path that the user named must give something.
            problems = [] if is_folder(path) else found[0].skipped
            nothing = f"{path}: no request, session or transcript in this folder"
            raise CtxviewError(str(problems[0]) if problems else nothing)
    recording = loader.recording()
    if not recording.calls:
        raise CtxviewError(str(recording.skipped[-1]))
    return recording


def load_start(paths: Sequence[Path]) -> Recording | None:
    """The first calls of a recording that is so large that it keeps one waiting, if they can be had alone."""
    files = [path for each in paths for path, is_raw_bodies in units_of(each) if not is_raw_bodies]
    if (size := sum(map(size_of, files))) < WORTH_A_PREVIEW:
        return None
    loader = Loader(paths, Interner())
    for path in filter(Path.is_file, files[:_FILES_TRIED]):
        opened = File(path, loader.shared)
        opened.take(opened.source.first_lines(_PREVIEW))
        if opened.calls():
            loader.keep(path, opened)
            return replace(loader.recording(), skipped=[], sides=None, distinct_bytes=size)
    return None


def load_documents(documents: Sequence[bytes], name: str) -> Recording:
    """From JSON in memory, each as a line of a file. Unlike a file, it is read whole or not at all."""
    loader, path = Loader([Path(name)], Interner()), Path(name)
    opened = File(path, loader.shared)
    opened.take(Document(number, json) for number, json in enumerate(documents, 1))
    loader.keep(path, opened)
    recording = loader.recording()
    for problem in recording.skipped:
        raise CtxviewError(f"request {problem.line}: {problem.reason}" if problem.line else problem.reason)
    return recording


def side_names(left: Path, right: Path) -> tuple[str, str]:
    """Short, as long as that tells them apart."""
    if left.name != right.name and left.name and right.name:
        return left.name, right.name
    return str(Path(*left.parts[-2:])), str(Path(*right.parts[-2:]))


class Loader:
    def __init__(self, paths: Sequence[Path], interner: Interner) -> None:
        self.paths, self.shared = paths, Shared(interner)
        self._found: dict[Path, _Found] = {}
        self._names: dict[str, Path] = {}  # One file can be reached by several paths.
        self._named, self._skims = set(paths), False

    def visit_all(self, units: dict[Path, bool], may_skim: bool) -> None:
        meter, sizes = self.shared.meter, {path: size_of(path) for path in units}
        meter.total = sum(sizes.values())
        self._skims = may_skim and meter.total >= WORTH_SKIMMING
        # A named file is read here, as it leads to its companions. Those in a folder are all listed.
        listed = {path: size for path, size in sizes.items() if self._skims and path not in self._named}
        with outlines_of(listed) as outlines:
            for path, is_raw_bodies in units.items():
                self.visit(path, is_raw_bodies, next(outlines) if path in listed else None)
                meter.finish_file(sizes[path])

    def visit(self, path: Path, is_raw_bodies: bool = False, outline: Outline | None = None) -> _Found:
        is_named, path = path in self._named, self.first_name(path)
        if path not in self._found:
            opened = raw_bodies.RawBodies(path, self.shared) if is_raw_bodies else File(path, self.shared)
            if not (self._skims and isinstance(opened, File) and opened.skim(outline)):
                opened.read()
            self.keep(path, opened)
            for companion in opened.companions() if is_named else ():
                self.visit(companion)
        return self._found[path]

    def first_name(self, path: Path) -> Path:
        if path in self._found:
            return path
        return self._names.setdefault(os.path.realpath(path), path)

    def keep(self, path: Path, opened: Input) -> None:
        calls, skipped = opened.calls(), opened.skipped
        is_useful = bool(calls) or opened.holds_results
        if not (is_useful or skipped) and isinstance(opened, File) and (why := opened.why_no_calls()):
            skipped = [why]
        self._found[path] = _Found(calls, skipped, opened.is_second_hand, is_useful)

    def recording(self) -> Recording:
        paths, shared = self.paths, self.shared
        by_trust = sorted(self._found, key=lambda path: self._found[path].is_second_hand)
        held = {path: self._found[path].calls for path in by_trust}
        skipped = [problem for found in self._found.values() for problem in found.skipped]
        skipped += join_results(held, shared.batch_results)
        calls = in_order(once_each(held.values()))
        name = paths[0].name or paths[0].resolve().name
        name += f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        sides = None
        dumps = {own[0]: path for path, own in held.items() if len(own) == 1}
        if len(calls) == 2 and all(call in dumps for call in calls):
            sides = side_names(dumps[calls[0]], dumps[calls[1]])
            name = " and ".join(sides) if len(paths) == 2 else name
        files = {call.session: str(path) for path, own in reversed(held.items()) for call in own}
        calls = with_threads_rebuilt(calls, shared.interner)
        size, in_folder = shared.interner.distinct_bytes + shared.bytes_in_files, any(map(is_folder, paths))
        if self._skims:
            shared.skipped += skipped
            skipped = shared.skipped
        return Recording(
            name,
            calls,
            skipped,
            size,
            sides,
            files,
            in_folder,
            shared.counted,
        )
