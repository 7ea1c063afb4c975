"""Long work shows its progress on a terminal, and Ctrl-C stops it."""

import io
import os
import signal
import sys
import time

import pytest

from ctxview.engine.replay.replay import Replay
from ctxview.ui.cli import progress_bar
from ctxview.util.progress import StepProgress, report_progress
from tests.support.builders import write
from tests.support.service import simulate


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def on_terminal(monkeypatch):
    """Returns a function that makes standard error a terminal, on which every change is drawn."""

    def on_terminal():
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        return terminal

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress_bar, "_DELAY", 0)
    monkeypatch.setattr(progress_bar, "_TICK", 0)
    return on_terminal


@pytest.fixture
def log():
    return write(*simulate(1, ("clock",), users=70).rows)


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("report", "Replaying"),
        ("check", "Replaying"),
        ("cost", "Replaying"),
        ("plan", "Trying move-volatile"),
    ],
)
def test_the_steps_are_shown_and_the_output_stays_the_same(run, on_terminal, log, command, step):
    status, out, errors = run(command, log, "--json")
    terminal = on_terminal()
    assert errors == "" and run(command, log, "--json")[:2] == (status, out)
    assert "Reading" in terminal.getvalue() and step in terminal.getvalue()


def test_quick_work_shows_nothing(run, on_terminal, log, monkeypatch):
    monkeypatch.setattr(progress_bar, "_DELAY", 3600)
    terminal = on_terminal()
    assert run("report", log)[0] == 0 and terminal.getvalue() == ""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no timer signal.")
def test_the_bar_is_drawn_during_work_that_reports_nothing(on_terminal, monkeypatch):
    monkeypatch.setattr(progress_bar, "_TICK", 0.01)
    terminal, usual = on_terminal(), signal.getsignal(signal.SIGALRM)
    with progress_bar.progress_bar():
        report_progress(StepProgress("Replaying", 1200, 3000))
        for _ in range(3000):
            if terminal.getvalue().count("1,200 of 3,000 requests") > 5:
                break
            time.sleep(0.01)
    assert terminal.getvalue().count("1,200 of 3,000 requests") > 5
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0) and signal.getsignal(signal.SIGALRM) == usual


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_ctrl_c_stops_the_second_process_and_shows_the_cursor(run, on_terminal, log, monkeypatch):
    main, children, fork = os.getpid(), [], os.fork

    def interrupted(*_):
        if os.getpid() == main:
            raise KeyboardInterrupt
        time.sleep(3600)

    monkeypatch.setattr(os, "fork", lambda: children.append(fork()) or children[-1])
    monkeypatch.setattr(Replay, "_is_worth_a_second_core", lambda self: True)
    monkeypatch.setattr(Replay, "_play", interrupted)
    terminal = on_terminal()
    assert run("report", log)[:2] == (130, "")
    assert terminal.getvalue().rfind("\x1b[?25h") > terminal.getvalue().rfind("\x1b[?25l") >= 0
    (child,) = children
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
