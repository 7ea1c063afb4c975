"""Runs a command, and turns its result or its error into an exit status."""

import atexit
import errno
import gc
import io
import os
import sys
import threading
from types import TracebackType

import click

from ctxview.ui.cli.arguments import cli
from ctxview.util.errors import CtxviewError, reason_of
from ctxview.util.version import __version__

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_CRASH_FRAMES = 8
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(args: list[str] | None = None) -> int:
    if args is None:  # ctxview owns the process, and nearly every object lives until the process ends.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        # Once glibc has freed a large block, it reuses memory instead of returning it to the system after
        # each long line. This saves 0.1 s on a 300 MB file.
        bytes(1 << 24)
        sys.excepthook = _print_crash
        threading.excepthook = lambda crash: _print_crash(crash.exc_type, None, crash.exc_traceback)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe on Windows cannot encode all the symbols.
    try:
        status = cli.main(
            args, prog_name="ctxview", standalone_mode=False, help_option_names=["-h", "--help"]
        )
        sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except SystemExit as stop:  # Click and Rich exit with 1 on a closed pipe, but 1 means a failed check.
        return _PIPE_CLOSED if stop.code else 0
    except OSError as error:
        if args is None:  # Otherwise Python would try the same write again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            return _PIPE_CLOSED
        return _fail(f"{error.filename}: {reason_of(error)}" if error.filename else reason_of(error))
    except (click.ClickException, CtxviewError) as error:
        return _fail(error.format_message() if isinstance(error, click.ClickException) else str(error))
    return int(status or 0)


def _fail(message: str) -> int:
    from ctxview.ui.cli.output import print_error

    print_error(message)
    return _BAD_INPUT


def _print_crash(kind: type[BaseException], _: BaseException | None, trace: TracebackType | None) -> None:
    """Prints the last frames and the type of the error. Its message may quote a prompt, so it is left out."""
    from traceback import format_tb

    sys.stderr.write(
        f"Traceback (most recent call last):\n{''.join(format_tb(trace, -_CRASH_FRAMES))}{kind.__name__}\n"
        f"ctxview {__version__} crashed because of a bug. This traceback contains no recorded text.\n"
    )
