"""ctxview as a shell meets it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ctxview
from tests.support.builders import request, write

COMMAND = [sys.executable, "-m", "ctxview"]


def test_it_runs_as_a_module():
    ran = subprocess.run([*COMMAND, "--version"], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, f"ctxview, version {ctxview.__version__}\n")


@pytest.mark.parametrize(
    "args", ["report", "report --json", "report --format csv", "diff", "check", "redact -o -"]
)
def test_a_closed_pipe_is_quiet_and_is_no_verdict(args):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        command = [*COMMAND, *args.split(), "--sample", "coding-agent", "--tokenizer", "estimate"]
        ran = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a disk that is always full")
def test_a_full_disk_is_told_in_one_line():
    with Path("/dev/full").open("wb") as full:
        ran = subprocess.run(
            [*COMMAND, "report", "--sample", "timestamp"], stdout=full, stderr=subprocess.PIPE
        )
    assert (ran.returncode, ran.stderr) == (2, b"ctxview: no space left on device\n")


@pytest.mark.skipif(sys.platform == "win32", reason="There a signal cannot be sent to one process")
def test_ctrl_c_is_quiet():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*COMMAND, "--follow", write()], **pipes, **heeding) as process:
        assert b"waiting" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == (b"", 130)


def test_a_mistyped_command_is_guessed_and_a_file_of_that_name_opens(run):
    assert run("chek", "a.json")[::2] == (
        2,
        "ctxview: there is no command or file named chek; did you mean check?\n",
    )
    write(request(), name="chek")
    assert "1 request" in run("chek")[1]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", ["plain,report", "plain,record", "plain,redact"]),
        ("ses", ["file,ses"]),
        ("--sa", ["plain,--sample"]),
        ("--sample mcp", ["plain,mcp-heavy", "plain,mcp-deferred"]),
        ("a.json b", ["file,b"]),
        ("check --format s", ["plain,sarif"]),
        ("check --baseline o", ["file,o"]),
        ("learn s", ["plain,sharing", "plain,sandbox"]),
    ],
)
def test_tab_completes(run, monkeypatch, typed, offered):
    monkeypatch.setenv("_CTXVIEW_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"ctxview {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    status, out, _ = run()
    assert (status, out.split()) == (0, offered)


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_each_shell_gets_its_script(run, shell):
    status, out, _ = run("--completion", shell)
    assert status == 0 and f"{shell}_complete" in out


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("main(['--help'])", ("msgspec", "rich", "ctxview.engine.analysis")),
        ("import ctxview.api", ("http.server", "time_machine")),
        (
            "main(['report', '--sample', 'timestamp', '--json'])",
            ("rich", "textual", "ctxview.features.check", "anthropic", "genai_prices", "yaml"),
        ),
        (
            "import ctxview.ui.cli.commands.report",
            ("ctxview.ingest.dialects.parser", "ctxview.ingest.readers.har"),
        ),
        (
            "import ctxview.ui.cli.commands.open, ctxview.ui.tui.app, ctxview.ui.tui.screens.loading",
            ("msgspec", "ctxview.engine.analysis"),
        ),
    ],
)
def test_start_up_imports_only_what_it_needs(code, unwanted):
    script = f"import sys\nfrom ctxview.ui.cli.main import main\n{code}\nprint(*sys.modules, file=sys.stderr)"
    imported = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, text=True
    ).stderr
    assert {"click", *unwanted} & set(imported.split()) == {"click"}
