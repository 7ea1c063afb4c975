import pytest

from tests.support.builders import LONG, at, chat, mark, request, text, tool, write
from tests.support.costs import three_features


@pytest.mark.parametrize("is_claude_code", [True, False])
def test_the_fix_is_one_that_the_reader_can_apply(run, is_claude_code):
    system = [text("x-anthropic-billing-header: cc_version=1;")] * is_claude_code + [mark(LONG)]
    first, second = (request(*chat(turns), system=system) for turns in (1, 2))
    _, out, _ = run("report", write(at(0, first), at(600, second), at(605, second)))
    assert ("promptCacheTtl" in out, '"ttl"' in out) == (is_claude_code, not is_claude_code)


@pytest.mark.parametrize("is_claude_code", [True, False])
def test_the_plan_is_one_that_the_reader_can_apply(run, is_claude_code):
    system = [text("x-anthropic-billing-header: cc_version=1;")] * is_claude_code + [mark(LONG)]
    _, out, _ = run("plan", write(*(at(600 * n, request(*chat(n), system=system)) for n in range(1, 6))))
    edits_requests = "cache_control" in out or "max_tokens" in out
    assert ("promptCacheTtl to 1h" in out, edits_requests) == (is_claude_code, not is_claude_code)


def test_a_changed_parameter_is_called_a_field(run):
    first = request(*chat(1), system=[mark(LONG)])
    second = request(*chat(2), system=[mark(LONG)], model="claude-sonnet-4-6")
    _, out, _ = run("report", write(at(0, first), at(30, second)))
    assert "The model changed from sonnet-4-5 to sonnet-4-6, in the model field." in out


def test_the_features_come_first_starting_with_the_one_that_wastes_most(run):
    out = run("report", write(*three_features()))[1]
    assert out.index("Tag service") < out.index("\nchat ") < out.index("\ntriage ") < out.index("Cause ")


def test_a_changing_order_of_tools_is_one_group_of_misses(run):
    orders = ("abc", "bac", "bca", "cba")
    rows = [request(*chat(n), system=LONG, tools=[*map(tool, each)]) for n, each in enumerate(orders, 1)]
    out = run("report", write(*rows))[1]
    assert out.count("The same tools are in a different order") == 1 and "And 2 more similar misses" in out
