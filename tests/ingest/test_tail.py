"""A followed recording is the same as a fresh load, and a poll works only on what is new."""

import json
import sys
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace

from ctxview.ingest.loader import load
from ctxview.ingest.merging import moved_calls
from ctxview.ingest.tail import TailLoader
from tests.support import random_sessions
from tests.support.builders import at, request, text, usage, user, write
from tests.support.reference import described
from tests.support.transcripts import asks, says


def as_lines(rows):
    return [json.dumps(row).encode() + b"\n" for row in rows]


def append(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("ab") as file:
        file.writelines(lines)


def freshly_loaded(path):
    recording = load([path])
    latest = {(call.session, call.agent): call for call in recording.calls}.values()
    return replace(
        recording, calls=[call for call in recording.calls if not (call.pending and call in latest)]
    )


def assert_follows(path, files, seed):
    """Writes the lines of the files in random pieces, and checks the recording after each piece."""
    random, loader, before = Random(seed), TailLoader([Path(path)]), []
    files = {name: list(lines) for name, lines in files.items()}
    while names := [name for name, lines in files.items() if lines]:
        name, size = random.choice(names if before else names[:1]), random.choice((1, 1, 2, 3, 9))
        append(name, files[name][:size])
        del files[name][:size]
        if not ((recording := loader.poll()) and recording.calls):
            continue
        calls, first_files, skipped = described(recording)
        fresh_calls, fresh_files, fresh_skipped = described(freshly_loaded(Path(path)))
        assert (calls, first_files) == (fresh_calls, fresh_files)
        assert set(skipped) == {each for each in fresh_skipped if each.line}  # A file may still get calls.
        objects = {call for call, _ in before}
        gone = [plain for call, plain in before if call not in recording.calls]
        assert not any(
            plain in gone for call, plain in zip(recording.calls, calls, strict=True) if call not in objects
        )
        before = list(zip(recording.calls, calls, strict=True))
        recording.calls.clear()  # The list belongs to the caller.
    assert before


def logged_calls(seed, count=30, untimed=0.0):
    """Calls that are logged a little out of order. Some continue a message thread."""
    random, rows = Random(seed), []
    for n in range(count):
        threads = ({}, {"thread": {"type": "create"}})
        continued = {"thread": {"type": "continue", "previous_message_id": f"m{n + random.randint(-3, 1)}"}}
        body = request(user(f"Question {n}"), **random.choice((*threads, continued, continued)))
        response = {"id": f"m{n}", "content": [text(f"Answer {n}")]}
        rows.append(at(n + random.randrange(4), body, usage(n), response=response))
        if random.random() < untimed:
            del rows[-1]["time"]
    return rows


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("make", [random_sessions.transcript, random_sessions.recorded_transcript])
def test_a_transcript(make, seed):
    lines = random_sessions.lines_of(make(seed, turns=20), seed).splitlines(keepends=True)
    assert_follows("s.jsonl", {"s.jsonl": lines}, seed)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make", [random_sessions.transcript, random_sessions.recorded_transcript])
def test_a_session_with_subagents(make, seed):
    files = {"s.jsonl": as_lines(make(seed, turns=12))}
    for agent in "ba":
        rows = make(seed + ord(agent), turns=6, session=agent)
        files[f"s/subagents/agent-{agent}.jsonl"] = as_lines(row | {"agentId": agent} for row in rows)
    assert_follows("s.jsonl", files, seed)


@pytest.mark.parametrize("seed", range(6))
def test_a_folder_with_a_resumed_session(seed):
    rows = random_sessions.transcript(seed, turns=15)
    assert_follows("all", {"all/b.jsonl": as_lines(rows), "all/a.jsonl": as_lines(rows[:40])}, seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("untimed", [0, 0.1, 1])
def test_a_log(seed, untimed):
    assert_follows("s.jsonl", {"s.jsonl": as_lines(logged_calls(seed, untimed=untimed))}, seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("untimed", [0, 1])
def test_logs_that_share_calls(seed, untimed):
    lines = as_lines(logged_calls(seed, untimed=untimed))
    assert_follows("all", {"all/b.jsonl": lines[:20], "all/a.jsonl": lines[10:]}, seed)


def test_a_row_in_one_file_completes_a_request_in_another():
    rows = random_sessions.recorded_transcript(0, turns=3)
    shape = next(row for row in rows if row["type"] == "api-request-shape")
    append("all/a.jsonl", as_lines([asks("1", None, "Go"), says("2", "1", "m", text("Gone"))]))
    append("all/b.jsonl", as_lines(row for row in rows if row is not shape))
    loader = TailLoader([Path("all")])
    assert all(call.request.missing for call in loader.poll().calls)
    append("all/a.jsonl", as_lines([shape]))
    assert not all(call.request.missing for call in loader.poll().calls)


def lines_run_by(action):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
    return count


def steady_log(turns, timed=True):
    rows = (at(n, request(user(f"Question {n}")), usage(n)) for n in range(turns))
    return [[row if timed else row["request"]] for row in rows]


def steady_transcript(turns, recorded=False):
    """Returns the rows of each turn."""
    found = []
    for n in range(turns):
        stamp = {"timestamp": at(n, None)["time"]}
        question = asks("1", f"a{n - 1}" if n else None, f"Question {n}") | {"uuid": f"q{n}"} | stamp
        answer = (
            says("1", f"q{n}", f"m{n}", text(f"Answer {n}"), requestRef=f"r{n}") | {"uuid": f"a{n}"} | stamp
        )
        sent = {
            "type": "api-request",
            "id": f"r{n}",
            "base": f"r{n - 1}",
            "keep": n,
            "tail": ["lost"],
        } | stamp
        found.append([question, *[sent] * recorded, answer])
    return found


@pytest.mark.parametrize("other_files", [0, 1])
@pytest.mark.parametrize(
    "make", [steady_log, steady_transcript, lambda turns: steady_transcript(turns, True)]
)
def test_a_poll_does_no_more_work_after_many_calls(make, other_files):
    assert work_of_a_poll(make, 400, other_files) < 1.05 * work_of_a_poll(make, 100, other_files)


def test_a_poll_of_a_log_with_no_times_does_no_more_work_after_many_calls():
    few, many = (work_of_a_poll(lambda turns: steady_log(turns, timed=False), size) for size in (100, 400))
    assert many < 1.05 * few


def work_of_a_poll(make, size, other_files=0):
    *earlier, second_last, last = make(size)
    path = write(*(row for turn in earlier for row in turn), name=f"{size}/s.jsonl")
    others = [write(at(0, request()), name=f"{size}/other.jsonl")] * other_files
    loader = TailLoader([path, *others])
    loader.poll()
    append(path, as_lines(second_last))
    loader.poll()
    append(path, as_lines(last))
    return lines_run_by(loader.poll)


def test_calls_are_found_again_after_one_sorts_before_them():
    loader = TailLoader([path := write(*(at(10 * n, request()) for n in range(100)))])
    before = loader.poll().calls
    append(path, as_lines([at(975, request())]))
    assert moved_calls(before, loader.poll().calls) == {n: n for n in range(98)} | {98: 99, 99: 100}
