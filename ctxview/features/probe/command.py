"""Runs the user's command several times against the stand-in, so that anything unstable has changed."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ctxview.domain.blocks import text_of
from ctxview.engine.analysis import Analysis
from ctxview.features.probe.environment import environment_for
from ctxview.features.probe.runs import recording_of, require_calls
from ctxview.features.probe.stand_in import ProgramRun, StandIn
from ctxview.features.record.command import handling_signals, start_process
from ctxview.util.errors import CtxviewError
from ctxview.util.format import counted, first_few

_STDERR = 2
_TICK = timedelta(seconds=1.05)  # After this long, a clock with seconds has changed.
_SHORTEST_WAIT = 0.2  # Seconds. Calls that are sent in parallel all arrive within this time.
_TIME_IN_MINUTES = re.compile(r"(?<![\d:.])(\d\d?) ?[:.h時时点시] ?(\d\d?)(?!\d|[:.]\d)")
_FEW_TIMES = 3
_MAX_NAMES = 3


class Signalled(Exception):
    """ctxview got the signal in `args[0]` during a run, and has ended the command."""


@dataclass(frozen=True)
class ProbedCommand:
    arguments: Sequence[str]
    runs: int
    timeout: float  # The seconds for one run.
    stdin: bytes
    show_progress: Callable[[str], None]

    def run_all(self, stand_in: StandIn) -> list[ProgramRun]:
        done = [self._run(stand_in, 1)]
        for number in range(2, self.runs + 1):
            if number == self.runs:
                self._wait_for_the_clock(done[0])
            done.append(self._run(stand_in, number))
        return done

    def _wait_for_the_clock(self, first: ProgramRun) -> None:
        assert first.last_reply
        due = first.last_reply + _TICK
        if _may_show_the_minute(Analysis.of(recording_of(first))):
            due = max(due, first.last_reply.replace(second=0, microsecond=0) + timedelta(minutes=1))
            self.show_progress(
                "the prompt seems to contain the current minute, so the last run waits for the next one"
            )
        _sleep_until(due)

    def _run(self, stand_in: StandIn, number: int) -> ProgramRun:
        self.show_progress(f"run {number} of {self.runs}")
        run = stand_in.start_run(_wait_for_next_second if number == 1 else None)
        # Fixed seeds make the order of a Python set differ between runs, but not between two probes.
        environment = environment_for(stand_in.url) | {"PYTHONHASHSEED": str(number)}
        status = self._wait_for(environment)
        after = f"in run {number}, after {counted(len(run.lines), 'call')}"
        if status is None:
            advice = "If it is a server, probe a script that calls it. If it is only slow, raise --timeout"
            raise CtxviewError(f"the command was stopped {after}: it took over {self.timeout:g} s. {advice}")
        if status:
            how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise CtxviewError(f"the command {how} {after}. {self._advice(stand_in)}")
        require_calls(run, number, stand_in)
        return run

    def _wait_for(self, environment: dict[str, str]) -> int | None:
        """Returns the exit status, or None after the timeout. No process of the command is left running."""
        children: list[subprocess.Popen[bytes]] = []
        received: list[int] = []

        def stop(number: int, frame: object) -> None:
            received.append(number)
            for child in children:
                _kill_group(child)

        # The command has its own process group, so the terminal's signals do not reach it.
        options = {"env": environment, "stdin": subprocess.PIPE, "stdout": _STDERR, "start_new_session": True}
        with handling_signals(stop), start_process(self.arguments, **options) as child:
            children.append(child)
            status = None
            with suppress(subprocess.TimeoutExpired):
                if not received:
                    child.communicate(self.stdin, self.timeout)
                    status = child.returncode
            _kill_group(child)
        if received:
            raise Signalled(received[0])
        return status

    def _advice(self, stand_in: StandIn) -> str:
        if stand_in.run.refused:
            return stand_in.run.refused
        if forced := sorted(stand_in.replies.forced_tools):
            names = first_few(forced, _MAX_NAMES)
            return f"It demanded a tool call ({names}), and the stand-in makes one only with --call-tool NAME"
        if stand_in.run.lines:
            return "Its output is above. If it needs a certain reply, use --reply, --call-tool or --replay"
        return "Its output is above. If it reads standard input, use --input"


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)


def _sleep_until(due: datetime) -> None:
    time.sleep(max((due - datetime.now(UTC)).total_seconds(), 0))


def _wait_for_next_second() -> None:
    """Delays a reply, so that a clock in the prompt changes between the first two turns."""
    time.sleep(max(1 - time.time() % 1, _SHORTEST_WAIT))


def _may_show_the_minute(analysis: Analysis) -> bool:
    """Returns whether the tools or system prompt contain a time without seconds that equals the call's."""
    first_views = {
        (view.call.request.tools, view.call.request.system): view for view in reversed([*analysis])
    }
    for view in first_views.values():
        prompt, now = view.prompt, view.call.time
        assert now
        end = prompt.cached_slots or len(prompt.slots)
        text = "\n".join(
            text_of(slot.block) for slot in prompt.slots[: min(end, prompt.start_of("messages"))]
        )
        times = [(int(hour) % 12, int(minute)) for hour, minute in _TIME_IN_MINUTES.findall(text)]
        # The program may use any time zone. But among many times, one has the right minute by chance.
        for clock in (now, now.astimezone()):
            hours = {hour for hour, minute in times if minute == clock.minute}
            if clock.hour % 12 in hours or (hours and len(times) <= _FEW_TIMES):
                return True
    return False
