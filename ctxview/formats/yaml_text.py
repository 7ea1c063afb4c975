"""YAML as JSON, so that every reader has one syntax to deal with."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from ctxview.model.errors import Malformed
from ctxview.model.limits import MOST_DEPTH, check_expansion, too_deep
from ctxview.model.models import YamlLoader

BINARY = "base64_string"  # Bytes become an object with this key, as in Ruby's JSON cassettes.
_NODE = 4  # What an empty value takes in JSON, with its separator.


class NotYaml(Malformed):
    def __init__(self, error: Exception) -> None:
        super().__init__(getattr(error, "problem", None) or str(error).partition("\n")[0])
        mark = getattr(error, "problem_mark", None)
        self.line: int | None = mark.line + 1 if mark else None


class _Loader(YamlLoader):
    """Recorders tag values with their own language's types. Those are read as plain data."""


def _plain(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


def _binary(loader: _Loader, node: yaml.ScalarNode) -> bytes:
    return loader.construct_yaml_binary(node)


_Loader.add_constructor("!binary", _binary)  # Ruby's spelling.
for _prefix in ("tag:yaml.org,2002:python/", "!ruby/"):
    _Loader.add_multi_constructor(_prefix, _plain)


def yaml_as_json(content: bytes) -> bytes:
    with _checked(content):
        return _as_json(yaml.load(content, _Loader))


def yaml_documents(content: bytes) -> list[bytes]:
    with _checked(content):
        return [_as_json(tree) for tree in yaml.load_all(content, _Loader) if tree is not None]


def _as_json(tree: object) -> bytes:
    def spelled(value: object) -> object:
        return {BINARY: base64.b64encode(value).decode()} if isinstance(value, bytes) else str(value)

    return json.dumps(tree, default=spelled, allow_nan=False).encode()


@contextmanager
def _checked(content: bytes) -> Iterator[None]:
    try:
        _check_limits(content)
        yield
    # Besides the first: a tag that does not fit its value, or a value that JSON cannot hold.
    except (yaml.YAMLError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise NotYaml(error) from error


def _check_limits(content: bytes) -> None:
    """From the events, before anything is built: libyaml overflows the C stack on deep nesting."""
    size = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += _NODE
            if len(opened) > MOST_DEPTH:
                raise too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + _NODE
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise Malformed("a YAML alias refers to the value that holds it")
            size += anchored.get(event.anchor, 0)
            check_expansion("the YAML aliases expand to", size, len(content))
