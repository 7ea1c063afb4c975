"""What all the JSON documents have in common."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from ctxview.model.values import Json

SCHEMA = 1
_BATCH = 100


def rounded(usd: float | None) -> float | None:
    return usd and round(usd, 8)


def json_parts(document: Json) -> Iterator[bytes]:
    """The same as `json_text`. A field may be an iterator, whose items are then never all in memory."""
    for number, (name, value) in enumerate(document.items()):
        yield b",\n" if number else b"{\n"
        items = value if isinstance(value, Iterator) else None
        text = json_text({name: list(islice(items, _BATCH)) if items else value})[2:-2]
        while items and (batch := list(islice(items, _BATCH))):
            yield text.removesuffix(b"\n  ]") + b","
            text = json_text({"": batch})[len(b'{\n  "": [') : -2]
        yield text
    yield b"\n}"


def json_text(document: Json) -> bytes:
    """Indented, and in ASCII, so that no recorded character reaches a terminal as it is."""
    try:
        text = msgspec.json.format(msgspec.json.encode(document), indent=2)
    except (
        UnicodeEncodeError,
        OverflowError,
    ):  # A file's name that is not UTF-8, or a count that no API gave.
        return json.dumps(document, indent=2).encode()
    if text.isascii() and b"\x7f" not in text:
        return text
    return re.sub(rb"[\x7f-\xff]+", lambda run: json.dumps(run[0].decode())[1:-1].encode(), text)
