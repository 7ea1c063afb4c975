"""An immutable list that can be extended in a time that does not depend on its length."""

from __future__ import annotations

from itertools import compress, count
from operator import ne
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class SharedList(Struct, Generic[T], frozen=True, eq=False):
    """The first `shared` items of `head`, and then `tail`.

    The lists that extend this one use the same `head`, and append to it. Only a list that needs different
    items there, such as a fork of a conversation, makes a copy.
    """

    head: list[T]
    shared: int
    tail: list[T]

    @classmethod
    def of(cls, items: list[T]) -> SharedList[T]:
        return cls([], 0, items)

    def __len__(self) -> int:
        return self.shared + len(self.tail)

    def __getitem__(self, index: int) -> T:
        """The index must not be negative."""
        return self.head[index] if index < self.shared else self.tail[index - self.shared]

    def between(self, start: int, end: int) -> list[T]:
        shared = self.shared
        if end <= shared:
            return self.head[start:end]
        if start >= shared:
            return self.tail[start - shared : end - shared]
        return self.head[start:shared] + self.tail[: end - shared]

    def common(self, other: SharedList[T]) -> int:
        """Returns how many items at the start of the two lists are equal."""
        start = min(self.shared, other.shared) if self.head is other.head else 0
        end = min(len(self), len(other))
        ours, theirs = self.between(start, end), other.between(start, end)
        return end if ours == theirs else next(compress(count(start), map(ne, ours, theirs)))

    def continued(self, kept: int, items: list[T], shared: int) -> SharedList[T]:
        """Returns the first `kept` items and then `items`. Later lists may reuse `shared` of them."""
        head, start = self.head, kept
        if kept > self.shared or kept > shared:
            start = self.shared if self.shared < shared else shared
            items = self.between(start, kept) + items
        new = items[: shared - start]
        if len(head) == start:
            head += new
        if head[start:shared] != new:  # This also covers another thread that appended at the same time.
            head = _with_items(head, start, new)
        return SharedList(head, shared, items[shared - start :])


def _with_items(head: list[T], start: int, new: list[T]) -> list[T]:
    """Returns `head` if it has the first of these items and can take the rest, and otherwise a copy."""
    present = head[start : start + len(new)]
    if present == new[: len(present)]:
        head += new[len(present) :]
    return head if head[start : start + len(new)] == new else head[:start] + new
