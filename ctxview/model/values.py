"""JSON values, and the paths that name places in them."""

import math
from typing import Any, TypeVar

import msgspec

from ctxview.model.errors import Malformed

Json = dict[str, Any]
Steps = tuple[str | int, ...]
T = TypeVar("T")


def compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def duration(seconds: float) -> str:
    """`0.4s`, `23s`, `7m 40s`, `3h 5m` or `2d 4h`."""
    if seconds < 0.95:
        return f"{seconds:.1f}s"
    left = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)):
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return " ".join(parts[:2]).strip()


def whole_percent(rate: float) -> int:
    """Rounded down, so that what is under a target never shows as on it."""
    return math.floor(round(100 * rate, 6))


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
