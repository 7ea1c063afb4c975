"""Skims the transcripts of a large folder on every core."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from itertools import repeat
from pathlib import Path

import msgspec

from ctxview.formats.claude_code.conversation import Outline
from ctxview.formats.claude_code.skimming import packed_outline
from ctxview.formats.inputs import File
from ctxview.formats.processes import cores, may_fork
from ctxview.formats.reader import Shared
from ctxview.model.interning import Interner

WORTH_WORKERS = 24_000_000  # Bytes. Less is read in the time that they take to start.
_FILES_A_TASK = 16


@contextmanager
def outlines_of(sizes: dict[Path, int]) -> Iterator[Iterator[Outline | None]]:
    """In order. None stands for a file that is left to this process."""
    paths = list(sizes)
    workers = min(cores(), len(paths))
    pool = None
    if workers > 1 and sum(sizes.values()) - max(sizes.values()) >= WORTH_WORKERS:
        import multiprocessing

        # A sandbox may allow no more processes. The app's stand-in for stderr cannot be handed on.
        with suppress(OSError), redirect_stderr(sys.__stderr__):
            pool = multiprocessing.get_context("fork" if may_fork() else "spawn").Pool(workers, _start)
    if pool is None:
        yield repeat(None, len(paths))
        return
    with pool:
        packed = pool.imap(_packed_outline, paths, min(len(paths) // workers, _FILES_A_TASK))
        yield (msgspec.msgpack.decode(each, type=Outline) if each else None for each in packed)


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the first process's to answer.
    gc.freeze()


def _packed_outline(path: Path) -> bytes:
    file = File(path, Shared(Interner()))
    return packed_outline(file.source) if file.is_plain_transcript() else b""
