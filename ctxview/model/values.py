"""JSON values, and the paths that name places in them."""

from typing import Any, TypeVar

import msgspec

from ctxview.model.errors import Malformed

Json = dict[str, Any]
Steps = tuple[str | int, ...]
T = TypeVar("T")
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def path_of(steps: Steps) -> str:
    """`("tools", 3, "name")` as `tools[3].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def parse(raw: bytes | msgspec.Raw, shape: type[T], place: str = "") -> T:
    """Decode JSON that has passed a syntax check, naming the place where it has the wrong shape."""
    try:
        return msgspec.json.decode(raw, type=shape, strict=False)  # A count saved as 12.0 or "12" is 12.
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).replace("`", "").partition(" - at $")
        where = (place + inner).removeprefix(".")
        problem = problem[:1].lower() + problem[1:]
        raise Malformed(f"{where}: {problem}" if where else problem) from error
