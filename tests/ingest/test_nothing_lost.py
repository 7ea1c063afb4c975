"""Files and lines that could be passed over or misread without a word."""

import gzip
import json
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ctxview.ingest.loader import load
from ctxview.ingest.tail import TailLoader
from tests.support.builders import at, clock, report, request, usage, user, write
from tests.support.http_logs import saved
from tests.support.mock_api import reply

RESPONSES = {"request": {"model": "gpt-5", "input": "Hi"}}


def said(calls):
    return [call.request.history.last.blocks[0].data["text"] for call in calls]


@pytest.mark.parametrize(
    "names",
    [
        ["calls.jsonl.10", "calls.jsonl.2.gz", "calls.jsonl.1", "calls.jsonl"],
        ["calls.jsonl-20260228.gz", "calls.jsonl-20260301", "calls.jsonl"],
        ["calls.log.2026-02-28", "calls.log.2026-03-01", "calls.log"],
    ],
)
def test_rotated_files_are_one_session_with_the_oldest_first(names):
    for name in names:
        path = write(request(user(name)), request(user(name)), name=f"logs/{name}")
        path.write_bytes(gzip.compress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes())
    recording = load([Path("logs")])
    assert said(recording.calls)[::2] == names and not recording.skipped
    assert len({call.session for call in recording.calls}) == 1


def test_what_is_passed_over_is_counted_in_the_output_and_in_the_gauges(run):
    write(request(), RESPONSES, RESPONSES, {"request": 1}, name="logs/calls.jsonl")
    for name in ("calls.bak", "notes.txt", ".DS_Store", "tool-results/a.txt", "server.log"):
        write("Started", "Stopped", name=f"logs/{name}")
    err = run("report", "logs")[2]
    assert "2 files with another suffix (calls.bak, notes.txt)" in err
    assert "server.log: ctxview found no call in this log" in err
    assert "2 calls to another provider's model (gpt-5)" in err
    families = text_string_to_metric_families(run("report", "logs", "--format", "prometheus")[1])
    gauges = {each.name: each.samples[0].value for each in families if "skipped" in each.name}
    assert gauges == {"ctxview_skipped_lines": 1, "ctxview_skipped_calls": 2, "ctxview_skipped_files": 3}


def test_a_file_or_folder_of_other_providers_calls_says_so(run):
    assert "OpenAI's Responses" in run("report", write(RESPONSES))[2]
    write(request(model="gpt-5"), name="logs/calls.log")
    assert "1 call to another provider's model (gpt-5)" in run("report", "logs")[2]


@pytest.mark.parametrize("rest_of_a_line", [b"", b'ole": "user"}]}\n'])
def test_leading_nuls_damage_at_most_one_line(rest_of_a_line):
    path = write(request(user("a")), request(user("b")))
    path.write_bytes(b"\0" * 5_000_000 + rest_of_a_line + path.read_bytes())
    for recording in (load([path]), TailLoader([path]).poll()):
        assert said(recording.calls) == ["a", "b"] and len(recording.skipped) == bool(rest_of_a_line)


@pytest.mark.parametrize(
    "key",
    [
        "apply:multidict._multidict.istr [Anthropic-Beta]",
        "new:multidict._multidict.istr {args: [Anthropic-Beta]}",
    ],
)
def test_a_cassette_with_aiohttps_header_names(key):
    cassette = f"""interactions:
- request:
    uri: https://api.test/v1/messages
    body: '{json.dumps(request())}'
    headers:
      ? !!python/object/{key}
      : [b-1]
"""
    assert load([saved(cassette)]).calls[0].betas == "b-1"


def test_a_log_record_is_not_read_as_a_bare_request(run):
    record = {"startTime": 1, "model": "claude-sonnet-4-5", "messages": [user("Hi")], "params": {"tools": []}}
    status, _, err = run("report", write(record))
    assert status == 2 and "log record in an unknown format, not a request: it has startTime, params" in err


def test_a_log_record_that_has_the_whole_request_keeps_its_time_and_usage():
    (call,) = load([write(request() | {"timestamp": clock(5), "latency_ms": 80, "usage": usage(7)})]).calls
    assert (call.time.second, call.usage.read, call.request.params) == (5, 7, {"max_tokens": 100})


def test_a_bare_body_may_still_have_ctxviews_own_fields():
    (call,) = load(
        [write({"model": "m", "messages": [user("Hi")], "time": clock(5), "usage": usage(7)})]
    ).calls
    assert (call.time.second, call.usage.read) == (5, 7)


@pytest.mark.parametrize(
    "names", [("recordId", "modelInput", "modelOutput"), ("custom_id", "request", "response")]
)
def test_a_clouds_batch_has_the_batch_price(names):
    body = {"anthropic_version": "v", "max_tokens": 9, "messages": [user("Hi")]}
    alone = report(at(0, body, response=reply()))["totals"]["cost_usd"]
    in_batch = report(dict(zip(names, ("a", body, reply()), strict=True)))["totals"]["cost_usd"]
    assert in_batch == pytest.approx(alone / 2)
