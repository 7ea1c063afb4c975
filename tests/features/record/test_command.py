"""`ctxview record`: its proxy with the real SDK, and the command around it."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import anthropic
import httpx2
import pytest

from ctxview.features.record import writer as tapes
from ctxview.features.record.proxy import Proxy
from ctxview.features.record.writer import RecordingWriter
from ctxview.ingest.loader import load
from tests.support.builders import request, user
from tests.support.mock_api import CONTENT, KEY, USAGE, error, events, recorded, reply, sse, stream_cut_after

CTXVIEW = [sys.executable, "-c", "import sys; from ctxview.ui.cli.main import main; sys.exit(main())"]
CALL = """
import json, os, sys, urllib.request
def call():
    body = json.dumps({"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Hi"}]})
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body.encode()).read()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="signals and file modes")


@pytest.fixture
def proxy(api):
    recording = RecordingWriter(Path("calls.jsonl"))
    with Proxy(httpx2.URL(f"{api.url}/gateway/"), recording, 100) as server, server.serving():
        yield server
    recording.close()


@pytest.fixture
def client(proxy):
    with anthropic.Anthropic(api_key=KEY, base_url=proxy.url, max_retries=0) as opened:
        yield opened


def test_a_call_and_a_stream_are_recorded_with_their_final_usage(api, client):
    client.messages.count_tokens(model="claude-sonnet-4-5", messages=[user("Hi")])
    client.messages.create(**request(user("One")), extra_headers={"anthropic-beta": "b-1", "cookie": "c=1"})
    with client.messages.stream(**request(user("Two"))) as stream:
        assert stream.get_final_text() == "안녕, one moment."
    first, second = recorded()
    assert first["request"] == json.loads(api.seen[1][3])
    assert first["headers"] == {"anthropic-beta": "b-1", "user-agent": client.user_agent}
    assert (first["usage"], second["usage"]) == (USAGE, USAGE)
    assert second["response"]["content"] == CONTENT
    assert api.seen[1][1] == "/gateway/v1/messages"
    calls = load([Path("calls.jsonl")]).calls
    assert calls[0].time <= calls[0].first_byte <= calls[1].time


def test_bytes_and_headers_pass_unchanged_both_ways(api, proxy):
    api.answer = lambda out, body: out.send_json(reply(), packed=True, request_id="req_7")
    sent = json.dumps(request(), indent=2).encode()
    with httpx2.stream(
        "POST", f"{proxy.url}/v1/messages?beta=true", content=sent, headers={"x-a": "1"}
    ) as came:
        raw = b"".join(came.iter_raw())
    _, path, headers, body = api.seen[0]
    assert (path, headers["x-a"], body) == ("/gateway/v1/messages?beta=true", "1", sent)
    assert (raw[:2], came.headers["request-id"], came.headers["content-encoding"]) == (
        b"\x1f\x8b",
        "req_7",
        "gzip",
    )
    assert [line["usage"] for line in recorded()] == [USAGE]


def test_a_chunked_upload_and_other_methods_pass(api, proxy):
    whole = json.dumps(request()).encode()
    assert httpx2.post(f"{proxy.url}/v1/messages", content=iter([whole[:9], whole[9:]])).is_success
    assert httpx2.head(proxy.url).is_success and httpx2.get(f"{proxy.url}/v1/models").json()["id"]
    assert (api.seen[0][3], len(recorded())) == (whole, 1)


def test_each_event_arrives_before_the_next_is_sent_and_the_line_before_the_last(api, client):
    heard = threading.Semaphore(0)
    listed = [event for event in events() if event["type"] != "ping"]

    def in_step(out, body):
        out.begin()
        for event in listed:
            out.send_chunk(sse([event]))
            assert heard.acquire(timeout=20)
        out.send_chunk()

    api.answer, lines = in_step, []
    for _ in client.messages.create(**request(), stream=True):
        lines.append(len(recorded()))
        heard.release()
    assert lines == [0] * (len(listed) - 1) + [1]


def test_calls_run_in_parallel(api, client):
    together = threading.Barrier(8, timeout=20)
    api.answer = lambda out, body: (together.wait(), out.send_reply(body))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: client.messages.create(**request(user(f"Q{n}" * 40_000))), range(8)))
    asked = sorted(line["request"]["messages"][0]["content"][0]["text"][:2] for line in recorded())
    assert asked == [f"Q{n}" for n in range(8)]


