"""What the dialects have in common: turning blocks with their places into a request."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Raw

from ctxview.model.interning import Interner
from ctxview.model.request import Dialect, Group, Place, Request
from ctxview.model.values import Json, Steps, path_of

NULL = Raw(b"null")


class Placed(NamedTuple):
    block: Json
    place: Place


def placed(block: Json, steps: Steps, **renamed: str) -> Placed:
    """`source__data="source.bytes"` says that the block's `source.data` was sent as `source.bytes`."""
    names = (
        (tuple(ours.split("__")), tuple(filter(None, theirs.split(".")))) for ours, theirs in renamed.items()
    )
    return Placed(block, Place(steps, tuple(names)))


def holding(block: Json, steps: Steps, parts: list[Placed], **renamed: str) -> Placed:
    """A tool's result, whose `content` is blocks with places of their own, relative to it."""
    inner: list[tuple[Steps, Steps]] = []
    for index, (_, place) in enumerate(parts):
        inner += [(("content", index, *ours), place.steps + theirs) for ours, theirs in place.renamed]
        inner.append((("content", index), place.steps))
    own = placed(block | {"content": [part.block for part in parts]}, steps, **renamed)
    return Placed(own.block, Place(steps, (*inner, *own.place.renamed)))


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class Translator:
    """Like the interner, it translates a part of a request only the first time that it meets it there."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._known: dict[tuple[bytes, Steps], Any] = {}

    def _once(self, translate: Callable[[Raw, Steps], Any], raw: Raw, steps: Steps) -> Any:
        key = (bytes(raw), steps)
        if key not in self._known:
            self._known[key] = translate(raw, steps)
        return self._known[key]

    def _group(self, role: str, parts: Iterable[Placed], steps: Steps) -> Group:
        listed = list(parts)
        group = self._interner.group(role, [part.block for part in listed], path_of(steps))
        return self._interner.placed(group, (part.place for part in listed))

    def _request(self, model: str, params: Json, groups: list[Group], dialect: Dialect) -> Request:
        """The groups are the tools, the system prompt, and then the messages."""
        history = None
        for message in groups[2:]:
            history = self._interner.extend(history, message)
        return Request(model, params, groups[0], groups[1], history, dialect=dialect)
