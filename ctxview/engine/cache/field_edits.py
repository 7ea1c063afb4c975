"""Finds the fields in which two blocks differ, down to the byte."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import msgspec

from ctxview.domain.blocks import VERBATIM, content_blocks, significant
from ctxview.domain.location import Location
from ctxview.domain.prompt import Slot
from ctxview.util.json import Steps, byte_length, compact
from ctxview.util.text_diff import common_start

# The model does not see the order of a block's JSON fields, so they are compared in its reading order.
_READING_ORDER = ("type", "name", "description", "id", "tool_use_id", "text", "thinking")
_ABSENT: Any = object()  # Marks a missing field. None cannot, because it is a valid value in a tool's input.

_Differences = Iterator[tuple[Steps, Any, Any]]


@dataclass(frozen=True)
class Edit:
    """The values that two requests have at one path, and the position at which they start to differ."""

    field: Location
    before: str  # The string itself, or any other value as JSON. It is empty if this side has no value.
    after: str
    in_string: bool = False
    steps: Steps = ()  # The path within the block.
    start: tuple[int, int] | None = None  # The two indexes, if this is not the first difference in the texts.

    @classmethod
    def of(cls, field: Location, before: Any = _ABSENT, after: Any = _ABSENT, steps: Steps = ()) -> Edit:
        if isinstance(before, str) and isinstance(after, str):
            return cls(field, before, after, True, steps)
        old, new = (
            "" if value is _ABSENT else msgspec.json.format(compact(value), indent=1)
            for value in (before, after)
        )
        return cls(field, old, new, False, steps)

    @cached_property
    def indexes(self) -> tuple[int, int]:
        """Returns the index of the first character that differs, on each side."""
        if self.start:
            return self.start
        index = common_start(self.before, self.after)
        return index, index

    @property
    def index(self) -> int:
        return self.indexes[1]

    @property
    def characters(self) -> tuple[str, str]:
        """Returns the first character that differs on each side, or "" for a side that ends there."""
        old, new = self.indexes
        return self.before[old : old + 1], self.after[new : new + 1]

    @property
    def bytes_in(self) -> int:
        """Returns how many leading UTF-8 bytes the two differing characters have in common."""
        return common_start(*(char.encode() for char in self.characters))

    @cached_property
    def offset(self) -> int | None:
        return byte_length(self.after[: self.index]) + self.bytes_in if self.in_string else None

    @property
    def location(self) -> Location:
        return self.field.at(self.offset)

    @property
    def line_and_column(self) -> tuple[int, int] | None:
        """Returns the line and column as an editor counts them: from 1, and in characters."""
        if not self.in_string:
            return None
        text, index = self.after, self.index
        return text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)


def edits_between(old: Slot, new: Slot) -> Iterator[Edit]:
    """Yields an edit for each field that differs, in the order that the model reads the fields."""
    if old.role != new.role:
        before, after = ({"role": slot.role, "content": [slot.block.data]} for slot in (old, new))
        yield Edit.of(new.location(), before, after)
        return
    for steps, before, after in _in_value(old.block.data, new.block.data, (), verbatim=False):
        yield Edit.of(new.location(steps), before, after, steps)


def _in_value(before: Any, after: Any, steps: Steps, verbatim: bool) -> _Differences:
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (_in_data if verbatim else _in_block)(before, after, steps)
    elif isinstance(before, list) and isinstance(after, list):
        for index, (old, new) in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _in_value(old, new, (*steps, index), verbatim)
    elif isinstance(before, str) and isinstance(after, str):
        if before != after:
            yield steps, before, after
    elif before is not after and (_ABSENT in (before, after) or compact(before) != compact(after)):
        yield steps, before, after


def _in_block(before: Any, after: Any, steps: Steps) -> _Differences:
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


def _in_data(before: Any, after: Any, steps: Steps) -> _Differences:
    """Compares data such as a tool's input, in which the order of the keys is part of the prompt."""
    old_order = iter([name for name in before if name in after])
    old_names = iter(before)
    for name in after:
        if name not in before:
            yield (*steps, name), _ABSENT, after[name]
            continue
        if name != next(old_order):
            yield steps, before, after
            return
        while (removed := next(old_names)) != name:
            yield (*steps, removed), before[removed], _ABSENT
        yield from _in_value(before[name], after[name], (*steps, name), verbatim=True)
    yield from (((*steps, name), before[name], _ABSENT) for name in old_names)
