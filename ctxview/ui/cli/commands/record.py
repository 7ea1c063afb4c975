"""`ctxview record`. It does not import the analysis, so the user's command starts at once."""

import shlex
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ctxview.features.record.command import exit_status, run_recorded, upstream, with_full_path
from ctxview.features.record.loopback import BASE_URL
from ctxview.features.record.writer import RecordingWriter, default_path
from ctxview.ui.cli.output import print_error
from ctxview.util.errors import CtxviewError
from ctxview.util.files import creating
from ctxview.util.format import counted


def run_record(command: Sequence[str], output: str | None) -> int:
    program, upstream_url = with_full_path(command), upstream()
    path = Path(output) if output else default_path()
    with creating(path):
        recording = RecordingWriter(path, may_rename=not output)
    path, errors = recording.path, recording.errors
    name = shlex.quote(str(path))
    print_error(f"recording to {name}")
    try:
        with closing(recording):
            status = run_recorded(program, upstream_url, recording)
    except CtxviewError:
        path.unlink(missing_ok=True)
        raise
    for reason, calls in errors.items():  # These come last, as the command may be using the terminal.
        print_error(f"{counted(calls, 'call')} could not be recorded: {reason}")
    if recording.calls:
        print_error(f"recorded {counted(recording.calls, 'call')}. To see the results, run: ctxview {name}")
    elif not errors:
        print_error(f"no Messages call was recorded; check that the command uses {BASE_URL}")
        path.unlink(missing_ok=True)
    return exit_status(status)
