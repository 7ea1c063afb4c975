"""Tokens, sums of money, counts and places, as they are written everywhere."""

from __future__ import annotations

from ctxview.render.text import visible


def amount(tokens: int, exact: bool = False) -> str:
    """920, 3.4k, 125k or 1M, with `~` unless the count is exact."""
    if tokens < 1000:
        figure = str(tokens)
    elif tokens < 999_500:
        figure = f"{tokens / 1000:.{1 if tokens < 99_950 else 0}f}".removesuffix(".0") + "k"
    else:
        figure = f"{round(tokens / 1_000_000, 2):g}M"
    return figure if exact else f"~{figure}"


def dollars(usd: float) -> str:
    """With enough decimals that a small sum is not shown as nothing."""
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:,.{2 if usd >= 0.0995 or not usd else 3 if usd >= 0.00995 else 4}f}"


def place(path: str, offset: int | None) -> str:
    return visible(path) + ("" if offset is None else f", byte {offset:,}")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def short_model(model: str) -> str:
    return visible(model.removeprefix("claude-") or "no model")
