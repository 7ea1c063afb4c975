"""What is done for speed changes no answer."""

import json
import sys
from itertools import islice
from pathlib import Path

import pytest

import ctxview
from ctxview.engine.context.inspection import inspect_request
from ctxview.ingest import interning, loader
from ctxview.ingest.claude_code import conversation, row_texts
from ctxview.ingest.fast import pool, skim
from ctxview.ui.cli import progress_bar
from ctxview.util import processes
from ctxview.util.errors import CtxviewError
from ctxview.util.progress import LoadProgress, progress_to
from tests.support import random_sessions
from tests.support.builders import analyse_files, request, result, talk, text, user, write
from tests.support.comparing import rounded_json
from tests.support.reference import described, no_short_cuts
from tests.support.transcripts import OPENING, asks, digest, new_transcript, row, says, sent, words

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # pytest-xdist has threads.


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(loader, "MIN_BYTES_TO_SKIM", 0)
    monkeypatch.setattr(interning, "_MIN_PREFIX_BYTES", 4096)
    monkeypatch.setattr(skim, "MIN_BYTES_TO_FORK", 0)
    monkeypatch.setattr(skim, "_MESSAGES_PER_PIECE", 7)
    monkeypatch.setattr(pool, "MIN_BYTES_FOR_POOL", 0)
    for module in (processes, pool):
        monkeypatch.setattr(module, "may_fork", lambda: sys.platform == "linux")
        monkeypatch.setattr(module, "cores", lambda: 2)


def saved(content, name="session.jsonl"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)


def transcript(seed, name="session.jsonl", **options):
    return saved(random_sessions.lines_of(random_sessions.transcript(seed, **options), seed), name)


def recorded_transcript(seed, name="session.jsonl", **options):
    return saved(random_sessions.lines_of(random_sessions.recorded_transcript(seed, **options), seed), name)


def assert_same_calls_as_the_slow_way(path):
    quick = described(loader.load([Path(path)]))
    with no_short_cuts():
        assert quick == described(loader.load([Path(path)]))


def answers(run, path, *more):
    commands = (("report",), ("context", "-r", 9), ("diff", "-r", 12), *more)
    shown = [run(*command, path, "--json", "--tokenizer", "estimate") for command in commands]
    return [(status, rounded_json(out), errors) for status, out, errors in shown]


def assert_as_the_slow_way(run, path, *more):
    quick = answers(run, path, *more)
    assert quick[0][1]["totals"]["requests"] > 20
    with no_short_cuts():
        assert quick == answers(run, path, *more)


@pytest.mark.parametrize("seed", range(40))
def test_a_transcript(run, seed):
    assert_as_the_slow_way(run, transcript(seed), ("check",), *[("plan",)] * (seed < 2))


@pytest.mark.parametrize("seed", range(60))
def test_a_transcript_with_recorded_requests(run, seed):
    assert_same_calls_as_the_slow_way(path := recorded_transcript(seed))
    if seed < 3:
        assert_as_the_slow_way(run, path)


@pytest.mark.parametrize("seed", range(4))
def test_a_folder_with_recorded_requests(monkeypatch, seed):
    monkeypatch.setattr(pool, "may_fork", processes.may_fork if seed else lambda: False)
    for number in range(5):
        recorded_transcript(10 * seed + number, f"all/{number}.jsonl", session=f"s{number}", turns=15)
    recorded_transcript(10 * seed, "all/resumed.jsonl", session="s0", turns=25)
    assert_same_calls_as_the_slow_way("all")
    calls = loader.load([Path("all")]).calls
    assert len({call.request.system.blocks[0] for call in calls if not call.request.missing}) == 1


def test_a_recorded_request_costs_only_the_messages_that_it_adds(monkeypatch):
    messages, rows = [user(f"Message {n}") for n in range(300)], []
    for n, message in enumerate(messages):
        rows.append({"type": "api-request-blob", "hash": digest(message), "message": message})
        rows.append(sent(f"r{n}", [message], ["messages", n, "content", 0], base=f"r{n - 1}", keep=n))
        rows[-1]["cacheControl"].append(
            {"path": ["messages", 0, "content", 0], "value": {"type": "ephemeral"}}
        )
    steps, extend = [], interning.Interner.extend
    monkeypatch.setattr(interning.Interner, "extend", lambda *args: steps.append(1) or extend(*args))
    assert loader.load([write(*rows)]).calls[-1].request.message_count == 300
    assert len(steps) <= 3 * 300


