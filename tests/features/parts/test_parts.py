"""A long log is analysed in parts, with the same answers as in one piece."""

import gc
import io
import sqlite3
import sys
from pathlib import Path

import pytest

from ctxview.domain.calls import Call
from ctxview.features.parts import merged, reading, spool
from ctxview.features.parts.reading import SpoolingLoader
from ctxview.ingest import detect
from tests.support import random_sessions
from tests.support.branches import branching
from tests.support.builders import (
    LONG,
    SAMPLES,
    assistant,
    at,
    clock,
    mark,
    request,
    text,
    usage,
    user,
    write,
)
from tests.support.comparing import rounded_json
from tests.support.service import simulate


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(reading, "CALLS_PER_CHUNK", 13)
    monkeypatch.setattr(detect, "_DOCUMENTS_PER_PAUSE", 4)


@pytest.fixture
def both_ways(run, in_parts, monkeypatch):
    """Returns a command's output for the log in one piece, and then in parts."""

    def both_ways(*args, processes=1):
        args += ("--tokenizer", "estimate")  # `auto` may give ctok to these logs, but never to a long one.
        whole, added, add = run(*args), [], merged.MergedParts.add
        with in_parts(processes), monkeypatch.context() as patch:
            patch.setattr(merged.MergedParts, "add", lambda self, part: added.append(add(self, part)))
            split = run(*args)
        assert (whole[0], whole[2], len(added) > 1) == (split[0], split[2], True)
        return (rounded_json(whole[1]), rounded_json(split[1])) if "--json" in args else (whole[1], split[1])

    return both_ways


FAULTS = [(), ("clock",), ("name_first",), ("sliding_window",), ("model_switch",), ("provider_hop",)]


@pytest.mark.parametrize(("seed", "faults"), list(enumerate(FAULTS)))
def test_many_users(both_ways, seed, faults):
    whole, split = both_ways("report", write(*simulate(seed, faults, users=25).rows), "--json")
    assert whole == split


@pytest.mark.parametrize("seed", range(4))
def test_conversations_that_branch(both_ways, seed):
    whole, split = both_ways("report", write(*branching(seed)), "--json")
    assert whole == split


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--all",
        "--format csv",
        "--format jsonl",
        "--format prometheus",
        f"--since {clock(700)} --until {clock(800)}",
    ],
)
def test_every_form_of_the_report(both_ways, rotated_logs, options):
    whole, split = both_ways("report", rotated_logs, *options.split())
    assert whole == split != ""


def test_parquet_has_every_row(run, in_parts, rotated_logs, monkeypatch):
    parquet = pytest.importorskip("pyarrow.parquet")
    run("report", rotated_logs, "--format", "parquet", "-o", "whole")
    monkeypatch.setattr("ctxview.output.export.rows._ROWS_AT_ONCE", 40)
    with in_parts():
        run("report", rotated_logs, "--format", "parquet", "-o", "split")
    assert parquet.ParquetFile("split").num_row_groups > 1
    assert parquet.read_table("split").to_pylist() == parquet.read_table("whole").to_pylist()


@pytest.mark.parametrize("key", ["model", "session", "day", "window", "prompt", "conversation", "tag:team"])
def test_the_cost_by_a_fact_about_calls(both_ways, key):
    rows = simulate(2, users=20).rows
    spread = [row | {"time": clock(1500 * n), "tags": {"team": n % 3}} for n, row in enumerate(rows)]
    whole, split = both_ways("cost", write(*spread), "--by", key, "--json")
    assert whole["groups"] == split["groups"] != []


def test_the_items_of_all_parts_add_up(both_ways, rotated_logs):
    whole, split = both_ways("cost", rotated_logs, "--json")
    assert whole["total_usd"] == split["total_usd"]
    assert sum(item["cost_usd"] for item in split["items"]) == pytest.approx(whole["total_usd"], abs=1e-5)
    assert whole["groups"] == split["groups"] and whole["items"][:10] == split["items"][:10]


def test_avoidable_content_is_found_across_parts(both_ways):
    use = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
    messages = [
        user("Go."),
        assistant(use),
        user({"type": "tool_result", "tool_use_id": "t", "content": LONG * 9}),
    ]
    rows = []
    for number in range(40):
        messages += [assistant(text(f"Step {number}.")), user(text(f"Next {number}."))]
        rows.append(at(number, request(*messages, cache_control={"type": "ephemeral"})))
    whole, split = both_ways("cost", write(*rows), "--json")
    assert whole["avoidable"] == split["avoidable"] and "sent 40 times" in split["avoidable"][0]["message"]


