"""What it costs to send tokens that could have been read from the cache."""

from __future__ import annotations

from ctxview.model.prompt import Prompt
from ctxview.tokens.sizes import Sizes


def miss_cost(prompt: Prompt, sizes: Sizes, read: int, missed: int) -> float | None:
    """US dollars, at list prices, over a hit on the `missed` tokens that follow those `read`."""
    prices, long_prompt = prompt.model.prices, prompt.model.long_prompt
    if not missed:
        return 0.0
    if prices is None:
        return None
    written = [
        (sizes.prefix(mark.covers), prices.write_1h if mark.ttl == "1h" else prices.write_5m)
        for mark in prompt.breakpoints
        if sizes.prefix(mark.covers) >= (prompt.model.minimum or 0)
    ]
    cost, start, end = 0.0, read, read + missed
    for up_to, price in [*written, (end, prices.input)]:
        tokens = max(min(up_to, end) - start, 0)
        cost += tokens * (price - prices.read)
        start += tokens
    return cost * (long_prompt.times if long_prompt and sizes.total > long_prompt.above else 1) / 1_000_000
