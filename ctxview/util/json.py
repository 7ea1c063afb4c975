"""JSON values and paths, and parsing JSON that may be damaged."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from ctxview.util.errors import Malformed

Json = dict[str, Any]
Steps = tuple[str | int, ...]
T = TypeVar("T")
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# JavaScript can leave half a surrogate pair when it cuts a string, and msgspec rejects that.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_MAY_BE_SURROGATE = re.compile(rb"\\u[dD]")  # This is many times as fast to search for as `_ESCAPE`.
_NOT_SPACE = re.compile(r"\S")
BINARY = "base64_string"  # Bytes become an object with this key, as in Ruby's JSON cassettes.
Fields = dict[str, Raw]
Items = list[Raw]
NULL = Raw(b"null")
_FIELDS, _ITEMS = msgspec.json.Decoder(Fields), msgspec.json.Decoder(Items)
encode = msgspec.json.Encoder().encode  # This is faster than `msgspec.json.encode`.
_DECODERS: dict[object, msgspec.json.Decoder[Any]] = {}


def compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_text(value: object) -> str:
    return value if isinstance(value, str) else compact(value)


def plain_name(name: str) -> str:
    """Returns the same text for the keys `session_id` and `sessionId`."""
    return name.replace("_", "").lower()


def request_json(request: object) -> bytes:
    """Encodes the arguments of an SDK call."""
    return msgspec.json.encode(request, enc_hook=_as_sent)


def _as_sent(value: Any) -> Any:
    """Converts a value to JSON types. A history often contains SDK objects from an earlier response."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it contains a value of type {type(value).__name__}")


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


@lru_cache(maxsize=4096)  # Every conversation has blocks at the same paths.
def path_of(steps: Steps) -> str:
    """Turns `("tools", 3, "name")` into `tools[3].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def parse(raw: bytes | msgspec.Raw, shape: type[T], place: str = "") -> T:
    """Decodes JSON whose syntax is valid. Raises `Malformed` with the path if a value has the wrong type."""
    try:
        decoder = _DECODERS[shape]
    except KeyError:
        # It is not strict, so a count saved as 12.0 or "12" is 12.
        decoder = _DECODERS[shape] = msgspec.json.Decoder(shape, strict=False)
    try:
        value: T = decoder.decode(raw)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).replace("`", "").partition(" - at $")
        where = (place + inner).removeprefix(".")
        problem = problem[:1].lower() + problem[1:]
        raise Malformed(f"{where}: {problem}" if where else problem) from error
    return value


def top_level(document: bytes | Raw) -> Fields:
    """Returns the unparsed fields of a JSON object, or no fields for any other value."""
    try:
        return _FIELDS.decode(document)
    except msgspec.ValidationError:
        return {}


def items_of(document: bytes | Raw | None) -> list[Raw]:
    """Returns the unparsed items of a JSON array, or no items for any other value."""
    try:
        return [] if document is None else _ITEMS.decode(document)
    except msgspec.ValidationError:
        return []


def without_lone_surrogates(content: bytes) -> bytes:
    if not _MAY_BE_SURROGATE.search(content):
        return content
    return _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", content)


def decoded(content: bytes, shape: Any = Any) -> Any:
    """Returns the decoded value, or None if the content is not JSON of that shape."""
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
    """Yields the start and end of each JSON value in the text, and stops at the first damaged one."""
    end = 0
    while found := _NOT_SPACE.search(text, end):
        try:
            _, end = json.JSONDecoder().raw_decode(text, found.start())
        except ValueError:
            return
        yield found.start(), end


def syntax_problem(content: bytes) -> tuple[int, str]:
    """Returns the line (from 0) and the cause of a syntax error. It uses `json`, as msgspec gives neither."""
    try:
        json.loads(content.decode(errors="replace").rstrip(), parse_int=float)
        content.decode()
    except json.JSONDecodeError as error:
        return error.lineno - 1, _describe(error)
    except UnicodeDecodeError:
        return 0, "the text is not UTF-8; save the file as UTF-8"
    return 0, "not valid JSON: the text contains NaN, Infinity or a number that is out of range"


def _describe(error: json.JSONDecodeError) -> str:
    if error.doc[error.pos : error.pos + 1] == "'":
        return f"single quotes at column {error.colno} suggest a Python repr, not JSON; save with json.dumps"
    if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
        return "not valid JSON: the text is cut off"
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at').lower()}"
