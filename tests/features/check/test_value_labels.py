from random import Random

import pytest

from ctxview.features.check import value_labels

LINES = [
    "Current time: 2026-03-02T09:14:07",
    "Today's date is March 2, 2026.",
    "Request id: req_7Hq2xW0a",
    "Session aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee",
    '{"now": 1772442847}',
    "2026-03-02 09:14",
    "Answer in 3 lines.",
]


@pytest.mark.parametrize("seed", range(40))
def test_searching_near_digits_finds_what_a_search_of_the_whole_text_finds(seed, monkeypatch):
    dice = Random(seed)
    prose = ("Tell the user the date and time. " * dice.choice([0, 5, 19, 60]) for _ in range(20))
    text = "".join(each + dice.choice(LINES) + dice.choice(" \n") for each in prose)
    found = value_labels.current_values(text, "")
    monkeypatch.setattr(value_labels, "_near_digits", lambda text: [(0, len(text))])
    assert found and found == value_labels.current_values(text, "")
