import gzip
import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from ctxview.features.parts import merged, reading, workers
from tests.support.service import simulate


@pytest.fixture
def in_parts(monkeypatch):
    """Inside it, every log is a long one."""

    @contextmanager
    def in_parts(processes=1):
        with monkeypatch.context() as patch:
            patch.setattr(reading, "MAX_CALLS_IN_MEMORY", 5)
            patch.setattr(merged, "CALLS_PER_PART", 17)
            patch.setattr(workers, "cores", lambda: processes)
            yield

    return in_parts


@pytest.fixture
def rotated_logs():
    """Six gzipped logs of one service. Conversations and cache entries cross from each file to the next."""
    rows, folder = simulate(2, ("short_ttl",), users=30).rows, Path("logs")
    folder.mkdir()
    size = len(rows) // 6 + 1
    for number in range(6):
        lines = "".join(json.dumps(row) + "\n" for row in rows[number * size : (number + 1) * size])
        (folder / f"calls.jsonl.{6 - number}.gz").write_bytes(gzip.compress(lines.encode()))
    return folder
