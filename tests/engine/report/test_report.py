"""`ctxview report`, on the samples and on folders."""

import json
import re

import pytest

from tests.support.builders import LONG, at, causes, mark, request, talk, usage, user, write

DAY = 86_400


def sample(run, name):
    return json.loads(run("report", "--sample", name, "--json")[1])


def sent(turns, job="Lend", **more):
    return request(*talk(turns, opening=job), system=[mark(f"{job}. {LONG}")], **more)


def test_the_same_traffic_misordered_and_ordered(run):
    misordered, ordered = sample(run, "misordered-prefix"), sample(run, "ordered-prefix")
    assert 0.12 <= misordered["totals"]["hit_rate"] <= 0.18 and ordered["totals"]["hit_rate"] >= 0.9
    assert set(causes(misordered)[1:]) == {"system_changed"} and not any(causes(ordered))
    before, after = misordered["totals"], ordered["totals"]
    assert before["uncached_cost_usd"] == pytest.approx(after["uncached_cost_usd"], rel=0.05)
    assert before["cost_usd"] - before["wasted_usd"] == pytest.approx(after["cost_usd"], abs=0.02)


def test_the_long_afternoon_has_pauses_a_compaction_and_a_model_switch(run):
    answer = sample(run, "long-afternoon")
    missed = {number: cause for number, cause in enumerate(causes(answer), 1) if cause}
    assert missed == {8: "ttl_expired", 11: "ttl_expired", 15: "compaction", 18: "model_changed"}
    assert [(each["cause"], each["misses"]) for each in answer["by_cause"]] == [
        ("ttl_expired", 2),
        ("model_changed", 1),
    ]


def test_the_text_gives_the_summary_and_the_dearest_miss_first(run):
    status, shown, err = run("report", "--sample", "long-afternoon")
    assert (status, err) == (0, "")
    assert "68% (reported), below the 85% target" in shown and "$0.26 ($0.55 without caching)" in shown
    assert re.findall(r"^Request (\d+): (?:TTL|model)", shown, re.M) == ["11", "18"]
    assert "And 1 more similar miss" in shown and "request 14, which shared the conversation's" in shown
    every = run("report", "--sample", "long-afternoon", "--all")[1]
    assert re.findall(r"^Request (\d+): (?:TTL|model)", every, re.M) == ["11", "8", "18"]


@pytest.fixture
def folder():
    lending = [at(0, sent(1), usage(written=4000)), at(400, sent(2), usage(written=6000))]
    write(*lending, name="logs/shop/lending.jsonl")
    write(*lending, name="logs/shop/lending copy.jsonl")
    models = ("claude-opus-4-8", "claude-sonnet-4-5")
    mending = [
        at(DAY + 9 * n, sent(n + 1, "Mend", model=model), usage(written=50_000))
        for n, model in enumerate(models)
    ]
    write(*mending, name="logs/yard/mending.jsonl")
    return "logs"


def test_a_folder_is_added_up_by_session_cause_model_and_day(run, folder):
    answer = json.loads(run("report", folder, "--json")[1])
    assert answer["totals"]["requests"] == 4
    assert [each["cause"] for each in answer["by_cause"]] == ["model_changed", "ttl_expired"]
    assert {each["model"]: each["requests"] for each in answer["by_model"]} == {
        "sonnet-4-5": 3,
        "opus-4-8": 1,
    }
    assert {each["day"]: each["misses"] for each in answer["by_day"]} == {"2026-11-03": 1, "2026-11-04": 1}
    for parts in ("by_session", "by_model", "by_day"):
        for figure in ("cost_usd", "wasted_usd", "cache_creation_input_tokens"):
            assert sum(each[figure] for each in answer[parts]) == pytest.approx(answer["totals"][figure])


def test_a_folder_has_a_row_for_each_session_dearest_first(run, folder):
    shown = run("report", folder)[1]
    assert re.findall(r"^(\w+)/.*jsonl +(2026-11-0\d) +2 ", shown, re.M) == [
        ("yard", "2026-11-04"),
        ("shop", "2026-11-03"),
    ]
    assert "Request 4 in yard/mending.jsonl: model changed" in shown


def test_a_long_recording_lists_its_requests_only_when_asked(run):
    path = write(*(request(user(f"Question {n}"), system=[mark(LONG)]) for n in range(60)))
    short, long = (run("report", path, "--tokenizer", "estimate", *more)[1] for more in ([], ["--all"]))
    assert "meeting the 85% target" in short and "Use --all to list" in short
    assert [len(re.findall(r"^ ?\d+ +~", each, re.M)) for each in (short, long)] == [0, 60]


def test_a_model_without_a_price_is_named_and_marks_the_total(run):
    rows = [
        at(0, sent(1, model="claude-opus-5-9"), usage(written=9000)),
        at(9, sent(1, "Mend"), usage(uncached=10_000)),
    ]
    shown = run("report", write(*rows))[1]
    assert "$0.030+" in shown and "No price is known for opus-5-9" in shown


def test_recorded_text_in_a_miss_stays_text(run):
    nasty = "[/bold]\x1b]52;c;aGk=\x07\x9b\u202e"
    verdict = {"diagnostics": {"cache_miss_reason": {"type": nasty}}}
    rows = [
        at(0, sent(1), usage(written=4000)),
        at(9, sent(2), usage(written=6000), response=verdict),
        at(19, sent(3, model=nasty), usage(written=8000)),
    ]
    write(*rows, name="logs/\x1b[2J.jsonl")
    status, shown, _ = run("report", "logs")
    assert status == 0 and "2 misses" in shown and "[/bold]" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_an_unshared_setup_and_unread_writes_are_pointed_out(run):
    for n, name in enumerate(("ann", "bo")):
        rows = (at(60 * n + turns, request(*talk(turns, opening=name), system=LONG)) for turns in (1, 2))
        write(*rows, name=f"chats/{name}.jsonl")
    shown = run("report", "chats")[1]
    assert "in 1 miss" in shown
    assert re.search(r"Request 3 in bo.*\n.*matches an earlier conversation but has no breakpoint", shown)
    assert re.findall(r"^\d +[\d:]+ +(\w+)", shown, re.M) == ["ann", "ann", "bo", "bo"]
    pages = [request(user(mark(word * 1500))) for word in ("Saws. ", "Drills! ", "Nails? ")]
    assert "Caching cost more than it saved" in run("report", write(*pages))[1]
