"""`ctxview cost`, and the period that `cost`, `report` and `plan` share."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

import ctxview
from tests.support.builders import LONG, at, chat, clock, request, usage, write
from tests.support.claude_code_session import Session
from tests.support.costs import READ, carry, item, with_big_file

NOW = (datetime.now(UTC) - datetime.fromisoformat(clock(0))).total_seconds()


def answer(run, *args):
    status, out, err = run(*args, "--json")
    assert status == 0, err
    return json.loads(out)


def at_home(name, hours_ago):
    path = Path(os.environ["CLAUDE_CONFIG_DIR"], f"projects/shop/{name}.jsonl")
    Session(name=name, now=NOW - 3600 * hours_ago).begin().save(path)
    os.utime(path, (time.time() - 3600 * hours_ago + 60,) * 2)
    return path


def test_the_page_has_the_groups_the_top_items_and_what_to_do(run):
    out = run("cost", "--sample", "long-session")[1]
    assert out.splitlines()[4].split()[:4] == ["✦", "Skills", "$2.03", "22%"]
    assert "The skill catalogue-api has ~40k tokens" in out and "context: fork" in out
    everything = run("cost", "--sample", "long-session", "--all")[1]
    assert "more items" in out and "more items" not in everything and everything.count("\n") > 250


def test_with_several_sessions_it_names_the_file_to_open(run):
    Session(name="small").begin(grows=5000).save("my logs/small.jsonl")
    Session(name="large", now=100).begin().save("my logs/large.jsonl")
    assert (
        f"run `ctxview '{Path('my logs/large.jsonl')}'` and go to the Cost tab" in run("cost", "my logs")[1]
    )


def test_a_server_that_is_used_after_the_period_is_not_called_unused(run):
    sample, until = ("cost", "--sample", "long-session"), ("--until", "2026-11-04T09:10")
    assert "loans" in [each["name"] for each in answer(run, *sample, *until, "--by", "server")["groups"]]
    assert not [each for each in answer(run, *sample, *until)["avoidable"] if "loans" in each["message"]]


def test_without_a_path_it_reads_all_sessions(run):
    assert "no Claude Code sessions" in run("cost")[2]
    at_home("old", 30), at_home("new", 1)
    assert {each["name"] for each in answer(run, "cost", "--by", "session")["groups"]} == {"old", "new"}


def test_since_does_not_even_read_a_session_that_ended_before_it(run):
    old, _ = at_home("old", 30), at_home("new", 1)
    changed = old.stat().st_mtime
    old.write_text("damaged")
    os.utime(old, (changed, changed))
    found = answer(run, "cost", "--by", "session", "--since", "5h")
    assert [each["name"] for each in found["groups"]] == ["new"] and not found["skipped"]
    assert answer(run, "cost")["skipped"] and "was active since" in run("cost", "--since", "10m")[2]


def test_an_item_from_before_the_period_costs_only_its_reads_in_it(run):
    session = with_big_file(later=2)
    since = clock(session.now + 1)
    found = answer(run, "cost", carry(session, 3).save(), "--since", since)
    big = item(found, "big.md", "tool_result")
    assert (found["requests"], big["request"], big["calls"]) == (3, 2, 3)
    assert big["cost_usd"] == pytest.approx(3 * big["tokens"] * READ, rel=1e-4)


def test_two_periods_add_up_to_the_whole_for_every_kind():
    session, middle = ctxview.load(with_big_file(later=5).ask().miss().save()), clock(15)
    parts = [session.cost(until=middle), session.cost(since=datetime.fromisoformat(middle))]
    for whole in session.cost()["groups"]:
        same = [
            each["cost_usd"] for part in parts for each in part["groups"] if each["name"] == whole["name"]
        ]
        assert sum(same) == pytest.approx(whole["cost_usd"], abs=1e-7)
    assert all(part["requests"] for part in parts)


def test_a_report_keeps_the_numbers_and_explains_a_miss_by_a_call_before_the_period(run):
    session = Session().begin().ask().miss()
    session.now += 900
    path = session.ask().reply(read=0).save()
    found = answer(run, "report", path, "--since", clock(500))
    assert [(each["request"], each["miss"]["cause"]) for each in found["requests"]] == [(3, "ttl_expired")]
    assert found["totals"]["misses"] == 1 and found["totals"]["cost_usd"] == found["requests"][0]["cost_usd"]
    assert len(run("report", path, "--since", clock(500), "--format", "jsonl")[1].splitlines()) == 1
    assert "1 request since 2026-11-03 09:08 UTC" in run("report", path, "--since", clock(500))[1]


@pytest.mark.parametrize("is_transcript", [True, False])
def test_a_plan_counts_only_the_period(run, is_transcript):
    clocked = (at(4 * n, request(*chat(n + 1), system=f"Time: 09:14:0{n}\n{LONG}")) for n in range(6))
    path = carry(Session().begin(), 5).save() if is_transcript else write(*clocked)
    plan, report = (
        answer(run, command, path, "--since", clock(12 + is_transcript)) for command in ("plan", "report")
    )
    assert plan["requests"] == plan["replayed_requests"] == 3
    assert plan["current"]["cost_usd"] == report["totals"]["cost_usd"] >= plan["floor_usd"]


def test_until_a_date_includes_that_day(run):
    path = write(at(0, request()), at(86_400, request(system="Next day")))
    assert answer(run, "cost", path, "--until", "2026-11-03")["requests"] == 1
    assert answer(run, "cost", path, "--since", "2026-11-04", "--until", "2026-11-04")["requests"] == 1
    assert answer(run, "cost", path, "--since", "2026-11-03T10:30+02:00")["requests"] == 2


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--since", "yesterday"], "not a valid time for since"),
        (["--until", "99999999999w"], "not a valid time for until"),
        (["--since", "1h", "--until", "2h"], "must be earlier"),
        (["--since", "2031-01-01"], "they are from 2026-11-03 09:00 to"),
        (["--by", "colour"], "cannot be grouped by colour"),
        (["--by", "tag:"], "cannot be grouped"),
    ],
)
def test_a_bad_option_gets_a_message(run, args, words):
    status, out, err = run("cost", write(at(0, request())), *args)
    assert (status, out) == (2, "") and words in err


def test_a_period_needs_times(run):
    assert "none has a time" in run("report", write(request()), "--since", "5h")[2]


def test_a_report_on_a_folder_lists_the_top_rows_and_all_lists_the_rest(run):
    for n in range(14):
        Session(name=f"s{n:02}", now=86_400 * n).begin(grows=20_000 + n).save(f"all/s{n:02}.jsonl")
    short, whole = (run("report", "all", *more)[1].partition("\n #")[0] for more in ((), ("--all",)))
    assert "s13" in short and "s03" not in short and "s03" in whole and "cheaper" not in whole
    assert "And 4 cheaper sessions ($0.51)" in short and "And 4 earlier days" in short


def test_recorded_text_is_never_markup_or_an_escape(run):
    nasty = "[red]\x1b[2J"
    session = with_big_file(later=6, tool=f"mcp__{nasty}__x", file_path=f"/{nasty}")
    for key in ("tool", "file", "server", f"tag:{nasty}"):
        out = run("cost", session.save(), "--by", key)[1]
        assert "[red]␛[2J" in out and "\x1b" not in out


def test_a_call_with_two_values_for_a_tag_is_in_one_group(run):
    path = write(at(0, request(), usage(uncached=1000), tags=["team:b", "team:a"]))
    groups = json.loads(run("cost", path, "--by", "tag:team", "--json")[1])["groups"]
    assert [each["name"] for each in groups] == ["a, b"]


@pytest.mark.parametrize("command", ["report", "plan"])
def test_the_report_and_the_plan_also_read_all_sessions_by_default(run, command):
    rows = Session().ask().reply().ask().reply().rows
    write(*rows, name=Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/-shop/s.jsonl"))
    assert run(command)[1].startswith("projects: 2 requests")
