"""The replay's figures for a diff, whose two requests the user may have chosen."""

from __future__ import annotations

from msgspec.structs import replace

from ctxview.cache.engine import Place
from ctxview.cache.lookback import LOOKBACK
from ctxview.cache.threads import Threads
from ctxview.diff.case import Case, Tie
from ctxview.diff.kinds import Kind
from ctxview.diff.sides import Kept
from ctxview.model.usage import Pass, Usage
from ctxview.replay.session import Replay
from ctxview.replay.turns import Origin, Turn

_NEVER_CACHED = (Kind.NO_BREAKPOINT, Kind.BELOW_MINIMUM, Kind.UNEXPLAINED)


def replay_pair(session: Replay, threads: Threads, earlier: int, later: int) -> tuple[Turn, Turn]:
    """No time passes and nothing is refused, so what is lost is the doing of the difference alone."""
    line = [earlier, later]
    while len(line) < LOOKBACK + 2 and (parent := threads.parents[line[0]]) is not None:
        line.insert(0, parent)  # For the entries that it left.
    calls = [replace(session.calls[index], time=None, first_byte=None) for index in line]
    is_child = threads.parents[later] == earlier
    if not is_child and (usage := calls[-1].usage):
        # What it read had to do with another request. Only its size carries over.
        size = Usage(input_tokens=usage.first_pass.prompt_tokens) if usage.first_pass else None
        calls[-1] = replace(calls[-1], usage=size)
    origins = {len(line) - 1: Origin(len(line) - 2, Tie.CHOSEN, is_child and later in threads.continuing)}
    replay = session.apart(calls, line, origins.get)
    before, after = replay.turn(len(line) - 2), replay.turn(len(line) - 1)
    if after.loss and after.loss.kind in _NEVER_CACHED and before.served and not before.served.stored:
        after = replace(after, loss=None)
    return before, after


def kept_between(before: Turn, after: Turn, case: Case, report: Pass | None) -> Kept | None:
    if not all(turn.served or turn.refused for turn in (before, after)):
        return None
    entries = [mark.breakpoint for mark in before.served.stored] if before.served else []
    if after.served is None:
        return Kept(0, Place(0, None), None, entries)
    to = after.served.predicted_to
    if to.slots <= case.comparison.shared_slots:  # By the path of the breakpoint that wrote it.
        to = to._replace(path=next((entry.path for entry in entries if entry.covers == to.slots), to.path))
    return Kept(after.served.predicted.read, to, report.read if report else None, entries)
