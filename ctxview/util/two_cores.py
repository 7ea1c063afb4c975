"""Shares a few long tasks of a similar length between two cores."""

import pickle
from collections.abc import Callable, Sequence
from typing import TypeVar

from ctxview.util.fork import in_fork
from ctxview.util.processes import cores, may_fork

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def has_second_core() -> bool:
    return cores() > 1 and may_fork()


def map_on_two_cores(job: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """Returns the results in order. A forked process takes every second task.

    Unlike `forked_map`, this waits for a task that the other process has started. If that process fails, this
    one does the rest.
    """
    with in_fork(lambda: [pickle.dumps(list(map(job, tasks[1::2])))]) as answer:
        ours = list(map(job, tasks[::2]))
        packed = next(answer, None)
    theirs = pickle.loads(packed) if packed else list(map(job, tasks[1::2]))
    return [(theirs if at % 2 else ours)[at // 2] for at in range(len(tasks))]