@pytest.mark.parametrize("seed", range(3))
def test_a_skimmed_transcript_is_copied_whole(run, seed):
    path = transcript(seed)
    run("plan", path, "--emit", "quick.jsonl")
    with no_short_cuts():
        run("plan", path, "--emit", "slow.jsonl")
    assert Path("quick.jsonl").read_bytes() == Path("slow.jsonl").read_bytes()


@pytest.mark.parametrize("seed", range(20))
def test_a_wire_log(run, seed):
    more = [("check",), ("plan",)] if seed < 2 else []
    assert_as_the_slow_way(run, saved(random_sessions.wire_log(seed)), *more)


@pytest.mark.parametrize("seed", range(6))
def test_a_folder_with_a_resumed_session_and_a_stranger(run, monkeypatch, seed):
    monkeypatch.setattr(pool, "may_fork", processes.may_fork if seed else lambda: False)
    for number in range(5):
        transcript(10 * seed + number, f"all/{number}.jsonl", session=f"s{number}", turns=15)
    transcript(10 * seed, "all/resumed.jsonl", session="s0", turns=25)
    saved(random_sessions.wire_log(seed, 5), "all/wire.jsonl")
    saved(b"Not a recording", "all/notes.json")
    assert_as_the_slow_way(run, "all")


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a file read in halves")
@pytest.mark.parametrize("make", [transcript, recorded_transcript])
def test_the_halves_are_joined_for_some_seeds_and_not_for_others(monkeypatch, make):
    cuts, joins, then = [], [], conversation.Outline.then
    middle_of = skim.middle_of
    monkeypatch.setattr(skim, "middle_of", lambda path: cuts.append(middle_of(path)) or cuts[-1])
    monkeypatch.setattr(conversation.Outline, "then", lambda *both: joins.append(1) or then(*both))
    for seed in range(40):
        loader.load([make(seed)])
    assert 3 < len(joins) < len([*filter(None, cuts)])


def cut_between(monkeypatch, first, second):
    middle = write(*first).stat().st_size
    monkeypatch.setattr(skim, "middle_of", lambda path: middle)
    return write(*first, *second)


def test_a_blob_in_the_second_half_completes_a_request_in_the_first(monkeypatch):
    second = [
        row("system", "7", None, subtype="compact_boundary"),
        {"type": "api-request-blob", "hash": digest(OPENING), "message": OPENING},
        sent("r3", [OPENING], ["messages", 0, "content", 1], keep=0),
        says("8", "7", "m3", text("Again"), requestRef="r3"),
    ]
    calls = loader.load([cut_between(monkeypatch, new_transcript(blob=False), second)]).calls
    assert [call.request.missing for call in calls] == [None] * 3


def test_rows_left_in_the_file_can_follow_a_half_that_was_read_in_full(monkeypatch):
    first = [row("system", "0", None), asks("1", "0", "First!"), says("2", "1", "m1", text("Reply!"))]
    path = cut_between(monkeypatch, first, [asks("3", "2", "Three"), says("4", "3", "m2", text("Four"))])
    # Half a surrogate pair makes the reader repair a row, and keep its text. The offsets must not change.
    path.write_bytes(path.read_bytes().replace(b"First!", rb"\ud83d").replace(b"Reply!", rb"\ud83d"))
    assert words(loader.load([path]).calls[-1]) == ["\ufffd", "\ufffd", "Three"]


@pytest.mark.parametrize("pieces", [0, 1, 2])
@pytest.mark.parametrize("path", ["all", "all/1.jsonl"])
def test_it_reads_a_file_itself_if_another_process_stops_early(monkeypatch, path, pieces):
    packed = skim._packed
    monkeypatch.setattr(skim, "_packed", lambda *args, **named: islice(packed(*args, **named), pieces))
    for seed in range(8):
        recorded_transcript(seed + 8, "all/0.jsonl", session="other")
        recorded_transcript(seed, "all/1.jsonl")
        assert_same_calls_as_the_slow_way(path)


