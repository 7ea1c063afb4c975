"""Converts YAML to JSON, so that the readers handle only one syntax."""

from __future__ import annotations

import base64
import json
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import yaml

from ctxview.util.errors import Malformed
from ctxview.util.json import BINARY, Steps
from ctxview.util.limits import MAX_DEPTH, check_expansion, too_deep

if TYPE_CHECKING:
    _SafeLoader = yaml.SafeLoader
else:
    _SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_PYTHON = "tag:yaml.org,2002:python/"
_EMPTY_VALUE_BYTES = 4  # The bytes that an empty value takes in JSON, including its separator.


class NotYaml(Malformed):
    def __init__(self, error: Exception) -> None:
        super().__init__(getattr(error, "problem", None) or str(error).partition("\n")[0])
        mark = getattr(error, "problem_mark", None)
        self.line: int | None = mark.line + 1 if mark else None


class _Loader(_SafeLoader):
    """A loader that reads the Python and Ruby type tags in cassettes as plain data."""


def _plain(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


def _binary(loader: _Loader, node: yaml.ScalarNode) -> bytes:
    return loader.construct_yaml_binary(node)


def _file_body(loader: _Loader, node: yaml.MappingNode) -> object:
    return loader.construct_mapping(node, deep=True)["state"][0]


def _chunked_body(loader: _Loader, node: yaml.MappingNode) -> bytes:
    chunks = loader.construct_mapping(node, deep=True)["args"][0]
    return b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)


def _header_name(loader: _Loader, node: yaml.Node) -> str:
    fields = _plain(loader, "", node)
    return str((fields["args"] if isinstance(fields, dict) else fields)[0])


_Loader.add_constructor("!binary", _binary)  # Ruby writes the binary tag this way.
# vcrpy uses these tags for a body that was sent from a file or from an iterator.
_Loader.add_constructor(f"{_PYTHON}object/new:_io.BytesIO", _file_body)
_Loader.add_constructor(f"{_PYTHON}object/apply:builtins.iter", _chunked_body)
for _form in ("apply", "new"):  # The names of aiohttp's headers have a string type of their own.
    _Loader.add_constructor(f"{_PYTHON}object/{_form}:multidict._multidict.istr", _header_name)
for _prefix in (_PYTHON, "!ruby/"):
    _Loader.add_multi_constructor(_prefix, _plain)


def yaml_as_json(content: bytes) -> bytes:
    with _checked(content):
        return _as_json(yaml.load(content, _Loader))


def yaml_documents(content: bytes) -> list[bytes]:
    with _checked(content):
        return [_as_json(tree) for tree in yaml.load_all(content, _Loader) if tree is not None]


def yaml_with_lines(content: bytes, typed: Container[str]) -> tuple[Any, dict[Steps, int]]:
    """Parses a hand-written file, and returns its data and the line number of each value.

    Scalars stay text, so `No` and `1:30` are not converted, except under the keys in `typed`.
    """
    lines: dict[Steps, int] = {(): 1}

    def plain(node: yaml.Node, steps: Steps) -> Any:
        if steps and steps[-1] in typed:
            return json.loads(_as_json(loader.construct_document(node)))
        if isinstance(node, yaml.SequenceNode):
            lines.update({(*steps, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [plain(item, (*steps, n)) for n, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        if node not in merged:
            _check_keys(node)
            loader.flatten_mapping(node)
            merged.add(node)
        lines.update({(*steps, key.value): key.start_mark.line + 1 for key, _ in node.value})
        return {key.value: plain(value, (*steps, key.value)) for key, value in node.value}

    with _checked(content):
        loader, merged = _Loader(content), set[yaml.Node]()
        root = loader.get_single_node()
        return root and plain(root, ()), lines


def _check_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            problem = "text that starts with { or [ needs quotes"
            raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
        if key.value in seen:
            raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice", key.start_mark)
        seen.add(key.value)


def _as_json(tree: object) -> bytes:
    def encodable(value: object) -> object:
        return {BINARY: base64.b64encode(value).decode()} if isinstance(value, bytes) else str(value)

    return json.dumps(tree, default=encodable, allow_nan=False).encode()


@contextmanager
def _checked(content: bytes) -> Iterator[None]:
    try:
        _check_limits(content)
        yield
    # The built-in errors come from a tag that does not fit its value, or a value that JSON cannot represent.
    except (yaml.YAMLError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise NotYaml(error) from error


def _check_limits(content: bytes) -> None:
    """Checks depth and size before anything is built, because deep nesting overflows libyaml's C stack."""
    size = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += _EMPTY_VALUE_BYTES
            if len(opened) > MAX_DEPTH:
                raise too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + _EMPTY_VALUE_BYTES
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise Malformed("a YAML alias refers to the value that contains it")
            size += anchored.get(event.anchor, 0)
            check_expansion("the YAML aliases expand to", size, len(content))
