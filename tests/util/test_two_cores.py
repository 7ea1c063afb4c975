import os
import sys

import pytest

from ctxview.util.two_cores import map_on_two_cores


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_another_process_takes_every_second_task():
    results = map_on_two_cores(lambda task: (task, os.getpid()), "abcde")
    assert [task for task, _ in results] == list("abcde")
    assert [pid == os.getpid() for _, pid in results] == [True, False, True, False, True]


def test_the_tasks_of_a_process_that_fails_are_done_again():
    main = os.getpid()
    assert map_on_two_cores(lambda task: task // (os.getpid() == main), [1, 2, 3, 4]) == [1, 2, 3, 4]
