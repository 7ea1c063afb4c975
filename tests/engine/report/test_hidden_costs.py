"""Costs that no single call shows: summary calls, another model's passes, and text that subagents repeat."""

import pytest

from ctxview.output.json.report import report_json
from tests.support.builders import analyse_files, usage
from tests.support.claude_code_session import Session


@pytest.mark.parametrize(("version", "input_price"), [("2.1.29", 0.5), ("2.1.17", 5)])
def test_an_unrecorded_summary_call_is_estimated(run, version, input_price):
    session = Session(version).begin(grows=160_000).compact("ab " * 3300).reply(grows=20_000)
    answer = session.report()
    expected = (160_000 * input_price + 3000 * 25) / 1e6
    assert answer["compactions"][0]["estimated_summary_usd"] == pytest.approx(expected, rel=0.01)
    assert answer["totals"]["cost_usd"] == pytest.approx(sum(each["cost_usd"] for each in answer["requests"]))
    assert "is an estimate" in run("report", session.save())[1]


@pytest.mark.parametrize(("version", "input_price"), [("2.1.29", 6.25), ("2.1.17", 5)])
def test_a_summary_call_that_shares_the_prefix_writes_it_again_after_expiry(version, input_price):
    session = Session(version).begin(grows=160_000)
    session.now += 7200
    [found] = session.compact("ab " * 3300).reply(grows=20_000).report()["compactions"]
    expected = (160_000 * input_price + 3000 * 25) / 1e6
    assert found["estimated_summary_usd"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("read", "shared"), [(160_000, True), (0, False)])
def test_a_recorded_summary_call_is_found_behind_many_other_calls(read, shared):
    session = Session().begin(grows=160_000)
    summary = Session(agent="acompact-1", now=10).ask("Sum up").reply(grows=161_000, read=read)
    busy = Session(agent="a1", now=20).begin()
    for _ in range(30):
        busy.call("Read")
    session.now = 200
    session.compact().reply(grows=20_000)
    files = session.save(), summary.save("summary.jsonl"), busy.save("busy.jsonl")
    [found] = report_json(analyse_files(*files))["compactions"]
    assert (found["summary_request"], found["shared_prefix"], found["estimated_summary_usd"]) == (
        2,
        shared,
        None,
    )


def test_an_advisors_pass_is_booked_under_its_model():
    advice = usage(uncached=10_000, output=1000, type="advisor_message", model="claude-opus-4-6")
    used = usage(uncached=2000, iterations=[usage(uncached=2000, type="message"), advice])
    answer = Session(model="claude-sonnet-4-6").begin(usage=used).report()
    assert [(each["model"], each["requests"], each["cost_usd"]) for each in answer["by_model"]] == [
        ("sonnet-4-6", 1, 0.006),
        ("opus-4-6", 0, 0.075),
    ]
    assert answer["totals"]["cost_usd"] == 0.081


@pytest.mark.parametrize(
    ("size", "read", "start", "repeated"),
    [
        (25_000, 10_000, 60, 15_000),
        (25_000, 24_500, 60, 0),
        (29_000, 10_000, 60, 0),
        (25_000, 10_000, 900, 0),
    ],
)
def test_subagents_that_write_the_same_text_again(run, size, read, start, repeated):
    first = Session(agent="a1").ask("Check the cart").reply(grows=25_000).save("a1.jsonl")
    second = (
        Session(agent="a2", now=start).ask("Check the till").reply(grows=size, read=read).save("a2.jsonl")
    )
    answer = report_json(analyse_files(first, second))
    assert sum(each["tokens"] for each in answer["sibling_writes"]) == pytest.approx(repeated, abs=10)
    assert sum(each["cost_usd"] for each in answer["sibling_writes"]) == pytest.approx(
        repeated * 5.75e-6, abs=1e-4
    )
    assert answer["totals"]["misses"] == 0
    assert ("an earlier subagent" in run("report", first, second)[1]) == bool(repeated)
