"""Finds the records in a program's output: lines of JSON, printed spans, and the SDK's debug lines.

Each line may follow a prefix, such as a time, or be inside an object of CloudWatch, Docker or a JSON logger.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from ctxview.ingest.envelopes import events_in, is_page, is_unfinished, line_in, time_in
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, decoded, is_json, items_of
from ctxview.util.literals import literal_as_json

if TYPE_CHECKING:
    from ctxview.ingest.documents import Document

# A time and what follows it, or the name of a service in `docker compose logs`.
_PREFIX = rb"(?:\[?\d{4}-\d\d-\d\d[T ][^{\n]{0,300}|[\w.-]{1,80} +\| (?:\d[^{\n]{0,300})?)"
_SDK_LINE = rb'(?:[^\s{"].{0,300}?)??(?:Request options: \{|HTTP Response: [A-Z]+ |Encountered \S*Exception)'
# The first fields of a span from Python, of a span from Node.js, and of LiteLLM's payload.
_PRINTED = (
    rb'\{\s+(?:"name": .*\s+"context": \{|resource: |traceId: |"id": .*\s+"(?:litellm_call_id|trace_id)": )'
)
_ANY_RECORD = rb'(?m)^(?:%s|%s|%s\{(?: ?"|\s))' % (_SDK_LINE, _PRINTED, _PREFIX)
_BEFORE_OBJECT = rb"%s?(?=\{)" % _PREFIX
_KUBERNETES = rb"\d{4}-\S+ std(?:out|err) ([PF]) "  # P marks a part of a long line, and F its end.


class SdkLine(msgspec.Struct):
    sdk_line: str
    time: Any = None  # From the object that wrapped the line.


def is_program_output(start: bytes) -> bool:
    return re.search(_ANY_RECORD, start) is not None


class RecordFinder:
    """Takes one line at a time. Lines of plain text are the program's own, and are dropped."""

    def __init__(self, is_record: Callable[[Fields], object]) -> None:
        self._is_record = is_record
        self._unfinished: list[bytes] = []  # The parts so far of a long line that a container's log split.
        self._block: list[bytes] = []  # The lines so far of a record that is printed on several lines.
        self._block_start: Document | None = None
        self._prefix_spaces = 0  # The number of spaces in the prefix of each of those lines.

    def records_in(self, line: Document, time: Any = None) -> Iterator[Document]:
        """Yields the records that this line completes. A debug line becomes an `SdkLine`."""
        if line.json.startswith(b"[") and is_json(line.json):
            for item in line.parts(items_of(line.json)):
                yield from self.records_in(item)
        elif line.json.startswith(b"{") and (fields := decoded(line.json, Fields)) is not None:
            yield from self._in_object(line, fields)
        elif part := re.match(_KUBERNETES, line.json):
            yield from self._in_part(line, line.json[part.end() :].rstrip(b"\r\n"), part[1] == b"P", time)
        else:
            for text in line.json.splitlines():  # A carriage return also ends a line, as in a progress bar.
                yield from self._in_text(replace(line, json=text), time)

    def rest(self) -> Iterator[Document]:
        """Yields the record that is being printed, which is damaged unless its last line has come."""
        if self._block_start:
            block = b"\n".join(self._block)
            is_from_node = re.match(rb"\{\s+\w+: ", block)
            json = literal_as_json(block.decode(errors="replace")) if is_from_node else block
            record, self._block_start = replace(self._block_start, json=json), None
            yield record

    def _in_object(self, line: Document, fields: Fields) -> Iterator[Document]:
        if self._is_record(fields):
            yield line
        elif (events := events_in(fields)) or is_page(fields):
            for event in line.parts(events, "event"):
                yield from self.records_in(event)
        elif (text := line_in(fields)) is not None:
            yield from self._in_part(line, text.encode(), is_unfinished(fields), time_in(fields))
        else:
            yield line

    def _in_part(self, line: Document, text: bytes, has_more: bool, time: Any) -> Iterator[Document]:
        self._unfinished.append(text)
        if not has_more:
            whole, self._unfinished = b"".join(self._unfinished), []
            yield from self.records_in(replace(line, json=whole, label=line.label or "message: "), time)

    def _in_text(self, line: Document, time: Any) -> Iterator[Document]:
        text = line.json
        after_prefix = text.split(b" ", self._prefix_spaces)[-1]
        if self._block_start and after_prefix.startswith((b" ", b"\t", b"}")):
            self._block.append(after_prefix)
            if after_prefix.startswith(b"}"):
                yield from self.rest()
        elif text == b"}" and not self._block:
            raise Malformed("the file starts in the middle of a record")
        elif re.match(_SDK_LINE, text):
            yield replace(line, json=msgspec.json.encode(SdkLine(text.decode(errors="replace"), time)))
        elif prefix := re.match(_BEFORE_OBJECT, text):
            record = replace(line, json=text[prefix.end() :].rstrip())
            if record.json == b"{":
                yield from self.rest()
                self._block, self._block_start, self._prefix_spaces = [b"{"], record, prefix[0].count(b" ")
            elif fields := decoded(record.json, Fields):
                yield from self._in_object(record, fields)
            elif re.match(rb'\{ ?"', record.json):
                yield record  # The caller repairs it, or reports the damage.