def test_a_request_with_damaged_markers_is_reported():
    rows = new_transcript()
    rows[0]["cacheControl"] = [{"path": 1}]
    [problem] = loader.load([write(*rows)]).skipped
    assert (problem.line, problem.reason) == (1, "cacheControl[0].path: expected array, got int")


@pytest.mark.parametrize("path", ["all", "all/1.jsonl"])
def test_it_reads_alone_where_no_process_can_be_started(run, monkeypatch, path):
    refused = []

    def refuse():
        refused.append(1)
        raise BlockingIOError

    for number in range(3):
        transcript(number, f"all/{number}.jsonl", session=f"s{number}")
    monkeypatch.setattr("os.fork", refuse)
    assert_as_the_slow_way(run, path)
    assert refused or sys.platform != "linux"


def steady_rows(turns):
    rows = [{"type": "user", "message": user("Begin")}]
    for n in range(turns):
        usage = {"input_tokens": 1, "cache_read_input_tokens": 2000 + n, "cache_creation_input_tokens": 1}
        call = {"type": "tool_use", "id": f"t{n}", "name": "Read", "input": {}}
        reply = {"id": f"m{n}", "model": "claude-sonnet-4-5", "content": [text("So"), call], "usage": usage}
        rows += [
            {"type": "assistant", "message": reply},
            {"type": "user", "message": user(result(f"t{n}", "Pear"))},
        ]
    return [row | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n, row in enumerate(rows)]


def test_a_report_with_no_miss_to_name_reads_no_text(run, monkeypatch):
    monkeypatch.setattr(row_texts.RowTexts, "message", lambda *_: pytest.fail("Text was read"))
    _, out, _ = run("report", write(*steady_rows(30)), "--json")
    assert [each["parent"] for each in json.loads(out)["requests"]] == [None, *range(1, 30)]


def test_damage_in_a_text_is_reported_once_that_text_is_needed(run):
    path = write(*steady_rows(3))
    path.write_bytes(path.read_bytes().replace(b"Pear", b"P\xe9ar", 1))
    status, out, errors = run("context", path)
    assert (status, "request 3/3" in out) == (0, True)
    assert errors == "ctxview: skipped session.jsonl: line 3: the text is not UTF-8; save the file as UTF-8\n"


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[7:]), "the file has changed since it was opened"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'"t1"', b'"t7"')), "the file has changed"),
        (Path.unlink, "no such file"),
    ],
)
def test_a_file_that_changes_under_it_is_not_misread(change, shown):
    analysis = analyse_files(path := write(*steady_rows(3)))
    change(path)
    with pytest.raises(CtxviewError, match=f"session.jsonl: {shown}"):
        inspect_request(analysis[2])


def test_a_file_may_grow_or_the_working_folder_change(monkeypatch):
    analysis = analyse_files(write(*steady_rows(3)))
    write(*steady_rows(5))
    monkeypatch.chdir("/")
    assert inspect_request(analysis[2]).prompt.slots[-1].block.data == result("t1", "Pear")


def test_a_python_session_outlives_its_file():
    session = ctxview.load(path := write(*steady_rows(3)))
    path.unlink()
    assert session.context()["used"] == 2004


def test_a_folder_shows_its_progress_on_a_terminal_alone(run, monkeypatch):
    for number in range(3):
        transcript(number, f"all/{number}.jsonl", session=f"s{number}", turns=2)
    monkeypatch.setattr(progress_bar, "_DELAY", -1)
    assert "Reading" not in run("report", "all")[2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    _, out, errors = run("report", "all", "--json")
    assert ("Reading" in errors, len(json.loads(out)["by_session"])) == (True, 3)


def test_the_meter_counts_every_byte():
    paths, seen = [transcript(number, f"{number}.jsonl") for number in range(2)], []
    with progress_to(lambda progress: seen.append(progress.done)):
        loader.load(paths, progress := LoadProgress())
    first, second = (path.stat().st_size for path in paths)
    assert (seen, progress.total) == ([0, first, first + second], first + second)


def test_resent_messages_in_another_field_are_not_taken_for_the_requests():
    first = request(*talk(4))
    lines = [{"request": first}, {"log": first, "request": request(user("Other"))}, {"request": first}]
    assert [call.request.message_count for call in loader.load([write(*lines)]).calls] == [9, 1, 9]