def test_a_user_who_returns_after_many_parts_has_a_miss(both_ways):
    def asking(seconds, *messages, read=3000):
        return at(seconds, request(*messages, system=[mark(LONG)]), usage(read, 900))

    others = [asking(60 * n, user(mark(f"Question {n}?"))) for n in range(2, 200)]
    back = asking(12_000, user(text("Mine?")), assistant(text("Yes.")), user(mark("And now?")))
    whole, split = both_ways("report", write(asking(0, user(mark("Mine?"))), *others, back), "--json")
    last = split["requests"][-1]
    assert (last["parent"], last["miss"]["cause"]) == (1, "ttl_expired") and whole == split


def test_servers_that_overlap_in_time_copies_and_other_formats(both_ways):
    rows = simulate(4, users=20).rows
    write(*rows[::2], name="all/a.jsonl")
    write(*reversed(rows[1::2]), *rows[:10:2], name="all/b.jsonl")
    write(*random_sessions.transcript(1), name="all/transcript.jsonl")
    with Path("all/a.jsonl").open("a") as file:
        file.write('{"request": \n')
    whole, split = both_ways("report", "all", "--json")
    assert whole == split and len(split["skipped"]) == 1


def test_claude_code_is_still_known_after_packing(both_ways):
    whole, split = both_ways(
        "report", SAMPLES / "long-afternoon.jsonl", SAMPLES / "coding-agent.jsonl", "--json"
    )
    assert whole == split


def test_worker_processes_give_the_same_result(both_ways, rotated_logs):
    whole, split = both_ways("report", rotated_logs, "--json", processes=2)
    assert whole == split


def test_a_pipe_is_read_once(run, in_parts, monkeypatch):
    path = write(*simulate(1, users=20).rows)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(path.read_bytes()))))
    with in_parts():
        piped = rounded_json(run("report", "-", "--json")[1])
    assert piped["totals"] == rounded_json(run("report", path, "--json")[1])["totals"]


def test_few_calls_are_in_memory_while_a_log_is_read(in_parts, monkeypatch):
    def calls_in_memory():
        return sum(type(each) is Call for each in gc.get_objects())

    path, held, add = write(*simulate(1, users=25).rows), [], spool.Spool.add
    monkeypatch.setattr(spool.Spool, "add", lambda *args: held.append(calls_in_memory()) or add(*args))
    gc.collect()
    before = calls_in_memory()
    with in_parts():
        SpoolingLoader([path]).load()
    assert len(held) > 5 and max(held) - before < 20


def test_a_message_thread_is_analysed_in_one_piece(run, in_parts):
    def reply(number):
        return {"id": f"msg_{number}", "content": [text(f"Answer {number}.")], "usage": usage(written=10)}

    rows = [at(0, request(user("Go."), thread={"type": "create"}), response=reply(0))]
    for number in range(1, 40):
        thread = {"type": "continue", "previous_message_id": f"msg_{number - 1}"}
        rows.append(at(number, request(user(f"More {number}."), thread=thread), response=reply(number)))
    with in_parts():
        answer = rounded_json(run("report", write(*rows), "--json")[1])
    assert answer == rounded_json(run("report", "session.jsonl", "--json")[1])
    assert answer["requests"][-1]["parent"] == 39


def test_a_period_with_no_request(run, in_parts, rotated_logs):
    whole = run("report", rotated_logs, "--until", "2020-01-01")
    with in_parts():
        assert run("report", rotated_logs, "--until", "2020-01-01") == whole
    assert "no request was sent until 2020-01-02 00:00 UTC; they are from 2026-11-03" in whole[2]


def test_a_full_disk_is_explained(run, in_parts, rotated_logs, monkeypatch):
    def tiny_database(name, connect=sqlite3.connect, **options):
        database = connect(name, **options)
        database.execute("PRAGMA max_page_count = 12")
        return database

    monkeypatch.setattr(sqlite3, "connect", tiny_database)
    with in_parts():
        status, _, errors = run("report", rotated_logs)
    assert status == 2 and "(database or disk is full); set TMPDIR" in errors
