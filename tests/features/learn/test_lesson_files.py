"""A team's own lesson file, stored progress, and the command outside a terminal."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxview.features.learn import metrics, script
from ctxview.features.learn.loader import built_in, read_lessons
from ctxview.features.learn.progress import Progress
from ctxview.features.learn.rounds import RoundInPlay
from ctxview.util.errors import CtxviewError
from tests.support.builders import ROOT, STORED

MANUAL = (ROOT / "docs/learn.md").read_text()
LESSON = (STORED / "lesson-1.yaml").read_text()


def read(content):
    Path("ours.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_lessons([Path("ours.yaml")])[0]


def test_a_lesson_of_version_1_plays():
    lesson = read(LESSON)
    play = RoundInPlay(lesson, lesson.rounds[0])
    assert (lesson.id, play.right_choice(play.round.ask), play.is_met) == ("our-clock", 1, False)


def test_the_manual_has_a_sound_example_and_every_step_and_figure():
    assert read(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]).rounds
    for name in (*script.EDITS, *script._EVENTS, *metrics._FIGURES):
        assert re.search(rf"`{name}[` ]", MANUAL), name


@pytest.mark.parametrize(
    "saved",
    [
        LESSON.replace("\n", "\r\n").encode(),
        LESSON.encode("utf-8-sig"),
        LESSON.encode("utf-16"),
        f"---\n# ours\n{LESSON.rstrip()}".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(saved):
    assert read(saved) == read(LESSON)


def test_words_that_yaml_would_take_for_other_values_stay_words():
    lesson = read(
        LESSON.replace("Nearly all:", "Yes:").replace("Nothing:", "No:").replace("[It be", "[1:30, It be")
    )
    assert list(lesson.rounds[0].ask.choices) == ["Yes", "No"]
    assert lesson.rounds[0].goal.hints[0] == "1:30"


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("version: 1", "version: 2", 1, "reads lessons of version 1"),
        ("id: our-clock", "id: prefix", 2, "another lesson has the id prefix"),
        ("id: our-clock", "id: Our clock", 2, "id: "),
        ("sonnet-4-6", "sonet-4-6", 4, "did you mean claude-sonnet-4-6?"),
        ("{{time}}", "{{tim}}", 7, "no value named tim; did you mean time?"),
        ("system: rules", "system: clock", 8, "two blocks are named clock"),
        ("tokens: 5000", "tokens: many", 8, "tokens: expected int"),
        ("mark: 5m", "mark: 2h", 8, "mark: "),
        ("{user: question,", "{user: question, tool: t,", 9, "exactly one of tool, system"),
        ('text: "Is room 4 free?"', "block: {text: Hello}", 9, 'has no "type"'),
        ('text: "Is room 4 free?"', "text: {{time}}", 9, "needs quotes"),
        ("{user: question,", "{system: question,", 6, "at least one message"),
        ("wait 1m", "wait a while", 10, "write this step as: wait TIME"),
        ("wait 1m", "wait 60", 10, "not a time such as"),
        ("wait 1m", "wiat 1m", 10, "did you mean wait?"),
        ("wait 1m", "chat 9999", 10, "from 1 to 500"),
        ("[send, wait 1m, send]", "[wait 1m]", 10, "after must send at least one request"),
        ("{tokens@1}", "{token@1}", 11, "no figure named token; did you mean tokens?"),
        ("{tokens@1}", "{tokens@3}", 11, "has no value"),
        ("    ask:", "    watch: 3\n    ask:", 12, "no request 3"),
        ("    ask:", "    say: Again.\n    ask:", 12, "say is given twice"),
        ("      question:", "      quesiton:", 13, "unknown field quesiton"),
        ("figure: hit_rate@2", "figure: hit rate", 14, "is not a figure"),
        ("Nothing: 0%", "Nothing: none", 15, "none is not a number"),
        ("Nothing: 0%", "Nothing: 99%", 15, "equally close"),
        ("    reveal:", "\treveal:", 16, "not valid YAML"),
        (">= 90%", ">= 0%", 19, "met before any edit"),
        (">= 90%", "is high", 20, "is not a condition"),
        (">= 90%", "has 9", 20, "has cannot be used with hit_rate@2"),
        ("[down clock]", "[down clok]", 22, "no block named clok; did you mean clock?"),
        ("[down clock]", "[send]", 22, "no edit named send"),
        ("[down clock]", "[mark question]", 22, "does not meet the goal: Request 2 reads 90% or more"),
        ("      solution: [down clock]\n", "", 17, "missing required field solution"),
    ],
)
def test_a_mistake_is_told_with_its_line(run, old, new, line, message):
    assert old in LESSON
    Path("ours.yaml").write_text(LESSON.replace(old, new))
    status, out, err = run("learn", "ours.yaml")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"ctxview: ours.yaml: line {line}: ") and message in err


@given(st.data())
def test_a_damaged_lesson_is_read_or_refused_in_one_line(data):
    words = re.findall(r"\w+|\W", LESSON)
    others = st.sampled_from([*words, "", "0", "-1", "[]", "{}", "null", "*a", "!!binary ", "\x00"])
    for _ in range(data.draw(st.integers(1, 2))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(others)
    try:
        assert read("".join(words)).rounds
    except CtxviewError as error:
        assert str(error).startswith("ours.yaml: ")


def test_a_pipe_gets_the_list_with_progress_and_the_teams_own_first(run):
    Progress().note(built_in("resend"), 2)
    status, out, _ = run("learn", STORED / "lesson-1.yaml")
    first, second, *others = out.splitlines()
    assert (status, len(others)) == (0, 12)
    assert "Keep the clock out" in first and second.startswith("✓  1  Every turn")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["prefx"], "did you mean prefix?"),
        (["14"], "no lesson or file named 14"),
        (["gone.yaml"], "gone.yaml: no such file"),
        (["1", "2"], "name only one lesson"),
    ],
)
def test_a_wrong_name_is_reported(run, names, message):
    status, _, err = run("learn", *names)
    assert status == 2 and message in err


def test_two_windows_lose_nothing_of_each_others():
    one, other = Progress(), Progress()
    one.note(built_in("resend"), 2)
    other.note(built_in("resend"), 1)
    other.note(built_in("order"), 1)
    assert Progress().is_done(built_in("resend")) and Progress().is_done(built_in("order"))


@pytest.mark.parametrize(
    "content", [b"", b'{"version": 1, "rou', b'{"version": 2, "rounds_done": {}}', b"\xff"]
)
def test_progress_that_cannot_be_read_is_left_alone(content, run):
    path = Progress().path
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    progress = Progress()
    with pytest.raises(CtxviewError, match="progress is not saved"):
        progress.note(built_in("order"), 1)
    assert "damaged" in progress.problem and progress.is_done(built_in("order"))
    assert "damaged" in run("learn")[2]
    assert path.read_bytes() == content


def test_the_commands_name_the_lesson(run):
    for command in ("report", "diff", "check"):
        assert "Learn why: ctxview learn tools" in run(command, "--sample", "shuffled-tools")[1]
    report, diff, check = (
        json.loads(run(command, "--sample", "timestamp", "--json")[1])
        for command in ("report", "diff", "check")
    )
    assert (
        report["requests"][1]["miss"]["lesson"] == diff["lesson"] == check["findings"][0]["lesson"] == "order"
    )
    assert json.loads(run("diff", "--sample", "harmless", "--json")[1])["lesson"] is None