def test_a_rate_limit_reaches_the_client_and_is_recorded_as_failed(api, client):
    api.answer = lambda out, body: out.send_json(error("rate_limit_error"), 429, retry_after="7")
    with pytest.raises(anthropic.RateLimitError) as raised:
        client.messages.create(**request())
    assert raised.value.response.headers["retry-after"] == "7"
    assert [call.failure for call in load([Path("calls.jsonl")]).calls] == ["rate_limit_error"]


def test_a_stream_that_is_cut_upstream_is_cut_for_the_client(api, proxy):
    api.answer = stream_cut_after(2)
    with pytest.raises(httpx2.RemoteProtocolError):
        httpx2.post(f"{proxy.url}/v1/messages", json=request())
    assert recorded()[0]["usage"]["cache_read_input_tokens"] == 900
    assert recorded()[0]["response"]["error"] == {"type": "cut_off"}


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_hang_up_reaches_a_silent_upstream_and_is_recorded(api, proxy, has_begun):
    called, hung_up = threading.Event(), threading.Event()

    def stay_silent(out, body):
        if has_begun:
            out.begin()
            out.send_chunk(sse(events()[:2]))
        called.set()
        if out.rfile.read(1) == b"":
            hung_up.set()

    with closing(HTTPConnection(*proxy.server_address)) as connection:
        connection.request("GET", "/v1/models")  # The second call reuses this connection.
        connection.getresponse().read()
        api.answer = stay_silent
        connection.request("POST", "/v1/messages", json.dumps(request()))
        assert called.wait(20)
        assert not has_begun or connection.getresponse().read1()
    assert hung_up.wait(20)
    (call,) = load([Path("calls.jsonl")]).calls
    assert (call.failure, call.reported_tokens) == ("cancelled", 975 if has_begun else None)


@pytest.mark.parametrize(
    ("upstream", "path", "wanted"),
    [
        ("https://api.anthropic.com", "/messages?beta=true", "/v1/messages?beta=true"),
        ("https://api.anthropic.com", "/messages/count_tokens", "/v1/messages/count_tokens"),
        ("https://api.anthropic.com", "/v1/messages", "/v1/messages"),
        ("https://api.anthropic.com", "/api/hello", "/api/hello"),
        ("https://api.anthropic.com/v1", "/messages", "/v1/messages"),
        ("https://gateway.test", "/messages", "/messages"),
        ("https://gateway.test/claude/v1/?team=a", "/messages", "/claude/v1/messages?team=a"),
    ],
)
def test_a_client_reaches_the_path_that_it_would_reach_alone(upstream, path, wanted):
    with (
        closing(RecordingWriter(Path("calls.jsonl"))) as recording,
        Proxy(httpx2.URL(upstream), recording, 1) as proxy,
    ):
        sent = httpx2.URL(proxy.url + path).raw_path.decode()
        assert proxy.target(sent).raw_path.decode() == wanted


