"""The places where two values differ, down to the byte."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import msgspec

from ctxview.cache.matching import common_start
from ctxview.model.blocks import VERBATIM, content_blocks, significant
from ctxview.model.prompt import Slot
from ctxview.model.values import Steps, byte_length, compact

# The order of a block's own fields does not reach the model, so they are compared as it reads them.
_READING_ORDER = ("type", "name", "description", "id", "tool_use_id", "text", "thinking")
_ABSENT: Any = object()  # Unlike None, which is a value inside a tool's input.

_Found = Iterator[tuple[Steps, Any, Any]]


@dataclass(frozen=True)
class Edit:
    """What two requests hold at one path, and where in it they part."""

    path: str
    before: str  # The two strings, or the two values as JSON. Empty where one side has nothing.
    after: str
    in_string: bool = False
    steps: Steps = ()  # Within the block.
    start: tuple[int, int] | None = None  # Set for a second or later difference in the same texts.

    @classmethod
    def of(cls, path: str, before: Any = _ABSENT, after: Any = _ABSENT, steps: Steps = ()) -> Edit:
        if isinstance(before, str) and isinstance(after, str):
            return cls(path, before, after, True, steps)
        old, new = (
            "" if value is _ABSENT else msgspec.json.format(compact(value), indent=1)
            for value in (before, after)
        )
        return cls(path, old, new, False, steps)

    @cached_property
    def indexes(self) -> tuple[int, int]:
        """Of the first character that differs, on each side."""
        if self.start:
            return self.start
        index = common_start(self.before, self.after)
        return index, index

    @property
    def index(self) -> int:
        return self.indexes[1]

    @property
    def characters(self) -> tuple[str, str]:
        """Empty on a side that ends there."""
        old, new = self.indexes
        return self.before[old : old + 1], self.after[new : new + 1]

    @property
    def bytes_in(self) -> int:
        """Two characters can share their first bytes, so the first that differs may lie inside one."""
        return common_start(*(char.encode() for char in self.characters))

    @cached_property
    def offset(self) -> int | None:
        return byte_length(self.after[: self.index]) + self.bytes_in if self.in_string else None

    @property
    def line_and_column(self) -> tuple[int, int] | None:
        """From 1, and in characters, as an editor counts."""
        if not self.in_string:
            return None
        text, index = self.after, self.index
        return text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)


def edits_between(old: Slot, new: Slot) -> Iterator[Edit]:
    """One for each field that differs, in the order that the model reads them."""
    if old.role != new.role:
        before, after = ({"role": slot.role, "content": [slot.block.data]} for slot in (old, new))
        yield Edit.of(new.path(), before, after)
        return
    for steps, before, after in _in_value(old.block.data, new.block.data, (), verbatim=False):
        yield Edit.of(new.path(steps), before, after, steps)


def _in_value(before: Any, after: Any, steps: Steps, verbatim: bool) -> _Found:
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (_in_data if verbatim else _in_envelope)(before, after, steps)
    elif isinstance(before, list) and isinstance(after, list):
        for index, (old, new) in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _in_value(old, new, (*steps, index), verbatim)
    elif isinstance(before, str) and isinstance(after, str):
        if before != after:
            yield steps, before, after
    elif before is not after and (_ABSENT in (before, after) or compact(before) != compact(after)):
        yield steps, before, after


def _in_envelope(before: Any, after: Any, steps: Steps) -> _Found:
    before, after = significant(before), significant(after)
    if before.get("type") != after.get("type"):
        yield steps, before, after
        return
    for name in dict.fromkeys([*_READING_ORDER, *after, *before]):
        old, new, here = before.get(name), after.get(name), (*steps, name)
        if name == "content" and old is not None and new is not None:
            for inner, *sides in _in_value(content_blocks(old), content_blocks(new), here, verbatim=False):
                yield here if isinstance(new, str) else inner, sides[0], sides[1]
        else:
            yield from _in_value(before.get(name, _ABSENT), after.get(name, _ABSENT), here, name in VERBATIM)


def _in_data(before: Any, after: Any, steps: Steps) -> _Found:
    """Here the order of the keys is part of the prompt."""
    old_order = iter([name for name in before if name in after])
    old_names = iter(before)
    for name in after:
        if name not in before:
            yield (*steps, name), _ABSENT, after[name]
            continue
        if name != next(old_order):
            yield steps, before, after
            return
        while (passed := next(old_names)) != name:
            yield (*steps, passed), before[passed], _ABSENT
        yield from _in_value(before[name], after[name], (*steps, name), verbatim=True)
    yield from (((*steps, name), before[name], _ABSENT) for name in old_names)
