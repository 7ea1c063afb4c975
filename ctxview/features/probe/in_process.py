"""Probes code that runs in this process, such as a test. It moves the clock instead of waiting."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from ctxview.util.errors import CtxviewError

if TYPE_CHECKING:
    from ctxview.features.probe.stand_in import ProgramRun, StandIn

_STEP = 61  # Seconds. This changes the minute and the second, and is well within the shortest TTL.


class Probe:
    """The stand-in for the API inside `with ctxview.probe()`.

    `url` and `api_key` are for a client that does not read them from the environment.
    """

    def __init__(self, stand_in: StandIn, api_key: str, clock: Any) -> None:
        self.url, self.api_key = stand_in.url, api_key
        self._stand_in, self._clock = stand_in, clock
        self._runs = [stand_in.start_run(self._move_clock)]

    @property
    def requests(self) -> list[dict[str, Any]]:
        """Returns the body of each request so far, in the order that they were sent."""
        return [msgspec.json.decode(line)["request"] for run in self._runs for line in run.lines]

    def runs(self, count: int = 2) -> Iterator[int]:
        """Yields the number of each run, from 1. Do the same work in each. The clock moves between them."""
        if count < 2 or len(self._runs) > 1 or self._runs[0].lines:
            raise CtxviewError("call runs() once, before the first request, and with a count of 2 or more")
        for number in range(1, count + 1):
            if number > 1:
                self._move_clock()
                self._runs.append(self._stand_in.start_run())
            yield number

    def _move_clock(self) -> None:
        self._clock.shift(_STEP)


@contextmanager
def probing(stand_in: StandIn) -> Iterator[tuple[Probe, list[ProgramRun]]]:
    """Points this process at the stand-in. Provides the probe, and the list that its runs are added to."""
    from unittest.mock import patch  # These are slow to import, and most users of the API never probe.

    import time_machine

    from ctxview.features.probe.environment import DUMMY_KEY, environment_for
    from ctxview.features.probe.runs import require_calls

    with (
        stand_in,
        stand_in.serving(),
        patch.dict(os.environ, environment_for(stand_in.url), clear=True),
        time_machine.travel(time.time(), tick=True) as clock,
    ):
        probe = Probe(stand_in, DUMMY_KEY, clock)
        yield probe, probe._runs
    for number, run in enumerate(probe._runs, 1):
        require_calls(run, number, stand_in)
