"""JSON as it is found in files: its fields unparsed, its flaws mended or named."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

# JavaScript writes half a surrogate pair when it cuts a string, and msgspec refuses one.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_NOT_SPACE = re.compile(r"\S")
BINARY = "base64_string"  # Bytes become an object with this key, as in Ruby's JSON cassettes.
Fields = dict[str, Raw]


def top_level(document: bytes | Raw) -> Fields:
    """An object's fields, unparsed. Empty for any other value."""
    try:
        return msgspec.json.decode(document, type=Fields)
    except msgspec.ValidationError:
        return {}


def items_of(document: bytes | Raw | None) -> list[Raw]:
    """An array's items, unparsed. Empty for any other value."""
    try:
        return [] if document is None else msgspec.json.decode(document, type=list[Raw])
    except msgspec.ValidationError:
        return []


def without_lone_surrogates(content: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", content)


def decoded(content: bytes, shape: Any = Any) -> Any:
    """None if it is not JSON of that shape."""
    try:
        try:
            return msgspec.json.decode(content, type=shape)
        except msgspec.DecodeError:
            return msgspec.json.decode(without_lone_surrogates(content), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def is_json(content: bytes) -> bool:
    return decoded(content, Raw) is not None


def whole_values(text: str) -> Iterator[tuple[int, int]]:
    """Where each of the values that follow one another starts and ends, up to the first that is damaged."""
    end = 0
    while found := _NOT_SPACE.search(text, end):
        try:
            _, end = json.JSONDecoder().raw_decode(text, found.start())
        except ValueError:
            return
        yield found.start(), end


def syntax_problem(content: bytes) -> tuple[int, str]:
    """The line, from 0, and the cause. The standard library's parser tells these; msgspec's does not."""
    try:
        json.loads(content.decode(errors="replace").rstrip(), parse_int=float)
        content.decode()
    except json.JSONDecodeError as error:
        return error.lineno - 1, _describe(error)
    except UnicodeDecodeError:
        return 0, "the text is not UTF-8; save the file as UTF-8"
    return 0, "not valid JSON: it holds NaN, Infinity or a number out of range"


def _describe(error: json.JSONDecodeError) -> str:
    if error.doc[error.pos : error.pos + 1] == "'":
        return f"a Python repr, not JSON: single quotes at column {error.colno}; write it with json.dumps"
    if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
        return "not valid JSON: it is cut off"
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at').lower()}"
