"""Finds the records in a program's output: the SDK's debug lines, printed records, and JSON after a time."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from ctxview.util.literals import literal_as_json

_SDK_LINE = rb'(?:[^\s{"].{0,300}?)??(?:Request options: \{|HTTP Response: [A-Z]+ |Encountered \S*Exception)'
_TIMED_JSON = rb'\[?\d{4}-\d\d-\d\d[T ][^{\n]{0,300}(?=\{ ?")'
_PYTHON_SPAN, _NODE_SPAN = rb'\{\s+"name": .*\s+"context": \{', rb"\{\s+(?:resource|traceId): "
_LITELLM_PAYLOAD = rb'\{\s+"id": .*\s+"(?:litellm_call_id|trace_id)": '
_ANY_RECORD = re.compile(
    b"^(?:%s)" % b"|".join((_SDK_LINE, _TIMED_JSON, _PYTHON_SPAN, _NODE_SPAN, _LITELLM_PAYLOAD)), re.MULTILINE
)


def is_text_log(start: bytes) -> bool:
    return _ANY_RECORD.search(start) is not None


def records_in(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yields the line number and the JSON of each record. A debug line becomes `{"message": LINE}`."""
    block: list[bytes] = []
    first = 0
    # A carriage return also ends a line, as in a progress bar.
    parts = (
        (number, part) for number, line in enumerate(lines, 1) for part in line.splitlines(keepends=True)
    )
    for number, line in parts:
        if block and line.startswith((b" ", b"}")):
            block.append(line)
            if line.startswith(b"}"):
                yield first, _block_json(block)
                block = []
        elif line.rstrip() == b"{":
            if block:  # The one before was cut off.
                yield first, _block_json(block)
            block, first = [line], number
        elif re.match(_SDK_LINE, line):
            yield number, msgspec.json.encode({"message": line.decode(errors="replace").rstrip()})
        elif prefix := re.match(_TIMED_JSON + rb'|(?=\{")', line):
            yield number, line[prefix.end() :]
    if block:
        yield first, _block_json(block)


def _block_json(lines: list[bytes]) -> bytes:
    block = b"".join(lines)
    return literal_as_json(block.decode(errors="replace")) if re.match(_NODE_SPAN, block) else block
