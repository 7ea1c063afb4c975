"""Formats durations, token counts, dollars and names for messages."""

import math
from collections.abc import Sequence

SMALLEST_USD = 0.0001  # `dollars` shows a smaller amount in words.


def duration(seconds: float) -> str:
    """Returns text such as `0.4s`, `23s`, `7m 40s`, `3h 5m` or `2d 4h`."""
    if seconds < 0.95:
        return f"{seconds:.1f}s"
    remaining = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)):
        number, remaining = divmod(remaining, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return " ".join(parts[:2]).strip()


def whole_percent(rate: float) -> int:
    """Rounds down, so that a rate just below a target never appears to meet it."""
    return math.floor(round(100 * rate, 6))


def excerpt(text: str, length: int = 60) -> str:
    """Returns the first words of a text, to use as a name for something that has no name."""
    words = " ".join(text[: 20 * length].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def shorten_middle(path: str, length: int) -> str:
    """Shortens a text that ends with a path. The file name stays, unless it alone is too long."""
    if len(path) <= length:
        return path
    file_name = len(path) - max(path.rfind("/"), path.rfind("\\"))
    tail = min(max(file_name, length * 2 // 3), length - 1)
    return f"{path[: length - 1 - tail]}…{path[len(path) - tail :]}"


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(excerpt(name, 40) for name in names[:most]) + more


def amount(tokens: int, exact: bool = False) -> str:
    """Returns text such as `920`, `3.4k`, `125k` or `1M`, with `~` in front unless the count is exact."""
    if tokens < 1000:
        figure = str(tokens)
    elif tokens < 999_500:
        figure = f"{tokens / 1000:.{1 if tokens < 99_950 else 0}f}".removesuffix(".0") + "k"
    else:
        figure = f"{round(tokens / 1_000_000, 2):g}M"
    return figure if exact else f"~{figure}"


def dollars(usd: float) -> str:
    """Formats an amount with enough decimals that a small one is not shown as zero."""
    if 0 < usd < SMALLEST_USD:
        return f"under ${SMALLEST_USD}"
    return f"${usd:,.{2 if usd >= 0.0995 or not usd else 3 if usd >= 0.00995 else 4}f}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
