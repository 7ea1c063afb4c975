"""Every dollar of the bill belongs to one item or one miss."""

import sys
import time
from pathlib import Path

import pytest

import ctxview
from ctxview.engine.cost import builder
from ctxview.ingest import loader
from ctxview.output.json.cost import cost_json
from ctxview.util import processes
from ctxview.util.options import COST_KEYS
from tests.support import random_sessions
from tests.support.builders import (
    LONG,
    SAMPLES,
    analyse,
    analyse_files,
    at,
    chat,
    mark,
    reminder,
    request,
    talk,
    text,
    tool,
    usage,
    user,
    write,
)
from tests.support.claude_code_session import HIDDEN_THOUGHT, Session
from tests.support.costs import OUTPUT, READ, WRITE, carry, costs, groups, item, page, with_big_file


def assert_adds_up(analysis):
    totals = analysis.summary.totals
    for key in (*COST_KEYS, "tag:feature"):
        found = cost_json(analysis, key)
        assert sum(each["cost_usd"] for each in found["groups"]) == pytest.approx(
            totals.cost.usd or 0, abs=1e-5
        )
    assert sum(each["cost_usd"] for each in found["items"]) == pytest.approx(totals.cost.usd or 0, abs=1e-5)
    assert all(each["cost_usd"] >= 0 and each["calls"] <= 3 * totals.requests for each in found["items"])
    return found


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json*")), ids=lambda path: path.stem)
def test_the_items_add_up_to_the_bill_and_the_misses_to_the_waste(path):
    analysis = analyse_files(path)
    misses = [each["cost_usd"] for each in assert_adds_up(analysis)["items"] if each["kind"] == "miss"]
    assert sum(misses) == pytest.approx(analysis.summary.totals.wasted.usd, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_random_sessions_add_up(seed):
    Path("log.jsonl").write_bytes(random_sessions.wire_log(seed))
    for path in (Path("log.jsonl"), write(*random_sessions.transcript(seed))):
        assert assert_adds_up(analyse_files(path))["items"]


def test_history_from_before_the_file_is_not_setup_once_a_compaction_shows_the_difference():
    found = costs(Session().begin(grows=130_000).compact().reply(grows=40_000))
    assert item(found, "System prompt", "setup")["tokens"] == pytest.approx(40_000, rel=0.01)
    assert item(found, "Earlier history", "other")["tokens"] == pytest.approx(90_000, rel=0.01)


def test_an_item_costs_its_first_write_and_every_later_read():
    found = item(costs(with_big_file(later=7)), "Read /shop/big.md", "tool_result")
    assert (found["request"], found["calls"], found["file"]) == (2, 8, "/shop/big.md")
    assert found["tokens"] == pytest.approx(30_000, rel=0.01)
    assert found["cost_usd"] == pytest.approx(found["tokens"] * (WRITE + 7 * READ), rel=1e-4)


def test_a_miss_pays_for_the_second_write_and_the_item_does_not():
    healthy, missing = costs(with_big_file(later=3).ask().reply()), with_big_file(later=3).ask().miss()
    found = costs(missing)
    assert item(found, "big.md", "tool_result") == pytest.approx(item(healthy, "big.md", "tool_result"))
    assert groups(found)["miss"] == pytest.approx(missing.report()["totals"]["wasted_usd"])


def test_hidden_thinking_costs_its_output_its_write_and_its_reads():
    session = Session().begin(HIDDEN_THOUGHT, text("Yes"), output=8000).ask().reply(grows=8010)
    found = item(costs(carry(session, 4)), "Hidden thinking", "thinking")
    assert found["cost_usd"] == pytest.approx(8000 * (OUTPUT + WRITE + 4 * READ), rel=0.01)


def test_the_last_reply_is_booked_although_no_request_contains_it():
    found = item(costs(Session().begin(output=2000)), "not sent again", "assistant")
    assert (found["tokens"], found["calls"], found["cost_usd"]) == (2000, 0, pytest.approx(2000 * OUTPUT))


def test_an_item_stops_costing_at_a_compaction_and_the_summary_pays_for_its_own_write():
    session = with_big_file(later=2).ask().compact(page(3000)).reply(grows=23_000, read=20_000)
    found = costs(carry(session, 5))
    assert item(found, "big.md", "tool_result")["calls"] == 3 and "miss" not in groups(found)
    assert groups(found)["summary"] == pytest.approx(3000 * (WRITE + 5 * READ), rel=0.02)


def test_a_tool_result_that_is_cleared_stops_costing():
    cleared = carry(with_big_file(later=2).ask().reply(grows=-29_000, read=20_000), 20)
    assert item(costs(cleared), "big.md", "tool_result")["cost_usd"] < 30_000 * (WRITE + 4 * READ)


def test_growth_that_no_block_explains_is_not_blamed_on_a_block():
    session = Session().begin().ask().call("Bash", "ok", grows=60).reply(grows=5000)
    found = costs(session)
    assert item(found, "Added by Claude Code", "other")["tokens"] > 4800
    assert item(found, "Bash", "tool_result")["tokens"] < 100


def test_a_block_stays_one_item_when_the_text_before_it_changes():
    rows = [at(n, request(*talk(2), system=f"Time: 09:14:0{n}\n{LONG}")) for n in range(4)]
    results = [each for each in cost_json(analyse(*rows), "kind")["items"] if each["kind"] == "tool_result"]
    assert [(each["request"], each["calls"]) for each in results] == [(1, 4), (1, 4)]


def test_conversations_share_the_items_of_their_setup():
    rows = [
        at(n, request(user(f"Question {n}"), system=[mark(LONG)], tools=[tool("find")])) for n in range(6)
    ]
    found = cost_json(analyse(*rows), "tool")
    assert [each["calls"] for each in found["items"] if each["kind"] == "setup"] == [6, 6, 6]
    assert [each["calls"] for each in found["items"] if each["kind"] == "user"] == [1] * 6


def test_a_web_search_and_an_advisor_are_work_on_the_server():
    own = usage(uncached=1000, output=10, type="message")
    advisor = usage(uncached=10_000, type="advisor_message", model="claude-opus-4-6")
    analysis = analyse(at(0, request(), own | {"iterations": [own, advisor]}))
    assert item(cost_json(analysis, "kind"), "Work on the server", "other")["cost_usd"] == pytest.approx(0.05)
    assert groups(cost_json(analysis, "model"))["opus-4-6"] == pytest.approx(0.05)


def test_calls_without_a_price_are_counted_and_never_shown_as_free(run):
    found = cost_json(analyse(at(0, request(model="claude-unheard-of"), usage(written=5000))), "kind")
    assert (found["total_usd"], found["unpriced_requests"], found["items"]) == (None, 1, [])
    assert "No price is known" in (out := run("cost", "session.jsonl")[1]) and "$0" not in out


def test_the_parts_of_one_block_are_separate_items():
    memory = reminder(f"Codebase and user instructions\n\nContents of /shop/CLAUDE.md:\n\n{LONG}")
    found = cost_json(analyse(request(user(memory, "Go"))), "file")
    assert item(found, "CLAUDE.md", "memory")["tokens"] > 1500 and "/shop/CLAUDE.md" in groups(found)


def test_items_are_grouped_by_tool_server_skill_and_file():
    session = Session().begin().ask().call("mcp__shop__find", page(500), {"path": "/a.txt"})
    session.call("Grep", page(500), {"path": "/src"}).call("Skill", "Launching skill: pdf", {"skill": "pdf"})
    session.ask(f"Base directory for this skill: /skills/pdf\n\n{page(900)}", isMeta=True).reply()
    named = {
        key: set(groups(costs(session, key))) - {"(none)"} for key in ("tool", "server", "skill", "file")
    }
    assert named == {
        "tool": {"mcp__shop__find", "Grep", "Skill"},
        "server": {"shop"},
        "skill": {"pdf"},
        "file": {"/a.txt"},
    }


def test_calls_are_grouped_by_project_session_and_subagent():
    Session(name="s1").begin().save()
    helper = Session(name="s1", agent="a1")
    helper.cwd = "/shop/src"
    helper.ask("Find the cart").reply().save("s1/subagents/agent-a1.jsonl")
    other = Session(name="s2", now=500)
    other.cwd = "/blog"
    other.begin(grows=5000).save()
    session = ctxview.load(".")
    assert list(groups(session.cost("project"))) == ["/shop", "/blog"]
    assert list(groups(session.cost("session"))) == ["s1", "s2"]
    assert list(groups(session.cost("agent"))) == ["(none)", "a1: Find the cart"]


def test_a_quota_window_opens_at_the_hour_before_its_first_call():
    minutes = (20, 299, 301, 599, 1000)  # After 09:00.
    rows = [at(60 * each, request(user(f"Number {each}")), usage(uncached=1_000_000)) for each in minutes]
    found = groups(cost_json(analyse(*rows), "window"))
    one = min(found.values())
    assert {name: round(usd / one) for name, usd in found.items()} == {
        "2026-11-03 09:00 to 14:00 UTC": 2,
        "2026-11-03 14:00 to 19:00 UTC": 2,
        "2026-11-04 01:00 to 06:00 UTC": 1,
    }


def test_calls_are_grouped_by_prompt_even_if_it_holds_a_clock():
    shop = [at(n, request(user(f"Hi {n}"), system=f"Sell bikes. 09:14:0{n} {LONG}")) for n in range(3)]
    judge = at(9, request(user("Grade this"), system="You grade answers.", tools=[tool("score")]))
    first, second = groups(cost_json(analyse(*shop, judge), "prompt"))
    assert first.startswith("Sell bikes.") and second == "You grade answers. (1 tool)"


@pytest.mark.parametrize("tags", [{"team": "search", "n": 1}, ["team:search", "beta"], ["team=search"]])
def test_calls_are_grouped_by_tag_also_in_a_rewritten_copy(tags):
    session = ctxview.load(write(at(0, request(system=LONG), tags=tags), at(1, request(), tags="odd")))
    session.plan(emit="copy.jsonl")
    for each in (session, ctxview.load("copy.jsonl")):
        assert list(groups(each.cost("tag:team"))) == ["search", "(none)"]


def test_a_redacted_copy_has_the_same_costs_and_not_the_tags(run):
    rows = [at(n, request(*chat(n + 1), system=LONG), tags={"customer": "Nightingale"}) for n in range(3)]
    original = ctxview.load(write(*rows), tokenizer="estimate").cost()
    assert run("redact", "session.jsonl", "-o", "copy.jsonl", "--tokenizer", "estimate")[0] == 0
    assert "Nightingale" not in Path("copy.jsonl").read_text()
    assert groups(ctxview.load("copy.jsonl").cost()) == pytest.approx(groups(original), abs=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # pytest-xdist has threads.
def test_workers_give_the_same_result_and_report_damage_once(monkeypatch):
    for seed in range(4):
        write(*random_sessions.transcript(seed, session=f"s{seed}"), name=f"all/s{seed}.jsonl")
    Session(name="damaged", now=-9000).begin().ask([{"type": "text", "text": 7}]).reply().save("all/d.jsonl")
    monkeypatch.setattr(loader, "MIN_BYTES_TO_SKIM", 0)
    alone = cost_json(analyse_files(Path("all")), "kind")
    monkeypatch.setattr(builder, "MIN_BYTES_TO_FORK", 0)
    monkeypatch.setattr(processes, "may_fork", lambda: True)
    monkeypatch.setattr(processes, "cores", lambda: 3)
    real = processes.forked_map

    def after_the_workers(job, tasks, meanwhile):
        return real(job, tasks, lambda: time.sleep(0.5))

    monkeypatch.setattr(builder, "forked_map", after_the_workers)
    forked = cost_json(analyse_files(Path("all")), "kind")
    assert sorted(map(str, forked.pop("skipped"))) == sorted(map(str, skipped := alone.pop("skipped")))
    assert forked == alone and sum(each["file"].endswith("d.jsonl") for each in skipped) == 1
