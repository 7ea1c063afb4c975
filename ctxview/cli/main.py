"""Runs a command, and turns whatever ends it into an exit status."""

from __future__ import annotations

import atexit
import errno
import gc
import io
import os
import sys

import click

from ctxview.cli.commands import cli
from ctxview.model.errors import CtxviewError, reason_of

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(args: list[str] | None = None) -> int:
    if args is None:  # The process is ours, and nearly all that it makes lives until it ends.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe on Windows cannot carry the glyphs.
    try:
        status = cli.main(
            args, prog_name="ctxview", standalone_mode=False, help_option_names=["-h", "--help"]
        )
        sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except SystemExit as leaving:  # On a closed pipe Click and Rich exit with 1, which here is a verdict.
        return _PIPE_CLOSED if leaving.code else 0
    except OSError as error:
        if args is None:  # Or Python would try the same write again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            return _PIPE_CLOSED
        return _refuse(f"{error.filename}: {reason_of(error)}" if error.filename else reason_of(error))
    except (click.ClickException, CtxviewError) as error:
        return _refuse(error.format_message() if isinstance(error, click.ClickException) else str(error))
    return int(status or 0)


def _refuse(why: str) -> int:
    from ctxview.cli.telling import say

    say(why)
    return _BAD_INPUT
