import json

from hypothesis import given
from hypothesis import strategies as st

from ctxview.util.literals import literal_as_json

LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10
)


@given(VALUES)
def test_pythons_repr_gives_the_value_back(value):
    assert json.loads(literal_as_json(repr(value))) == value


def test_objects_that_are_not_data_become_null():
    printed = "{'a': (1,), 'b': NOT_GIVEN, 'c': Timeout(note='(', read=6), 'd': <class 'x.Y'>, 'e': b'\\x00'}"
    assert json.loads(literal_as_json(printed)) == {"a": [1], "b": None, "c": None, "d": None, "e": None}


def test_what_node_prints():
    printed = """{ a: undefined, 'b.c': 'one\\n' +
        `it's "two"`, d: [Object], e: 'cut'... 430 more characters, f: [ 1, ... 20 more items ] }"""
    expected = {"a": None, "b.c": 'one\nit\'s "two"', "d": None, "e": "cut", "f": [1]}
    assert json.loads(literal_as_json(printed)) == expected
