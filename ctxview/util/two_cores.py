"""Gives a few long tasks to a second core."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from ctxview.util.fork import in_fork

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


@contextmanager
def in_background(job: Callable[[], _Result], keep: Callable[[_Result], object]) -> Iterator[None]:
    """Runs the job in a forked process. At the end of the `with` block, it waits and gives `keep` the result.

    If that process fails, `keep` is not called.
    """
    with in_fork(lambda: [pickle.dumps(job())]) as answer:
        yield
        if packed := next(answer, None):
            keep(pickle.loads(packed))


def map_on_two_cores(job: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """Returns the results in order. A forked process takes every second task.

    Unlike `forked_map`, this waits for a task that the other process has started. If that process fails, this
    one does the rest.
    """
    theirs: list[_Result] = []
    with in_background(lambda: list(map(job, tasks[1::2])), theirs.extend):
        ours = list(map(job, tasks[::2]))
    theirs = theirs or list(map(job, tasks[1::2]))
    return [(theirs if at % 2 else ours)[at // 2] for at in range(len(tasks))]
