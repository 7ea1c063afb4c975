"""Skims the transcripts of a large folder on every core."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial
from itertools import repeat
from pathlib import Path

from ctxview.ingest.claude_code.transcript import Skimmed
from ctxview.ingest.detect import InputFile
from ctxview.ingest.fast.skim import packed_file, unpacked_file
from ctxview.ingest.interning import Interner
from ctxview.ingest.readers.base import LoadState
from ctxview.util.processes import cores, may_fork, start_worker

# Fewer bytes than this can be read in the time that the workers take to start.
MIN_BYTES_FOR_POOL = 24_000_000
_FILES_PER_TASK = 16


@contextmanager
def skimmed_files(sizes: dict[Path, int], interner: Interner) -> Iterator[Iterator[Skimmed | None]]:
    """Provides what each file has, in order, or None for a file that this process must read itself."""
    paths = list(sizes)
    workers = min(cores(), len(paths))
    pool, forks = None, may_fork()
    if workers > 1 and sum(sizes.values()) - max(sizes.values()) >= MIN_BYTES_FOR_POOL:
        import multiprocessing

        # A sandbox may forbid new processes. The app replaces stderr with an object that workers cannot use.
        with suppress(OSError), redirect_stderr(sys.__stderr__):
            pool = multiprocessing.get_context("fork" if forks else "spawn").Pool(workers, start_worker)
    if pool is None:
        yield repeat(None, len(paths))
        return
    with pool:
        packed = pool.imap(
            partial(_packed_file, is_forked=forks), paths, min(len(paths) // workers, _FILES_PER_TASK)
        )
        yield (unpacked_file(each, interner) for each in packed)


def _packed_file(path: Path, is_forked: bool) -> list[bytes]:
    file = InputFile(path, LoadState(Interner()))
    return packed_file(file.source, is_forked) if file.is_plain_transcript() else []
