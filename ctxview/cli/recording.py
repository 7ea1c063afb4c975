"""`ctxview record`. It loads none of the analysis, so the command starts at once."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ctxview.cli.telling import say
from ctxview.model.errors import CtxviewError, creating
from ctxview.recorder.command import BASE_URL, located, run_recorded, upstream
from ctxview.recorder.tape import Tape, default_path
from ctxview.render.figures import counted


def record(command: Sequence[str], output: str | None) -> int:
    if output == "-":
        raise CtxviewError("standard output is the command's; give -o a file name")
    program, to, path = located(command), upstream(), Path(output) if output else default_path()
    faults: Counter[str] = Counter()  # Told at the end, since the command may be drawing on the terminal.
    with creating(path):
        tape = Tape(path, lambda reason: faults.update([reason]))
    name = shlex.quote(str(path))
    say(f"recording to {name}")
    try:
        with closing(tape):
            status = run_recorded(program, to, tape)
    except CtxviewError:
        path.unlink(missing_ok=True)
        raise
    for reason, calls in faults.items():
        say(f"{counted(calls, 'call')} could not be recorded: {reason}")
    if tape.calls:
        say(f"recorded {counted(tape.calls, 'call')}. To look: ctxview {name}")
    elif not faults:
        say(f"no Messages call came through. Does the command take its address from {BASE_URL}?")
        path.unlink(missing_ok=True)
    return status
