"""A followed recording is analysed again only near its end, with the same results as a fresh load."""

import json
from pathlib import Path

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.engine.replay.replay import Replay
from ctxview.features import growth
from ctxview.features.follow import RecordingFollower
from ctxview.output.json.report import report_json
from tests.support import random_sessions
from tests.support.builders import LONG, analyse_files, assistant, at, mark, request, talk, text, user, write
from tests.support.comparing import rounded_json
from tests.support.service import simulate


@pytest.fixture(autouse=True)
def every_recording_is_long(monkeypatch):
    monkeypatch.setattr(growth, "MIN_CALLS", 16)
    monkeypatch.setattr(growth, "_SUMMARY_STEP", 4)


def following(rows):
    follower = RecordingFollower(
        [write(*rows)], lambda recording: Analysis.of(recording, tokenizer="estimate")
    )
    follower.update(follower.poll())
    return follower


def append(follower, row):
    with Path("session.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")
    return (analysis := follower.poll()) and follower.update(analysis)


def assert_as_a_fresh_load(rows, new):
    follower = following(rows[:-new])
    *_, last = filter(None, [append(follower, row) for row in rows[-new:]])
    followed, fresh = (report_json(each) for each in (last.analysis, analyse_files(Path("session.jsonl"))))
    assert rounded_json(json.dumps(followed)) == fresh


@pytest.mark.parametrize("faults", [(), ("clock",), ("name_first",), ("sliding_window",), ("tool_added",)])
def test_many_users(faults):
    assert_as_a_fresh_load(simulate(3, faults, users=30).rows, new=15)


def test_calls_that_are_logged_out_of_order():
    *rows, one, two, three = simulate(1, users=30).rows
    assert_as_a_fresh_load([*rows[:-30], *rows[-29:], three, two, rows[-30], one], new=6)


@pytest.mark.parametrize("seed", range(3))
def test_a_transcript(seed):
    assert_as_a_fresh_load(random_sessions.transcript(seed, turns=90), new=30)


def test_single_questions_long_after_the_only_conversation():
    bodies = [talk(0), talk(1), *([user(mark(f"Question {number}?"))] for number in range(80))]
    rows = [at(number, request(*each, system=[mark(LONG)])) for number, each in enumerate(bodies)]
    assert_as_a_fresh_load(
        [*rows[2:30], *(each | {"time": rows[30]["time"]} for each in rows[:2]), *rows[31:]], new=2
    )


def test_a_rewind_makes_an_old_branch_a_fork():
    rewound = [*talk(3, marked=False), assistant(text("Or this?")), user(mark("Yes, that."))]
    bodies = [*(talk(turns) for turns in range(50)), rewound]
    rows = [at(number, request(*each, system=[mark(LONG)])) for number, each in enumerate(bodies)]
    assert append(following(rows[:-1]), rows[-1]).analysis.threads.forks == {4}


def test_a_new_call_replays_as_many_calls_at_any_length(monkeypatch):
    def replayed_for_one_call(users):
        def conversation(number):
            opening = [user(text(f"Question {number}?")), assistant(text(f"Answer {number}."))]
            return [[user(mark(f"Question {number}?"))], [*opening, user(mark("Thanks."))]]

        bodies = [each for number in range(users) for each in conversation(number)]
        *rows, last = (at(10 * n, request(*each, system=[mark(LONG)])) for n, each in enumerate(bodies))
        follower, played, send = following(rows), [], Replay._send
        with monkeypatch.context() as patch:
            patch.setattr(Replay, "_send", lambda *args: played.append(args) or send(*args))
            assert append(follower, last).calls == [len(rows)]
        return len(played)

    assert replayed_for_one_call(50) == replayed_for_one_call(200) < 60
