"""A crash prints a short traceback with no recorded text."""

import subprocess
import sys

import pytest

from tests.support.builders import request, user, write

SECRET = "The patient is Ada"
PROGRAM = """
import sys
from functools import partialmethod
from ctxview.engine.analysis import Analysis
from ctxview.ui.cli.main import main
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens.recording import RecordingScreen

def crash(*args, **options):
    prompt = open("session.jsonl").read()
    raise KeyError(prompt)

{broken} = crash
CtxviewApp.run = partialmethod(CtxviewApp.run, headless=True)
sys.stdin.isatty = sys.stdout.isatty = lambda: True
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("command", "broken"),
    [("open", "RecordingScreen.on_mount"), ("open", "Analysis.__init__"), ("report", "Analysis.__init__")],
    ids=["in a handler", "in a worker", "in a command"],
)
def test_a_crash_names_the_place_and_shows_no_recorded_text(command, broken):
    args = [sys.executable, "-c", PROGRAM.format(broken=broken), command, write(request(user(SECRET)))]
    ran = subprocess.run(args, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "in crash" in ran.stderr and "KeyError" in ran.stderr and SECRET not in ran.stderr
    assert len(ran.stderr.splitlines()) < 30
