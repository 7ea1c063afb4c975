import os
import select
import sys

import pytest

from ctxview.util.fork import in_fork, map_on_two_cores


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


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_another_process_takes_every_second_task():
    results = map_on_two_cores(lambda task: (task, os.getpid()), "abcde")
    assert [task for task, _ in results] == list("abcde")
    assert [pid == os.getpid() for _, pid in results] == [True, False, True, False, True]


def test_the_tasks_of_a_process_that_fails_are_done_again():
    main = os.getpid()
    assert map_on_two_cores(lambda task: task // (os.getpid() == main), [1, 2, 3, 4]) == [1, 2, 3, 4]
