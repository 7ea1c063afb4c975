import os
import select
import sys

import pytest

from ctxview.util.fork import in_fork


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_a_short_piece_arrives_before_the_job_ends():
    reading, writing = os.pipe()

    def job():
        yield b"first"
        was_answered, _, _ = select.select([reading], [], [], 10)
        yield b"answered" if was_answered else b"not answered"

    with in_fork(job) as pieces:
        assert next(pieces) == b"first"
        os.write(writing, b".")
        assert list(pieces) == [b"answered"]
    os.close(reading)
    os.close(writing)
