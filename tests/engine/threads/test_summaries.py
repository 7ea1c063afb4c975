"""A request for a summary is recognised by its last block."""

import pytest

from ctxview.engine.threads.summaries import asks_for_summary
from tests.support.builders import analyse_files, request, result, text, user, write


@pytest.mark.parametrize(
    ("block", "asks"),
    [
        (text("Summarise it."), True),
        (text("Summarise it.") | {"id": "lc_1"}, True),  # Its tag is then a string.
        (result("t1", "Summarise it."), False),
    ],
)
def test_only_a_text_asks_for_a_summary(block, asks):
    [call] = analyse_files(write(request(user(block)))).calls
    assert asks_for_summary(call.request) is asks
