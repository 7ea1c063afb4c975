"""Reads files that are still being written: JSON Lines from where it left off, anything else afresh."""

from __future__ import annotations

import codecs
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from msgspec.structs import replace

from ctxview.formats.claude_code.raw_bodies import RawBodies
from ctxview.formats.documents import STDIN, Document
from ctxview.formats.inputs import File, Input
from ctxview.formats.json_text import is_json, top_level
from ctxview.formats.listing import units_of
from ctxview.formats.load import Loader
from ctxview.formats.reader import Shared
from ctxview.formats.unpacking import GZIP, check_size, decoder_for
from ctxview.model.calls import Recording, Skipped
from ctxview.model.errors import CtxviewError
from ctxview.model.interning import Interner

_CHUNK = 1 << 20
_LANDMARK = 256  # The last bytes read. If they are no longer there, the file was written anew.
_HEAD = 4  # Bytes that tell the encoding.


class _Lines:
    """Bytes in, whole lines out."""

    def __init__(self) -> None:
        self._decoder: codecs.IncrementalDecoder | None = None
        self._pending, self._number = bytearray(), 1

    def split(self, chunk: bytes) -> Iterator[Document]:
        if self._decoder is None:
            self._pending += chunk
            if len(self._pending) < _HEAD:
                return
            chunk, self._pending = bytes(self._pending), bytearray()
            self._decoder = decoder_for(chunk, errors="surrogateescape")
        *ends, rest = self._decoder.decode(chunk).encode(errors="surrogateescape").split(b"\n")
        for end in ends:
            self._pending += end
            yield from self.rest()
            self._number += 1
        self._pending += rest
        check_size(len(self._pending))

    def rest(self) -> Iterator[Document]:
        line, self._pending = bytes(self._pending), bytearray()
        if line.strip():
            yield Document(self._number, line)

    def whole_rest(self) -> Iterator[Document]:
        """A last line that lacks only its line end."""
        if self._pending.rstrip().endswith((b"}", b"]")) and is_json(bytes(self._pending)):
            yield from self.rest()


class _Unfinished(File):
    _is_lines: bool | None = None  # Known once there is a first line.

    def why_no_calls(self) -> Skipped | None:
        """Calls may yet come, unless it holds something else. Claude Code opens with rows of many types."""
        fields = top_level(self._passed[0].json) if self._passed else None
        is_row = fields and "type" in fields and fields.keys() & {"sessionId", "session_id", "messageId"}
        return None if fields is None or is_row else super().why_no_calls()

    def _goes_by_lines(self, line: Document) -> bool:
        if self._is_lines is None:
            self._is_lines = is_json(line.json) or line.json.rstrip().endswith(b"}")
        return self._is_lines


class GrowingFile(_Unfinished):
    def __init__(self, path: Path, shared: Shared) -> None:
        super().__init__(path, shared)
        self._stamp: tuple[int, int] | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.forget()
        self._lines, self._offset, self._landmark = _Lines(), 0, b""
        self._is_lines = None

    def read(self) -> bool:
        with suppress(OSError):  # It may be gone for a moment, while it is replaced.
            stat = self.source.path.stat()
            if self._stamp == (stamp := (stat.st_size, stat.st_mtime_ns)):
                return False
            self._stamp = stamp
            with self.source.open() as stream:
                stream.seek(self._offset - len(self._landmark))
                if self._is_lines is False or stream.read(len(self._landmark)) != self._landmark:
                    self._start_over()
                    stream.seek(0)
                self.take(takewhile(self._goes_by_lines, self._new_lines(stream)))
            return self._is_lines is not False or super().read()
        return False

    def _new_lines(self, stream: io.BufferedReader[Any]) -> Iterator[Document]:
        if not self._offset and stream.peek(2).startswith(GZIP):
            self._is_lines = False
            return
        while chunk := stream.read(_CHUNK):
            self._offset += len(chunk)
            self._landmark = (self._landmark + chunk)[-_LANDMARK:]
            yield from self._lines.split(chunk)
        yield from self._lines.whole_rest()


class Pipe(_Unfinished):
    """A thread does the waiting, so that all that has arrived is taken in one go."""

    def __init__(self, path: Path, shared: Shared) -> None:
        super().__init__(path, shared)
        self.has_ended = False
        self._lines = _Lines()
        self._chunks: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.source.reading(), self.source.open() as stream:
            # Not through the buffer, whose lock Python needs at exit.
            while chunk := os.read(stream.fileno(), _CHUNK):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def read(self) -> bool:
        chunks = [self._chunks.get() for _ in range(self._chunks.qsize())]
        for chunk in chunks:
            self.has_ended = not chunk
            self.take(
                takewhile(self._goes_by_lines, self._lines.split(chunk) if chunk else self._lines.rest())
            )
        if self._is_lines is False:
            raise CtxviewError(
                f"{self.source.name}: in a pipe, only JSON Lines can be followed; leave out --follow"
            )
        return bool(chunks)


class Follower(Loader):
    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(paths, Interner())
        self._inputs: dict[Path, Input] = {}

    @property
    def has_ended(self) -> bool:
        opened = self._inputs.values()
        return bool(opened) and all(isinstance(each, Pipe) and each.has_ended for each in opened)

    def poll(self) -> Recording | None:
        """None if nothing has changed. A request that still waits for its reply is held back."""
        units = [unit for path in self.paths for unit in units_of(path)]
        changed, seen = False, set()
        for path, is_raw_bodies in units:  # It grows by the companions.
            if (path := self.first_name(path)) in seen:
                continue
            seen.add(path)
            if path not in self._inputs:
                is_pipe = path == STDIN or path.is_fifo()
                kind = RawBodies if is_raw_bodies else Pipe if is_pipe else GrowingFile
                self._inputs[path] = kind(path, self.shared)
            opened = self._inputs[path]
            if opened.read():
                changed = True
                self.keep(path, opened)
            units += ((companion, False) for companion in opened.companions() if path in self.paths)
        if not changed:
            return None
        recording = self.recording()
        latest = {(call.session, call.agent): call for call in recording.calls}
        calls = [
            call
            for call in recording.calls
            if not (call.pending and latest[call.session, call.agent] is call)
        ]
        return replace(recording, calls=calls, sides=None)
