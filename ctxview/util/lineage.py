"""Builds a value for each of many things, from the value of an earlier thing that it builds on."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def built_in_order(
    indexes: Sequence[int], bases: Sequence[int | None], build: Callable[[int, T | None], T]
) -> Iterator[T]:
    """Yields `build(index, value of its base)`. That value is None if the base is not among the indexes.

    A value stays in memory only until the last one that builds on it is done.
    """
    waiting, built = dict(Counter(map(bases.__getitem__, indexes))), dict[int | None, T]()
    for index in indexes:
        base = bases[index]
        waiting[base] -= 1
        value = build(index, built.get(base) if waiting[base] else built.pop(base, None))
        if index in waiting:
            built[index] = value
        yield value
