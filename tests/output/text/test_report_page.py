import pytest

from tests.support.builders import LONG, at, chat, mark, request, text, write

NOTE = "Claude Code builds these requests"


@pytest.mark.parametrize(
    ("is_claude_code", "pause", "is_shown"), [(True, 600, True), (True, 30, False), (False, 600, False)]
)
def test_the_report_says_when_the_user_may_not_be_able_to_apply_a_fix(run, is_claude_code, pause, is_shown):
    system = [text("x-anthropic-billing-header: cc_version=1;")] * is_claude_code + [mark(LONG)]
    first, second = (request(*chat(turns), system=system) for turns in (1, 2))
    _, out, _ = run("report", write(at(0, first), at(pause, second), at(pause + 5, second)))
    assert ("TTL expired" in out) == (pause > 300)
    assert (NOTE in out) == is_shown


def test_a_changed_parameter_is_called_a_field(run):
    first = request(*chat(1), system=[mark(LONG)])
    second = request(*chat(2), system=[mark(LONG)], model="claude-sonnet-4-6")
    _, out, _ = run("report", write(at(0, first), at(30, second)))
    assert "The model changed from sonnet-4-5 to sonnet-4-6, in the model field." in out
