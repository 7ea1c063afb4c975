"""Turns a run of a probed program into a recording, if the run has anything to check."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from ctxview.domain.calls import FilePosition, Recording
from ctxview.features.probe.stand_in import ProgramRun, StandIn
from ctxview.features.record.loopback import BASE_URL
from ctxview.ingest.loader import load_documents
from ctxview.util.errors import CtxviewError
from ctxview.util.format import first_few

_MAX_NAMES = 10


def require_calls(run: ProgramRun, number: int, stand_in: StandIn) -> None:
    """Raises if the run shows nothing, or if a tool that the user asked for was never offered."""
    if not run.lines:
        advice = (
            f"Its client must take the base URL from {BASE_URL}, and must be created after that is set. "
            "Check that the code or a .env file does not set another one"
        )
        raise CtxviewError(
            f"the program made no call to the stand-in in run {number}. {run.refused or advice}"
        )
    offered = stand_in.replies.offered_tools
    for name in stand_in.replies.tools.keys() - offered:
        known = f"Its tools are {first_few(sorted(offered), _MAX_NAMES)}" if offered else "It has no tools"
        raise CtxviewError(f"the program offers no tool named {name}. {known}")


def recording_of(run: ProgramRun, name: str = "probe") -> Recording:
    """Returns the calls of a run. They are in no file, so they get `name` as their file and have no line."""
    recording = load_documents(run.lines, name)
    return replace(recording, calls=[replace(call, where=FilePosition(name)) for call in recording.calls])


def program_name(command: Sequence[str]) -> str:
    """Returns the script that the command runs, or else the command's first word."""
    return next((word for word in command[1:] if os.path.isfile(word)), command[0])  # noqa: PTH113
