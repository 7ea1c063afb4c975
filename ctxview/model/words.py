"""Names, times and rates in a few words, for the messages of every layer."""

import math
from collections.abc import Sequence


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


def excerpt(text: str, length: int = 60) -> str:
    """The opening words, as a name for something that has none."""
    words = " ".join(text[: 20 * length].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(excerpt(name, 40) for name in names[:most]) + more
