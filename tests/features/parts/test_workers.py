import multiprocessing
import os
import time

import pytest

from ctxview.features.parts import workers
from ctxview.util.errors import CtxviewError


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_a_worker_that_dies_is_explained():
    with pytest.raises(CtxviewError, match="perhaps because memory ran out"), workers.local_workers() as pool:
        list(pool.run(os._exit, [1]))


def test_ctrl_c_does_not_wait_for_the_parts_that_have_started():
    def tasks():
        yield from (3600, 3600)
        raise KeyboardInterrupt

    before = multiprocessing.active_children()
    with pytest.raises(KeyboardInterrupt), workers.local_workers() as pool:
        list(pool.run(time.sleep, tasks()))
    assert set(multiprocessing.active_children()) <= set(before)
