"""Looks up values in the attributes of a span, and in the JSON that those hold as text.

A path is an attribute's name, then the keys or indexes inside its value, such as `input.value/messages/0`.
`NAME.*` gathers the attributes that flatten one value, such as `NAME.0.role` and `NAME.0.content`.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from ctxview.util.json import Fields, decoded, is_json, items_of, top_level, without_lone_surrogates

_EMPTY = (b"null", b'""', b"[]", b"{}")


class Attributes:
    def __init__(self, fields: Fields) -> None:
        self._children: dict[str, Fields] = {"": fields}
        self._values: dict[str, bytes | None] = {}
        self._cut: list[str] = []  # The paths of the JSON texts whose end is missing.
        self.has_gaps = False  # A flattened list that was looked up lacks some of its items.

    def json_at(self, path: str) -> bytes | None:
        """Returns None if the value is missing or empty. If it was cut off, this returns what is left."""
        if path not in self._values:
            outer, _, name = path.rpartition("/")
            found = self._gathered(name[:-1]) if name.endswith(".*") else self.fields_at(outer).get(name)
            value = None if found is None else self._unquoted(bytes(found), path)
            self._values[path] = None if value in _EMPTY else value
        return self._values[path]

    def fields_at(self, path: str) -> Fields:
        """Returns the fields of an object, or the items of a list by their index."""
        if path not in self._children:
            value = self.json_at(path) or b"null"
            self._children[path] = top_level(value) or {
                str(n): each for n, each in enumerate(items_of(value))
            }
        return self._children[path]

    def is_cut(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{each}/") for each in self._cut)

    def first(self, paths: Iterable[str]) -> Any:
        """Returns the first value that is there and whole."""
        for path in paths:
            if (value := self.json_at(path)) is not None and not self.is_cut(path):
                return decoded(value)
        return None

    def text(self, paths: Iterable[str]) -> str:
        value = self.first(paths)
        return str(value) if isinstance(value, str | int) else ""

    def _unquoted(self, value: bytes, path: str) -> bytes:
        """Returns the JSON inside a string. An export may have quoted it twice."""
        if not value.startswith((b'"{', b'"[', b'"\\"')):
            return value
        inner = without_lone_surrogates((decoded(value, str) or "").encode())
        if is_json(inner):
            return self._unquoted(inner, path)
        import jiter

        with suppress(ValueError):  # Then it is a text that only starts like JSON.
            value = msgspec.json.encode(jiter.from_json(inner, partial_mode="trailing-strings"))
            self._cut.append(path)
        return value

    def _gathered(self, prefix: str) -> bytes | None:
        tree: dict[str, Any] = {}
        for name, value in self._children[""].items():
            if name.startswith(prefix):
                *outer, last = name[len(prefix) :].split(".")
                node = tree
                for step in outer:
                    if not isinstance(node.get(step), dict):
                        node[step] = {}
                    node = node[step]
                node[last] = value
        return msgspec.json.encode(self._with_lists(tree)) if tree else None

    def _with_lists(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        inner = {name: self._with_lists(value) for name, value in node.items()}
        if not all(name.isdecimal() for name in inner):
            return inner
        self.has_gaps |= inner.keys() != set(map(str, range(len(inner))))
        return [inner[name] for name in sorted(inner, key=lambda name: (len(name), name))]
