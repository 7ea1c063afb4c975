"""Reads files that are still growing. JSON Lines are read from the last position, and other files in full."""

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

from ctxview.domain.calls import Recording, Skipped
from ctxview.ingest.claude_code.raw_bodies import RawBodies
from ctxview.ingest.detect import Input, InputFile
from ctxview.ingest.discovery import inputs_in
from ctxview.ingest.documents import STDIN, Document
from ctxview.ingest.interning import Interner
from ctxview.ingest.loader import Loader
from ctxview.ingest.program_output import is_program_output
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.streams import GZIP, NULS, check_next_line, check_size, decoder_for
from ctxview.ingest.timeline import Timeline
from ctxview.util.errors import CtxviewError
from ctxview.util.json import is_json, top_level

_CHUNK = 1 << 20
_LAST_BYTES = 256  # This many of the last bytes read are kept. If they change, the file was rewritten.
_HEAD = 4  # This many bytes are needed to detect the encoding.


class _Lines:
    """Splits chunks of bytes into complete lines."""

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
        """Yields the last line if it is complete JSON and lacks only its line break."""
        if self._pending.rstrip().endswith((b"}", b"]")) and is_json(bytes(self._pending)):
            yield from self.rest()


class _Unfinished(InputFile):
    _is_lines: bool | None = None  # None until the first line has been read.

    def why_no_calls(self) -> Skipped | None:
        """Returns None if calls may still come. Claude Code starts a transcript with rows of many types."""
        fields = top_level(self._unrecognised[0].json) if self._unrecognised else None
        is_row = fields and "type" in fields and fields.keys() & {"sessionId", "session_id", "messageId"}
        return None if fields is None or is_row else super().why_no_calls()

    def _is_json_lines(self, line: Document) -> bool:
        if self._is_lines is None:
            self._is_lines = is_json(line.json) or (
                line.json.rstrip().endswith(b"}") and not is_program_output(line.json)
            )
        return self._is_lines


class GrowingFile(_Unfinished):
    def __init__(self, path: Path, state: LoadState) -> None:
        super().__init__(path, state)
        self._stamp: tuple[int, int] | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.forget()
        self._lines, self._offset, self._last_bytes = _Lines(), 0, b""
        self._is_lines = None

    def read(self) -> bool:
        with suppress(OSError):  # The file may be missing for a moment while it is replaced.
            stat = self.source.path.stat()
            if self._stamp == (stamp := (stat.st_size, stat.st_mtime_ns)):
                return False
            self._stamp = stamp
            with self.source.open() as stream:
                stream.seek(self._offset - len(self._last_bytes))
                if self._is_lines is False or stream.read(len(self._last_bytes)) != self._last_bytes:
                    self._start_over()
                    stream.seek(0)
                self.take(takewhile(self._is_json_lines, self._new_lines(stream)))
            return self._is_lines is not False or super().read()
        return False

    def _new_lines(self, stream: io.BufferedReader[Any]) -> Iterator[Document]:
        if not self._offset and stream.peek(4).startswith((GZIP, NULS)):
            self._is_lines = False
            return
        check_next_line(stream)
        while chunk := stream.read(_CHUNK):
            self._offset += len(chunk)
            self._last_bytes = (self._last_bytes + chunk)[-_LAST_BYTES:]
            yield from self._lines.split(chunk)
        yield from self._lines.whole_rest()


class Pipe(_Unfinished):
    """A followed pipe. A thread does the waiting, so `read` takes all that has arrived without blocking."""

    def __init__(self, path: Path, state: LoadState) -> None:
        super().__init__(path, state)
        self.has_ended = False
        self._lines = _Lines()
        self._chunks: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.source.reading(), self.source.open() as stream:
            # This bypasses the buffer, because Python needs the buffer's lock at exit.
            while chunk := os.read(stream.fileno(), _CHUNK):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def read(self) -> bool:
        chunks = [self._chunks.get() for _ in range(self._chunks.qsize())]
        for chunk in chunks:
            self.has_ended = not chunk
            lines = self._lines.split(chunk) if chunk else self._lines.rest()
            self.take(takewhile(self._is_json_lines, lines))
        if self._is_lines is False:
            raise CtxviewError(
                f"{self.source.name}: only JSON Lines can be followed in a pipe; omit --follow"
            )
        return bool(chunks)


class TailLoader(Loader):
    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(paths, Interner())
        self._inputs: dict[Path, Input] = {}
        self._timeline = Timeline(self.state.interner)

    @property
    def has_ended(self) -> bool:
        opened = self._inputs.values()
        return bool(opened) and all(isinstance(each, Pipe) and each.has_ended for each in opened)

    def poll(self) -> Recording | None:
        """Returns the recording, or None if nothing has changed. Requests still in progress are left out.

        The list of calls is new each time, and a call that has not changed is the same object as before.
        """
        outdated = len(self.state.rebuilder.outdated)
        if not self._read_inputs():
            return None
        if len(self.state.rebuilder.outdated) > outdated:  # A row may complete a request of another file.
            for path in self._found:
                self.keep(path, self._inputs[path])
        by_file, skipped = self._calls_by_file()
        calls = self._timeline.update(by_file)
        return self._recording_of(
            calls, skipped, {path: self._timeline.sessions_in(path) for path in by_file}
        )

    def _read_inputs(self) -> bool:
        """Returns whether any input had something new."""
        units = [unit for path in self.paths for unit in inputs_in(path).inputs]
        self.note_body_files(path for path, _ in units)
        changed = False
        seen: dict[Path, None] = {}
        for following, (path, is_raw_bodies) in enumerate(units, 1):  # The loop adds companions to this list.
            if (path := self.first_name(path)) in seen:
                continue
            seen[path] = None
            if self.is_read_as_body(path):
                continue
            if path not in self._inputs:
                self._inputs[path] = self._opened(path, is_raw_bodies)
            opened = self._inputs[path]
            if opened.read():
                changed = True
                self.keep(path, opened)
            if path in self.paths:
                units[following:following] = [(companion, False) for companion in opened.companions()]
        if changed:  # The files are put in the order of a fresh load, whenever each of them appeared.
            self._found = {path: self._found[path] for path in seen if path in self._found} | self._found
        return changed

    def _opened(self, path: Path, is_raw_bodies: bool) -> Input:
        if is_raw_bodies:
            return RawBodies(path, self.state)
        return Pipe(path, self.state) if path == STDIN or path.is_fifo() else GrowingFile(path, self.state)
