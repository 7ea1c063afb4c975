"""`ctxview probe` on real processes."""

import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from ctxview.features.probe import command, stand_in
from tests.support.builders import LONG, analyse, at, mark, request
from tests.support.mock_api import KEY, recorded
from tests.support.programs import FIRST_LINE, program

posix = pytest.mark.skipif(os.name != "posix", reason="signals and process groups")
CLOCK = 'ask(f"Aktuelle Uhrzeit: {datetime.datetime.now():%H:%M:%S}\\n{RULES}")'


@pytest.fixture
def probe(run):
    return lambda code, *options: run("probe", *options, "--", sys.executable, program(code))


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(command, "_TICK", timedelta(0))
    monkeypatch.setattr(command, "_wait_for_next_second", lambda: None)


def test_a_finding_without_a_line_names_no_file(probe, no_waiting):
    status, out, _ = probe("ask(str(os.getpid()) + RULES)")
    assert status == 1 and out.startswith("error volatile-value") and "app.py" not in out


def test_a_clock_with_any_label_fails_at_its_line(probe):
    status, out, _ = probe(CLOCK)
    assert status == 1 and out.startswith(
        f"app.py:{FIRST_LINE}  error volatile-value: request 1, system[0].text"
    )
    assert "A timestamp changed" in out and out.endswith(
        "Failed: 1 error in 1 request, compared across 3 runs.\n"
    )


def test_the_clock_moves_between_the_first_two_turns(probe):
    probe(f"{CLOCK}; {CLOCK}", "--runs", "2", "-o", "calls.jsonl")
    assert len({line["request"]["system"][0]["text"] for line in recorded()[:3]}) == 3


def test_the_order_of_a_set_fails_in_each_format_at_its_line(probe, no_waiting):
    code = 'ON = {"lend", "find", "renew", "pay", "ask"}\nask(RULES, tools=[dict(name=name) for name in ON])'
    (finding,) = json.loads(probe(code, "--json")[1])["findings"]
    assert (finding["rule"], finding["source"]) == ("tool-order", {"file": "app.py", "line": FIRST_LINE})
    assert probe(code, "--format", "github")[1].startswith(f"::error file=app.py,line={FIRST_LINE},title=")
    (result,) = json.loads(probe(code, "--format", "sarif")[1])["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "app.py"}, "region": {"startLine": FIRST_LINE}}


def test_the_script_that_was_run_is_preferred_to_its_copy(probe, no_waiting):
    code = 'ask(f"Worker number {os.getpid()}. {RULES}")'
    program(code, "backup.py")
    assert probe(code)[1].startswith(f"app.py:{FIRST_LINE} ")


def test_the_commands_output_goes_to_standard_error_and_it_sees_no_real_key(monkeypatch):
    for name in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "OPENROUTER_API_KEY",
    ):
        monkeypatch.setenv(name, "SECRET")
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(name, "SECRET")
    monkeypatch.setenv("MY_SETTINGS", f'{{"key": "{KEY}-SECRET"}}')
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-key: SECRET")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_BASE_URL", "https://SECRET.test")
    code = 'print(*os.environ.values(), input(), "seed", os.environ["PYTHONHASHSEED"])\n'
    code += 'ask(RULES, path="/messages")'
    probe = [
        sys.executable,
        "-m",
        "ctxview",
        "probe",
        "--json",
        "--input",
        "-",
        sys.executable,
        program(code),
    ]
    done = subprocess.run(probe, input="typed\n", capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (0, [])
    assert "SECRET" not in done.stderr and all(f"typed seed {n}" in done.stderr for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("sys.exit(3)", [], "exited with status 3 in run 1, after 0 calls. Its output is above. If it reads"),
        ("ask(RULES); sys.exit(1)", [], "after 1 call. Its output is above. If it needs a certain reply"),
        ("pass", [], "made no call to the stand-in in run 1. Its client must take the base URL"),
        ("ask(RULES, path='/v1/chat/completions')", [], "POST /v1/chat/completions was refused: ctxview's"),
        ("ask(RULES, messages=7)", [], "POST /v1/messages was refused: messages: expected array"),
        ("while True: ask(RULES)", [], "made more than 5 calls in one run"),
        (
            "import time; time.sleep(99)",
            ["--timeout", "1"],
            "was stopped in run 1, after 0 calls: it took over 1 s",
        ),
        ("ask(RULES, tools=[dict(name='a')])", ["--call-tool", "b"], "no tool named b. Its tools are a"),
        (
            "ask(RULES, tools=[dict(name='a')], tool_choice=dict(type='any'))['content'][0]['input']",
            [],
            "It demanded a tool call (a), and the stand-in makes one only with --call-tool",
        ),
    ],
)
def test_a_command_that_cannot_be_checked_gets_the_reason(
    probe, no_waiting, monkeypatch, code, options, message
):
    monkeypatch.setattr(stand_in, "MAX_CALLS", 5)
    status, out, err = probe(code, *options)
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--source", "nowhere"], "must be a folder"),
        (["-o", "app.py"], "never overwritten"),
        (["--call-tool", "a=[1]"], "must be a JSON object"),
        (["--replay", "nowhere.jsonl"], "no such file"),
        (["--input", "nowhere.txt"], "no such file"),
        (["--baseline", "nowhere.json"], "no such file"),
        (["--runs", "1"], "not in the range"),
    ],
)
def test_a_bad_option_is_refused_before_the_command_runs(probe, options, message):
    status, _, err = probe("open('ran', 'w')", *options)
    assert (status, Path("ran").exists()) == (2, False) and message in err


def test_a_tool_is_called_with_the_input_that_is_given(probe, no_waiting):
    code = "assert ask(RULES, tools=[dict(name='lend')])['content'][0]['input'] == {'id': 7}"
    assert probe(code, "--call-tool", 'lend={"id": 7}')[0] == 0


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_the_command_and_its_children(name):
    number = signal.Signals[name]
    probe = [sys.executable, "-m", "ctxview", "probe", "sh", "-c", "sleep 99 & echo started; wait"]
    with subprocess.Popen(
        probe, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as running:
        assert [running.stderr.readline() for _ in range(2)][1] == b"started\n"
        running.send_signal(number)
        assert running.communicate(timeout=20) == (None, b"")  # The pipe ends when no process has it open.
    assert running.returncode == (-number if name == "SIGINT" else 143)


@pytest.mark.parametrize(
    ("text", "is_waited_for"),
    [
        ("Es ist 09:41 Uhr.", True),
        ("It is 6:41 PM in Seoul.", True),
        ("It is 09:41:07.", False),
        ("We open at 09:00.", False),
        ("Buses leave at 03:41, 03:51, 04:01 and 04:11.", False),
    ],
)
def test_only_a_time_that_may_be_the_current_minute_is_waited_for(text, is_waited_for, time_machine):
    time_machine.move_to(datetime(2026, 11, 3, tzinfo=ZoneInfo("UTC")))
    analysis = analyse(at(41 * 60, request(system=[mark(f"{text} {LONG}")])))
    assert command._may_show_the_minute(analysis) is is_waited_for


def test_the_last_run_waits_for_the_next_minute(probe, monkeypatch, no_waiting):
    waits = []
    monkeypatch.setattr(command, "_may_show_the_minute", lambda analysis: True)
    monkeypatch.setattr(command, "_sleep_until", waits.append)
    before = datetime.now(UTC)
    assert "waits for the next one" in probe("ask(RULES)")[2]
    assert [(due.second, due > before) for due in waits] == [(0, True)]
