"""The encoding of the JSON documents, and the fields that they share."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import msgspec

from ctxview.domain.calls import Skipped
from ctxview.domain.location import Location

if TYPE_CHECKING:
    from ctxview.output.json.schema import LocationJson, SkippedJson, SourceJson
    from ctxview.util.source_files import SourceLine

SCHEMA = 1
_Usd = TypeVar("_Usd", float, float | None)
_BATCH = 100
_ESCAPE = "ctxview-json-escape"


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_ESCAPE, _escaped)  # This is several times as fast as a regular expression.


def rounded(usd: _Usd) -> _Usd:
    return usd and round(usd, 8)


def json_parts(document: Mapping[str, object]) -> Iterator[bytes]:
    """Yields `json_text` in pieces. A field may be an iterator, so that its items are never all in memory."""
    for number, (name, value) in enumerate(document.items()):
        yield b",\n" if number else b"{\n"
        items = value if isinstance(value, Iterator) else None
        text = json_text({name: list(islice(items, _BATCH)) if items else value})[2:-2]
        while items and (batch := list(islice(items, _BATCH))):
            yield text.removesuffix(b"\n  ]") + b","
            text = json_text({"": batch})[len(b'{\n  "": [') : -2]
        yield text
    yield b"\n}"


def json_text(document: Mapping[str, object]) -> bytes:
    """Returns indented JSON in ASCII, so that no recorded character reaches a terminal unescaped."""
    try:
        text = msgspec.json.format(msgspec.json.encode(document), indent=2)
    except (UnicodeEncodeError, OverflowError):
        # A file name is not UTF-8, or a token count is far larger than any that the API reports.
        return json.dumps(document, indent=2).encode()
    return (text if text.isascii() else text.decode().encode("ascii", _ESCAPE)).replace(b"\x7f", rb"\u007f")


def path_json(location: Location | None) -> str | None:
    return None if location is None else str(location)


def location_json(location: Location | None) -> LocationJson:
    return {"path": path_json(location), "offset": location.offset if location else None}


def source_json(source: SourceLine | None) -> SourceJson | None:
    return source and {"file": source.file, "line": source.line}


def skipped_json(skipped: Iterable[Skipped]) -> list[SkippedJson]:
    return [
        {"file": each.file, "line": each.line, "reason": each.reason, "count": each.count} for each in skipped
    ]
