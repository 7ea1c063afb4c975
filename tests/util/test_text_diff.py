"""Comparing two texts."""

from hypothesis import given
from hypothesis import strategies as st

from ctxview.util.text_diff import differing_lines


@given(st.text("ab\n"), st.text("ab\n"), st.text("ab\n"), st.text("ab\n"))
def test_only_whole_lines_that_both_have_are_left_out(start, one, other, end):
    old, new = start + one + end, start + other + end
    kept = differing_lines(old, new)
    assert sorted(old.split() + kept[1].split()) == sorted(new.split() + kept[0].split())
