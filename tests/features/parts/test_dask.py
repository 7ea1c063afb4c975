"""`--scheduler`, on a real cluster of two worker processes on loopback."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from ctxview.features.parts import workers
from ctxview.util.errors import CtxviewError
from tests.support import random_sessions
from tests.support.builders import request, write
from tests.support.comparing import rounded_json

distributed = pytest.importorskip("distributed")


class DiesOnce(distributed.WorkerPlugin):
    """Kills the first worker that starts this job. The file makes sure that only one dies."""

    def __init__(self, job, marker):
        self.job, self.marker = job, marker

    def transition(self, key, start, finish, **_):
        if finish == "executing" and self.job in str(key):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    folder = str(tmp_path_factory.mktemp("dask"))
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=folder, **options
    ) as cluster:
        yield cluster


def same_as_one_process(run, cluster, *args):
    status, out, errors = run(*args, "--json", "--scheduler", cluster.scheduler_address)
    assert (status, errors) == (0, "")
    assert rounded_json(out) == rounded_json(run(*args, "--json")[1])
    return rounded_json(out)


@pytest.mark.parametrize("command", ["report", "cost"])
def test_a_short_folder_with_a_transcript(run, cluster, rotated_logs, command):
    write(*random_sessions.transcript(1), name="logs/transcript.jsonl")
    same_as_one_process(run, cluster, command, rotated_logs)


@pytest.mark.parametrize("command", ["report", "cost"])
def test_a_long_folder(run, cluster, in_parts, rotated_logs, command):
    with in_parts():
        same_as_one_process(run, cluster, command, rotated_logs)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL")
@pytest.mark.parametrize("job", ["pack_file", "analyse_part"])
def test_a_worker_is_killed_during_the_run(run, cluster, in_parts, rotated_logs, job):
    whole, marker = rounded_json(run("report", rotated_logs, "--json")[1]), Path("killed").absolute()
    with distributed.Client(cluster) as client, in_parts():
        client.wait_for_workers(2)
        before = set(client.run(os.getpid).values())
        client.register_plugin(DiesOnce(job, marker), name="dies")
        assert same_as_one_process(run, cluster, "report", rotated_logs) == whole
        client.unregister_worker_plugin("dies")
        assert len(before.intersection(client.run(os.getpid).values())) == 1
    size = len(whole["requests"]) // 6 + 1
    crossing = [each for each in whole["requests"][size:] if each["parent"] and each["parent"] <= size]
    assert any(each["predicted"]["cache_read_input_tokens"] for each in crossing)


def test_a_job_that_kills_every_worker(cluster):
    with (
        pytest.raises(CtxviewError, match="give each more memory"),
        workers.dask_workers(cluster.scheduler_address),
    ):
        raise distributed.KilledWorker("analyse_part", None, 3)


def test_a_worker_with_another_version(run, cluster, monkeypatch):
    monkeypatch.setattr(workers, "__version__", "9.9")
    status, _, errors = run("report", write(request()), "--scheduler", cluster.scheduler_address)
    assert status == 2 and "needs ctxview 9.9; install it there" in errors


def test_a_worker_that_lacks_the_files(run, cluster, monkeypatch):
    path = write(request())
    monkeypatch.setattr(Path, "cwd", lambda: path.resolve().parent / "elsewhere")
    status, _, errors = run("report", path, "--scheduler", cluster.scheduler_address)
    assert status == 2 and "a worker cannot find this file" in errors


def test_no_scheduler_at_the_address(run, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, errors = run("cost", write(request()), "--scheduler", address)
    assert status == 2 and errors.startswith(f"ctxview: cannot connect to the Dask scheduler at {address}")


def test_dask_is_not_installed(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "--scheduler needs Dask" in run("report", write(request()), "--scheduler", "127.0.0.1:1")[2]


def test_the_api_tokenizer_is_refused(run):
    errors = run("report", write(request()), "--scheduler", "127.0.0.1:1", "--tokenizer", "api")[2]
    assert errors == "ctxview: --scheduler and --tokenizer api cannot be used together\n"
