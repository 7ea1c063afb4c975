"""`ctxview plan` for an app with many users: a fix for each fault, and the traffic that each step is for."""

import json
import re

import pytest

import ctxview
from tests.features.plan.test_plan import FIXED, RULES, fixes, plan
from tests.support.builders import LONG, assistant, at, chat, mark, report, request, talk, text, user, write
from tests.support.costs import three_features
from tests.support.service import simulate


@pytest.mark.parametrize(
    ("faults", "wanted"),
    [
        (["sliding_window"], {"keep-history"}),
        (["stripped_thinking"], {"keep-thinking"}),
        (["moving_block"], {"keep-block"}),
        (["effort"], {"effort-message"}),
        (["dropped_markers"], {"pass-breakpoints"}),
        (["provider_hop"], {"one-provider"}),
        (["clock", "no_breakpoint"], {"move-volatile", "place-breakpoints"}),
        (["clock", "sliding_window"], {"move-volatile", "keep-history"}),
        (["stripped_thinking", "moving_block"], {"keep-thinking", "keep-block"}),
    ],
)
def test_the_plan_saves_about_what_the_report_calls_waste(faults, wanted):
    rows = simulate(0, faults, users=3).rows
    totals, answer = report(*rows)["totals"], plan(*rows)
    assert fixes(answer) == wanted
    assert answer["current"]["cost_usd"] == pytest.approx(totals["cost_usd"], rel=0.02)
    assert 0.6 < answer["best"]["saved_usd"] / totals["wasted_usd"] < 1.1
    assert [each["tags"] for each in answer["best"]["changes"]] == [{"feature": ["chat"]}] * len(wanted)
    assert ctxview.load(FIXED).check()["passed"]


def test_a_model_without_system_messages_gets_advice_instead_of_an_effort_message():
    efforts = enumerate(("high", "low", "high"), 1)
    rows = [request(*talk(n), system=RULES, output_config={"effort": each}) for n, each in efforts]
    answer = plan(*rows)
    assert answer["effort-message"]["changes"] == []
    assert "Keep the effort" in answer["remaining"][0]["advice"]
    assert "ctxview" not in json.dumps([answer["remaining"], answer["best"]])


def test_what_a_user_typed_stays_where_it_is():
    def asking(name, *more):
        return request(
            user(f"Hi, {name} here. Is the saw free?", *more), system=[mark(f"You help {name}.\n{LONG}")]
        )

    answer = plan(asking("Ada"), asking("Bo"), asking("Cy"))
    assert "move-volatile" in fixes(answer) and "here. Is" not in json.dumps(answer)
    assert "Hi, Bo here. Is the saw free?" in FIXED.read_text()


def test_a_question_before_a_document_is_not_quoted():
    answer = plan(
        *(request(user(f"Who signed {what}?", mark(LONG))) for what in ("it", "the deed", "page two"))
    )
    assert answer["best"]["helps"] and "Who signed" not in json.dumps(answer)


def test_a_question_that_is_copied_into_the_system_prompt_is_not_quoted():
    questions = ("Who signed the deed?", "When is the saw due?", "Where is the ladder?")
    answer = plan(*(request(user(each), system=[mark(f"They ask: {each}\n{LONG}")]) for each in questions))
    assert "move-volatile" in fixes(answer) and not any(each in json.dumps(answer) for each in questions)


def test_a_deploy_is_not_taken_for_text_that_keeps_changing():
    def moves(*names):
        rows = (
            request(user(f"Q{n}"), system=[mark(f"You are {name}.\n{LONG}")]) for n, name in enumerate(names)
        )
        return plan(*rows)["move-volatile"]["changes"]

    assert not moves("Ada", "Ada", "Bo", "Bo") and moves("Ada", "Bo", "Ada", "Bo")


