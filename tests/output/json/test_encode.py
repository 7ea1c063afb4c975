"""JSON is printed as the standard library would print it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxview.output.json.encode import json_parts, json_text


@given(st.dictionaries(st.text(), st.text(st.characters(exclude_categories=())) | st.integers(), min_size=1))
def test_json_is_as_the_standard_library_writes_it(document):
    assert json_text(document).decode() == json.dumps(document, indent=2)


@pytest.mark.parametrize("length", [0, 1, 100, 101, 300])
def test_json_in_parts_is_the_same(length):
    items = [{"n": [n]} for n in range(length)]
    parts = json_parts({"a": {"b": 1}, "items": iter(items), "c": []})
    assert b"".join(parts) == json_text({"a": {"b": 1}, "items": items, "c": []})
