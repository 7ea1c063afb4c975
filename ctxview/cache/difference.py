"""The first place where two blocks differ, down to the character."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, NamedTuple

from ctxview.model.blocks import VERBATIM, content_blocks, significant
from ctxview.model.values import Steps, compact

# The order of a block's own fields does not reach the model, so they are compared as it reads them.
_READING_ORDER = ("type", "name", "description", "id", "tool_use_id", "text", "thinking")
_STRIDE = 4096


class Difference(NamedTuple):
    steps: Steps  # In the later value.
    before: Any  # None where one side has nothing.
    after: Any


def first_different_index(before: str, after: str) -> int:
    """The length of the shorter, if it is the start of the other."""
    start, shorter = 0, min(len(before), len(after))
    while start + _STRIDE <= shorter and before[start : start + _STRIDE] == after[start : start + _STRIDE]:
        start += _STRIDE
    return next((index for index in range(start, shorter) if before[index] != after[index]), shorter)


def first_difference(before: Any, after: Any, steps: Steps = (), verbatim: bool = False) -> Difference | None:
    if isinstance(before, dict) and isinstance(after, dict):
        return _in_data(before, after, steps) if verbatim else _in_envelope(before, after, steps)
    if isinstance(before, list) and isinstance(after, list):
        for index, (old, new) in enumerate(zip(before, after, strict=False)):
            if found := first_difference(old, new, (*steps, index), verbatim):
                return found
        shared = min(len(before), len(after))
        left_over = zip_longest(before[shared:], after[shared:])
        return next((Difference((*steps, shared), *pair) for pair in left_over), None)
    return None if compact(before) == compact(after) else Difference(steps, before, after)


def _in_envelope(before: Any, after: Any, steps: Steps) -> Difference | None:
    before, after = significant(before), significant(after)
    if before.get("type") != after.get("type"):
        return Difference(steps, before, after)
    for name in dict.fromkeys([*_READING_ORDER, *after, *before]):
        old, new = before.get(name), after.get(name)
        if name == "content":
            found = first_difference(content_blocks(old), content_blocks(new), (*steps, name))
            if found and isinstance(new, str):
                found = found._replace(steps=(*steps, name))
        else:
            found = first_difference(old, new, (*steps, name), name in VERBATIM)
        if found:
            return found
    return None


def _in_data(before: Any, after: Any, steps: Steps) -> Difference | None:
    for old, new in zip_longest(before, after):
        if old == new:
            if found := first_difference(before[old], after[new], (*steps, new), verbatim=True):
                return found
        elif new is not None and new not in before:
            return Difference((*steps, new), None, after[new])
        elif old not in after:
            return Difference((*steps, old), before[old], None)
        else:
            return Difference(steps, before, after)  # The same keys in another order.
    return None
