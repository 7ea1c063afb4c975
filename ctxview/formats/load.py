"""Reads files and folders into one recording."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Protocol

import msgspec

from ctxview.formats.claude_code.reader import TranscriptReader
from ctxview.formats.documents import STDIN, Document, Source
from ctxview.formats.native import NativeReader, top_level
from ctxview.model.calls import Call, Recording, Skipped
from ctxview.model.errors import CtxviewError
from ctxview.model.interning import Interner

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".gz")  # In a folder; a named file may have any.
_MERGED = ("usage", "agent", "after_compaction", "applied_edits", "miss_reason")


class Reader(Protocol):
    def recognises(self, document: Document) -> bool: ...

    def read(self, source: Source, documents: Iterable[Document]) -> Iterator[Call]: ...

    def companions(self, path: Path, calls: list[Call]) -> Iterable[Path]:
        """Other files that belong to the same session."""


def load_apart(paths: Sequence[Path]) -> list[Recording]:
    """A recording for each path. They share their blocks, as the calls of one recording do."""
    interner = Interner()
    loaded = {path: load([path], interner) for path in dict.fromkeys(paths)}
    return [loaded[path] for path in paths]


def load(paths: Sequence[Path], interner: Interner | None = None) -> Recording:
    loader = _Loader(interner or Interner())
    for path in paths:
        loader.add(path)
    name = paths[0].name or paths[0].resolve().name
    name += f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    calls = _in_order(_once_each(loader.files.values()))
    sides = None
    dumps = {held[0]: path for path, held in loader.files.items() if len(held) == 1}
    if len(calls) == 2 and all(call in dumps for call in calls):
        sides = side_names(dumps[calls[0]], dumps[calls[1]])
        name = " and ".join(sides) if len(paths) == 2 else name
    files = {call.session: str(path) for path, held in reversed(loader.files.items()) for call in held}
    is_folder = any(path != STDIN and path.is_dir() for path in paths)
    return Recording(name, calls, loader.skipped, loader.interner.distinct_bytes, sides, files, is_folder)


def side_names(left: Path, right: Path) -> tuple[str, str]:
    """Short, as long as that tells them apart."""
    if left.name != right.name and left.name and right.name:
        return left.name, right.name
    return str(Path(*left.parts[-2:])), str(Path(*right.parts[-2:]))


class _Loader:
    def __init__(self, interner: Interner) -> None:
        self.interner = interner
        self.files: dict[Path, list[Call]] = {}
        self.skipped: list[Skipped] = []
        self._readers: list[Reader] = [TranscriptReader(self.interner), NativeReader(self.interner)]
        self._holds_calls: dict[Path, bool] = {}

    def add(self, path: Path) -> None:
        """A path that the user named must give at least one call."""
        if path != STDIN and path.is_dir():
            if not sum(map(self._file, _files_in(path))):
                raise CtxviewError(f"{path}: no request, session or transcript in this folder")
            return
        problems = len(self.skipped)
        if not self._file(path):
            raise CtxviewError(str(self.skipped[min(problems, len(self.skipped) - 1)]))

    def _file(self, path: Path) -> bool:
        identity = path.resolve()
        if identity in self._holds_calls:
            return self._holds_calls[identity]
        source = Source(path)
        calls: list[Call] = []
        companions: list[Path] = []
        try:
            reader, documents = self._recognise(source)
            if reader:
                calls.extend(reader.read(source, documents))
                companions.extend(reader.companions(path, calls))
        except OSError as error:
            source.skip(None, (error.strerror or str(error)).lower())
        except (EOFError, zlib.error):
            source.skip(None, "the gzip data is damaged or cut off")
        except UnicodeDecodeError as error:
            source.skip(None, f"not a text file in UTF-8 or UTF-16 (byte {error.start})")
        except RecursionError:
            source.skip(None, "the data is nested too deeply")
        if not calls and not source.skipped:
            source.skip(None, "no API call is recorded in it")
        self.files[path] = calls
        self.skipped += source.skipped
        self._holds_calls[identity] = bool(calls)
        for companion in companions:
            self._file(companion)
        return bool(calls)

    def _recognise(self, source: Source) -> tuple[Reader | None, Iterable[Document]]:
        """The reader for the first document that one knows, and the documents from the start."""
        documents = source.documents()
        passed: list[Document] = []
        for document in documents:
            readers = source.attempt(lambda doc: [r for r in self._readers if r.recognises(doc)], document)
            if readers:
                return readers[0], chain(passed, [document], documents)
            if readers is not None:
                passed.append(document)
        if passed and not source.skipped:
            source.skip(passed[0].line, source.attempt(_what_it_is, passed[0]) or "")
        return None, ()


def _what_it_is(document: Document) -> str:
    fields = top_level(document.json)
    if "content" in fields and "usage" in fields:
        return "this is a response; ctxview needs the request that was sent"
    found = f"found an object with {', '.join(list(fields)[:5])}" if fields else "found none"
    return f'not a request: expected an object with "messages", or a list of them; {found}'


def _files_in(folder: Path) -> list[Path]:
    """Sessions come before their subagents, whose requests can build on theirs."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES and not path.name.endswith(".meta.json") and path.is_file()
    )
    return sorted(found, key=lambda path: (path.name.startswith("agent-"), path))


def _once_each(files: Collection[list[Call]]) -> list[Call]:
    """A resumed session repeats calls in a new file, and a wire log and a transcript can hold the same."""
    kept: dict[object, Call] = {}
    are_dumps = all(len(calls) <= 1 for calls in files)  # Two alike are there to be compared.
    for calls in files:
        uses = Counter(call.reply_id for call in calls)
        twins: Counter[Hashable] = Counter()  # Within one file, each is a call of its own.
        for call in calls:
            key: Hashable = call
            # Mocks and redacted logs give every reply one id, which then tells nothing.
            if call.reply_id and call.claude_code and uses[call.reply_id] == 1:
                key = call.reply_id
            elif (call.time or call.reply_id) and len(files) > 1 and not are_dumps:
                content = _content(call)
                twins[content] += 1
                key = (content, twins[content])
            kept[key] = _merged(kept[key], call) if key in kept else call
    return list(kept.values())


def _content(call: Call) -> Hashable:
    request = call.request
    rest = msgspec.json.encode([request.model, request.params, call.usage], order="sorted")
    return call.time, call.reply_id, request.tools, request.system, request.history, rest


def _merged(first: Call, again: Call) -> Call:
    fuller, other = (again, first) if first.request.gap and not again.request.gap else (first, again)
    return replace(fuller, **{name: getattr(fuller, name) or getattr(other, name) for name in _MERGED})


def _in_order(calls: list[Call]) -> list[Call]:
    """By time. A call without one stays behind the call that it followed."""
    moments, latest = {}, float("-inf")
    for call in calls:
        latest = moments[call] = call.time.timestamp() if call.time else latest
    return sorted(calls, key=moments.__getitem__)