def test_a_users_edit_of_an_earlier_message_is_not_moved():
    rows = [
        request(user(f"I need a {thing}. Is one free?"), assistant(LONG), *chat(n), system=RULES)
        for n, thing in enumerate(("saw", "drill", "ladder"), 1)
    ]
    assert plan(*rows)["move-volatile"]["changes"] == []


def test_a_block_for_one_user_is_not_moved_together_with_a_clock():
    system = lambda n: [mark(f"It is 09:1{n}.\n{LONG}"), text(f"You help member {n}.")]  # noqa: E731
    changes = plan(*(request(user(f"Q{n}"), system=system(n)) for n in range(3)))["move-volatile"]["changes"]
    assert [each["path"] for each in changes] == ["system[0]"]


@pytest.mark.parametrize(("hours", "months"), [(2, None), (23.5, 1 / 30), (72, 0.1)])
def test_a_day_of_traffic_gives_the_saving_per_month(run, hours, months):
    starts = (0, 20, 3600 * hours - 20, 3600 * hours)
    rows = [at(seconds, request(user(f"Q{n}"), system=LONG)) for n, seconds in enumerate(starts)]
    best = plan(*rows)["best"]
    assert best["saved_usd_per_month"] == (months and pytest.approx(best["saved_usd"] / months, rel=0.01))
    assert ("a month" in run("plan", write(*rows))[1]) == bool(months)


def test_each_step_and_each_total_names_its_feature(run):
    rows = simulate(0, ["clock"], users=2).rows
    rows = [row | {"conversation": "[b]first"} for row in rows[:1]] + rows[1:]
    answer, path = report(*rows), write(*rows)
    by_tag = {each["value"]: each for each in answer["by_tag"]}
    assert by_tag["chat"]["wasted_usd"] == answer["totals"]["wasted_usd"] > by_tag["triage"]["wasted_usd"]
    assert [each["requests"] for each in answer["by_prompt"]] == [
        each["requests"] for each in by_tag.values()
    ]
    assert (answer["by_conversation"][0]["conversation"], answer["by_conversation"][0]["requests"]) == (
        "[b]first",
        1,
    )
    assert all(each in run("report", path)[1] for each in ("Prompt", "Tag feature", "triage", "[b]first"))
    assert 'For the prompt "You answer for a tool library.' in run("plan", path)[1]


def test_three_working_days_count_as_three_days(run):
    answer = plan(*three_features(days=3))
    assert answer["days"] == 3
    assert answer["best"]["saved_usd_per_month"] == pytest.approx(10 * answer["best"]["saved_usd"], rel=1e-4)
    assert "The recording covers 3 days." in run("plan", write(*three_features()))[1]


def test_a_little_over_a_day_of_steady_traffic_is_not_two_days():
    rows = [at(3600 * hour, request(user(f"Q{hour}"), system=LONG)) for hour in range(30)]
    assert plan(*rows)["days"] == 30 / 24


def test_the_saving_is_divided_among_the_features_largest_first(run):
    answer = plan(*three_features())
    features, best = answer["features"], answer["best"]
    assert [each["name"] for each in features] == ["chat", "triage", "search"]
    assert sum(each["saved_usd"] for each in features) == pytest.approx(best["saved_usd"], abs=1e-5)
    assert sum(each["cost_usd"] for each in features) == pytest.approx(
        answer["current"]["cost_usd"], abs=1e-5
    )
    assert features[0]["saved_usd_per_month"] == pytest.approx(10 * features[0]["saved_usd"], rel=1e-4)
    assert best["changes"][0]["tags"] == {"service": ["chat"]}
    assert re.search(r"\nchat +\$[\d.]+ +\$[\d.]+ +\$[\d.]+\n", run("plan", write(*three_features()))[1])


def test_without_tags_a_feature_is_named_by_its_prompt():
    rows = [row | {"tags": {}} for row in three_features()]
    assert plan(*rows)["features"][0]["name"].startswith("Lend each tool")
    assert plan(*rows[1::3])["features"] == []