def test_an_upstream_that_is_down_gives_a_502(proxy, client):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy.upstream = httpx2.URL(f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(anthropic.APIStatusError, match=r"could not reach 127\.0\.0\.1") as raised:
            client.messages.create(**request())
    assert (raised.value.status_code, recorded()[0]["response"]["error"]["type"]) == (502, "no_response")


def test_a_path_cannot_name_another_host(proxy):
    assert {proxy.target(path).netloc for path in ("//a.test/x", "@a.test/", "http://a.test/")} == {
        proxy.upstream.netloc
    }


def test_no_key_is_written_wherever_it_stands(api, client):
    server = {
        "type": "url",
        "name": "m",
        "url": "https://m.test/s/SECRET-0123456789abc/mcp?k=SECRET1",
        "authorization_token": "SECRET2",
    }
    client.messages.create(
        **request(user(f"ANTHROPIC_API_KEY={KEY}"), tools=[{"name": "t", "input_schema": {"api_key": {}}}]),
        extra_body={"mcp_servers": [server], "api_key": "SECRET3", "gateway": [{"apiKey": "SECRET6"}]},
        extra_headers={"cookie": "SECRET4", "x-gateway-key": "SECRET5"},
    )
    written = Path("calls.jsonl").read_text()
    assert KEY not in written and "SECRET" not in written
    assert f"ANTHROPIC_API_KEY={'*' * len(KEY)}" in written
    assert "https://m.test/s/*/mcp" in written and '{"api_key":{}}' in written
    assert b"SECRET2" in api.seen[0][3]


def test_a_fault_in_recording_does_not_fail_the_call(proxy, client, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(tapes, "line_for", lambda http_call: 1 / 0)
        assert client.messages.create(**request()).id == "msg_1"
    client.messages.create(**request())
    assert (proxy.recording.errors, len(recorded())) == ({"ZeroDivisionError": 1}, 1)


@pytest.fixture
def record(api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    return lambda script: [*CTXVIEW, "record", "-o", "calls.jsonl", "--", sys.executable, "-c", CALL + script]


@posix
def test_the_status_and_output_are_the_commands_and_the_file_is_private(record):
    done = subprocess.run(record("call(); print('out'); sys.exit(7)"), capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(recorded())) == (7, "out\n", 1)
    assert "recorded 1 call" in done.stderr
    assert stat.S_IMODE(Path("calls.jsonl").stat().st_mode) == 0o600


def test_the_users_own_proxy_is_not_asked_for_loopback(api, record, monkeypatch):
    monkeypatch.setenv("http_proxy", api.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://gateway.test")
    subprocess.run(record("call()"), check=True, capture_output=True)
    assert ([path for _, path, _, _ in api.seen], len(recorded())) == (["http://gateway.test/v1/messages"], 1)


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_reaches_the_command_which_can_still_call(record, name):
    number = signal.Signals[name]
    script = f"import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [{number}]); print(flush=True)\n"
    script += f"signal.sigwait([{number}]); call()"
    with subprocess.Popen(
        record(script),
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as running:
        running.stdout.readline()
        running.send_signal(number)
        assert (running.wait(20), len(recorded())) == (0, 1)


@posix
def test_a_kill_leaves_every_finished_call(record):
    done = subprocess.run(record("call(); call(); os.kill(os.getppid(), 9)"), capture_output=True)
    assert (done.returncode, len(load([Path("calls.jsonl")]).calls)) == (-9, 2)


@posix
def test_a_command_that_is_killed_gives_a_shells_status(record):
    assert subprocess.run(record("os.kill(os.getpid(), 15)"), capture_output=True).returncode == 143


@posix
def test_ctrl_c_ends_ctxview_as_it_ended_the_command_so_that_a_shell_loop_stops(record):
    script = "import signal; call(); signal.signal(2, signal.SIG_DFL); os.kill(os.getpid(), 2)"
    done = subprocess.run(record(script), capture_output=True, text=True)
    assert (done.returncode, "recorded 1 call" in done.stderr) == (-signal.SIGINT, True)


@posix
@pytest.mark.parametrize("option", ["-n", "-Sn"])
def test_150_calls_at_once_work_with_256_open_files(api, record, option):
    together = threading.Barrier(150, timeout=60)
    api.answer = lambda out, body: (together.wait(), out.send_reply(body))
    script = "import resource; from concurrent.futures import ThreadPoolExecutor as Pool\n"
    script += "list(Pool(150).map(lambda _: call(), range(150)))\n"
    script += "print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])"
    limited = ["sh", "-c", f'ulimit {option} 256 && exec "$@"', "sh", *record(script)]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(recorded())) == (0, "256\n", 150)
    assert "recorded 150 calls" in done.stderr


def test_runs_that_start_in_the_same_second_take_the_next_free_name(api, run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    monkeypatch.setattr("ctxview.ui.cli.commands.record.default_path", lambda: Path("now.jsonl"))
    results = [run("record", sys.executable, "-c", CALL + "call()") for _ in range(2)]
    assert [status for status, _, _ in results] == [0, 0]
    assert "run: ctxview now-2.jsonl" in results[1][2]
    assert (len(recorded("now.jsonl")), len(recorded("now-2.jsonl"))) == (1, 1)


def test_what_cannot_be_recorded_is_refused_before_the_command_runs(api, run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    Path("old.jsonl").write_text("kept")
    touch = [sys.executable, "-c", "open('ran', 'w')"]
    for args, cause in [
        (["-o", "old.jsonl", "--", *touch], "never overwritten"),
        (["-o", "no/folder.jsonl", "--", *touch], "no such file"),
        (["--", "no-such-program"], "command was not found"),
        ([], "Missing argument"),
    ]:
        status, _, err = run("record", *args)
        assert status == 2 and cause in err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("old.jsonl", "kept")]


def test_with_no_call_it_says_why_and_leaves_no_file(api, run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    status, _, err = run("record", sys.executable, "-c", "pass")
    assert (status, "no Messages call" in err, list(Path().iterdir())) == (0, True, [])
    statuses = [run("record", "-o", name, sys.executable, "-c", "pass")[0] for name in ("a.jsonl", "-")]
    assert (statuses, list(Path().iterdir())) == ([0, 2], [])
