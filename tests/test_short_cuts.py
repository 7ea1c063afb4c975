"""What is done for speed changes no answer."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import random_sessions
from builders import analyse_files, request, result, talk, text, user, write
from hypothesis import given
from hypothesis import strategies as st
from reference import no_short_cuts

import ctxview
from ctxview.cache.matching import differing_lines
from ctxview.cli import progress
from ctxview.formats import load, workers
from ctxview.formats.claude_code import conversation, halves, skimming, texts
from ctxview.lint.claims import _quote_edges
from ctxview.model.errors import CtxviewError
from ctxview.model.meter import Meter
from ctxview.render.as_json import json_parts, json_text
from ctxview.tokens import estimator

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # pytest-xdist has threads.


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(load, "WORTH_SKIMMING", 0)
    monkeypatch.setattr(halves, "WORTH_HALVING", 0)
    monkeypatch.setattr(workers, "WORTH_WORKERS", 0)
    monkeypatch.setattr(halves, "may_fork", lambda: sys.platform == "linux")
    monkeypatch.setattr(workers, "may_fork", halves.may_fork)
    for module in (halves, workers):
        monkeypatch.setattr(module, "cores", lambda: 2)


def saved(content, name="session.jsonl"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)


def transcript(seed, name="session.jsonl", **options):
    return saved(random_sessions.lines_of(random_sessions.transcript(seed, **options), seed), name)


def answers(run, path, *more):
    """Sums of money may be taken in another order, so they are compared to the last decimal but one."""
    commands = (("report",), ("context", "-r", 9), ("diff", "-r", 12), *more)
    told = [run(*command, path, "--json", "--tokenizer", "estimate") for command in commands]
    return [(status, json.loads(out or "0", parse_float=_Near), errors) for status, out, errors in told]


class _Near(float):
    def __eq__(self, other):
        return isinstance(other, float) and abs(self - other) < 1e-7


def assert_as_the_slow_way(run, path, *more):
    quick = answers(run, path, *more)
    assert quick[0][1]["totals"]["requests"] > 20
    with no_short_cuts():
        assert quick == answers(run, path, *more)


@pytest.mark.parametrize("seed", range(40))
def test_a_transcript(run, seed):
    assert_as_the_slow_way(run, transcript(seed), ("check",), *[("plan",)] * (seed < 2))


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
    monkeypatch.setattr(workers, "may_fork", halves.may_fork if seed else lambda: False)
    for number in range(5):
        transcript(10 * seed + number, f"all/{number}.jsonl", session=f"s{number}", turns=15)
    transcript(10 * seed, "all/resumed.jsonl", session="s0", turns=25)
    saved(random_sessions.wire_log(seed, 5), "all/wire.jsonl")
    saved(b"Not a recording", "all/notes.json")
    assert_as_the_slow_way(run, "all")


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a file read in halves")
def test_the_halves_are_joined_for_some_seeds_and_not_for_others(monkeypatch):
    cuts, joins, then = [], [], conversation.Outline.then
    monkeypatch.setattr(skimming, "middle_of", lambda path: cuts.append(halves.middle_of(path)) or cuts[-1])
    monkeypatch.setattr(conversation.Outline, "then", lambda *both: joins.append(1) or then(*both))
    for seed in range(40):
        load.load([transcript(seed)])
    assert 3 < len(joins) < len([*filter(None, cuts)])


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
    monkeypatch.setattr(texts.Texts, "message", lambda *_: pytest.fail("Text was read"))
    _, out, _ = run("report", write(*steady_rows(30)), "--json")
    assert [each["parent"] for each in json.loads(out)["requests"]] == [None, *range(1, 30)]


def test_damage_in_a_text_is_reported_once_that_text_is_needed(run):
    path = write(*steady_rows(3))
    path.write_bytes(path.read_bytes().replace(b"Pear", b"P\xe9ar", 1))
    status, out, errors = run("context", path)
    assert (status, "request 3/3" in out) == (0, True)
    assert errors == "ctxview: skipped session.jsonl: line 3: the text is not UTF-8; save the file as UTF-8\n"


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[7:]), "it has changed since it was opened"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'"t1"', b'"t7"')), "it has changed"),
        (Path.unlink, "no such file"),
    ],
)
def test_a_file_that_changes_under_it_is_not_misread(change, told):
    analysis = analyse_files(path := write(*steady_rows(3)))
    change(path)
    with pytest.raises(CtxviewError, match=f"session.jsonl: {told}"):
        analysis.inspect(2)


def test_a_file_may_grow_or_the_working_folder_change(monkeypatch):
    analysis = analyse_files(write(*steady_rows(3)))
    write(*steady_rows(5))
    monkeypatch.chdir("/")
    assert analysis.inspect(2).prompt.slots[-1].block.data == result("t1", "Pear")


def test_a_python_session_outlives_its_file():
    session = ctxview.load(path := write(*steady_rows(3)))
    path.unlink()
    assert session.context()["used"] == 2004


def test_a_folder_shows_its_progress_on_a_terminal_alone(run, monkeypatch):
    for number in range(3):
        transcript(number, f"all/{number}.jsonl", session=f"s{number}", turns=2)
    monkeypatch.setattr(progress, "_PATIENCE", -1)
    assert "Reading" not in run("report", "all")[2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    _, out, errors = run("report", "all", "--json")
    assert ("Reading" in errors, len(json.loads(out)["by_session"])) == (True, 3)


def test_the_meter_counts_every_byte():
    paths, seen = [transcript(number, f"{number}.jsonl") for number in range(2)], []
    load.load(paths, meter := Meter(lambda meter: seen.append(meter.done)))
    first, second = (path.stat().st_size for path in paths)
    assert (seen, meter.total) == ([first, first + second], first + second)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("main(['--help'])", ("msgspec", "rich", "ctxview.analysis")),
        (
            "main(['report', '--sample', 'timestamp', '--json'])",
            ("rich", "textual", "ctxview.lint", "anthropic"),
        ),
        ("import ctxview.cli.opening, ctxview.tui.app, ctxview.tui.loading", ("msgspec", "ctxview.analysis")),
    ],
)
def test_start_up_imports_only_what_it_needs(code, unwanted):
    script = f"import sys\nfrom ctxview.cli.main import main\n{code}\nprint(*sys.modules, file=sys.stderr)"
    imported = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, text=True
    ).stderr
    assert {"click", *unwanted} & set(imported.split()) == {"click"}


@given(st.dictionaries(st.text(), st.text(st.characters(exclude_categories=())) | st.integers(), min_size=1))
def test_json_is_as_the_standard_library_writes_it(document):
    assert json_text(document).decode() == json.dumps(document, indent=2)


@pytest.mark.parametrize("length", [0, 1, 100, 101, 300])
def test_json_in_parts_is_the_same(length):
    items = [{"n": [n]} for n in range(length)]
    parts = json_parts({"a": {"b": 1}, "items": iter(items), "c": []})
    assert b"".join(parts) == json_text({"a": {"b": 1}, "items": items, "c": []})


def test_resent_messages_in_another_field_are_not_taken_for_the_requests():
    first = request(*talk(4))
    lines = [{"request": first}, {"log": first, "request": request(user("Other"))}, {"request": first}]
    assert [call.request.message_count for call in load.load([write(*lines)]).calls] == [9, 1, 9]


@given(st.text("aeZ0 .-=\n\t_\"'é─한"))
def test_patterns_are_counted_as_if_none_were_skipped(words):
    encoded = b" " + words.encode()
    classes = encoded.translate(estimator._TO_CLASS, estimator._CONTINUATION)
    shapes, sounds = classes.translate(estimator._TO_SHAPE), encoded.translate(estimator._TO_SOUND)
    views = {"class": classes, "shape": shapes, "sound": sounds, "text": encoded}
    for name, count in estimator.patterns_in(words).items():
        view, _, pattern = name[:-1].partition("[")
        assert not pattern or count == views[view].count(pattern.encode())


@given(st.lists(st.sampled_from(["```", "`", "<doc>", "</DOC>", "<log a>", "</log>", "<document>", "x"])))
def test_quotes_are_found_as_by_one_pattern(parts):
    quotes = re.finditer(r"(?is)```.*?```|<(document|doc|log)(?:\s[^>]*)?>.*?</\1>", words := "".join(parts))
    assert list(_quote_edges(words)) == [edge for found in quotes for edge in found.span()]


@given(st.text("ab\n"), st.text("ab\n"), st.text("ab\n"), st.text("ab\n"))
def test_only_whole_lines_that_both_have_are_left_out(start, one, other, end):
    old, new = start + one + end, start + other + end
    kept = differing_lines(old, new)
    assert sorted(old.split() + kept[1].split()) == sorted(new.split() + kept[0].split())
