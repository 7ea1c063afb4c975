"""Comparing two texts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxview.util.text_diff import differing_lines, sentences_in


@given(st.text("ab\n"), st.text("ab\n"), st.text("ab\n"), st.text("ab\n"))
def test_only_whole_lines_that_both_have_are_left_out(start, one, other, end):
    old, new = start + one + end, start + other + end
    kept = differing_lines(old, new)
    assert sorted(old.split() + kept[1].split()) == sorted(new.split() + kept[0].split())


@pytest.mark.parametrize(
    "sentences",
    [
        ["One. ", "Two! ", "Three? ", "Four.", "\n", "Five.\n"],
        ["Version 1.2 is out.  Two spaces end no sentence. "],
        ["一。", "二。 三。"],
    ],
)
def test_a_text_is_split_after_each_sentence(sentences):
    assert sentences_in("".join(sentences)) == sentences
