"""`ctxview.record` on the real SDK."""

import asyncio
import socket
import threading
from pathlib import Path

import anthropic
import pytest

import ctxview
from ctxview.features.record import writer
from ctxview.ingest.loader import load
from tests.support.builders import request, user
from tests.support.mock_api import CONTENT, KEY, USAGE, error, events, recorded, reply, sse, stream_cut_after

pytestmark = pytest.mark.skipif(
    anthropic.__version__.startswith("0."), reason="it needs version 1.0 of the SDK"
)


def recording(api, kind=anthropic.Anthropic, path="calls.jsonl", **options):
    return ctxview.record(kind(api_key=KEY, base_url=api.url, **options), path)


def test_sync_and_async_clients_share_a_file(api):
    async def asynchronously():
        async with recording(api, anthropic.AsyncAnthropic) as client:
            await client.messages.create(**request(user("3")))
            async with client.messages.stream(**request(user("4"))) as stream:
                return await stream.get_final_text()

    with recording(api) as client:
        assert client.messages.create(**request(user("1"))).usage.output_tokens == 42
        with client.beta.messages.stream(**request(user("2"))) as stream:
            assert stream.get_final_text() == asyncio.run(asynchronously()) == "안녕, one moment."
        client.messages.count_tokens(model="claude-sonnet-4-5", messages=[user("5")])
    lines = recorded()
    assert [line["request"]["messages"] for line in lines] == [[user(n)] for n in "1234"]
    assert [(line["usage"], line["response"]["content"]) for line in lines] == [(USAGE, CONTENT)] * 4
    assert KEY not in Path("calls.jsonl").read_text()


def test_each_attempt_is_a_call(api):
    answers = [(error("overloaded_error"), 529), (reply(), 200)]
    api.answer = lambda out, body: out.send_json(*answers.pop(0), packed=True, retry_after_ms="1")
    recording(api).messages.create(**request())
    calls = load([Path("calls.jsonl")]).calls
    assert [(call.failure, call.reported_tokens) for call in calls] == [("overloaded_error", None), ("", 975)]


def test_a_call_that_reaches_nobody_is_recorded_and_raises_as_ever(api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        api.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(anthropic.APIConnectionError):
            recording(api, max_retries=0).messages.create(**request())
    assert recorded()[0]["response"] == {"error": {"type": "no_response"}}


def test_a_stream_that_is_left_early_keeps_its_input_usage(api):
    api.answer = lambda out, body: (out.begin(), out.send_chunk(sse(events()[:3])))
    with recording(api).messages.create(**request(), stream=True) as stream:
        next(stream)
    assert recorded()[0]["usage"] == USAGE | {"output_tokens": 1}
    assert recorded()[0]["response"]["error"] == {"type": "cancelled"}


def test_a_stream_that_is_cut_is_recorded_as_such_and_still_costs_money(api, run):
    api.answer = stream_cut_after(3)
    with pytest.raises(anthropic.APIConnectionError):
        list(recording(api).messages.create(**request(), stream=True))
    (row,) = ctxview.load("calls.jsonl").rows()
    assert (row["error"], row["cost_usd"] > 0) == ("cut_off", True)
    assert "(failed: cut_off)" in run("report", "calls.jsonl")[1]


def test_a_call_that_is_cancelled_before_its_response_is_recorded(api):
    called = threading.Event()
    api.answer = lambda out, body: (called.set(), out.rfile.read(1))

    async def give_up():
        async with recording(api, anthropic.AsyncAnthropic) as client:
            call = asyncio.ensure_future(client.messages.create(**request(user(KEY))))
            await asyncio.to_thread(called.wait, 20)
            call.cancel()
            await call

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(give_up())
    (line,) = recorded()
    assert (line["request"], line["response"]) == (
        request(user("*" * len(KEY))),
        {"error": {"type": "cancelled"}},
    )


def test_what_cannot_be_wrapped_is_returned_with_advice(caplog):
    class ChatModel:
        pass

    old_fields = {
        "__module__": "anthropic",
        "with_options": None,
        "middleware": (),
        "base_url": "http://a.test",
    }
    old_client = type("Anthropic", (), old_fields)()
    for thing, cause in [(ChatModel(), "cannot wrap a ChatModel"), (old_client, "too old")]:
        assert ctxview.record(thing, "calls.jsonl") is thing
        assert cause in caplog.messages[-1] and "ctxview record -- COMMAND" in caplog.messages[-1]
    assert not Path("calls.jsonl").exists()


@pytest.mark.parametrize("model", ["claude-opus-4-5@20251101", "claude-opus-5-5"])
def test_the_model_and_platform_are_taken_from_a_cloud_clients_url(api, model):
    client = anthropic.AnthropicVertex(region="r", project_id="p", access_token=KEY, base_url=api.url)
    ctxview.record(client, "calls.jsonl").messages.create(**request(model=model))
    (call,) = load([Path("calls.jsonl")]).calls
    assert (call.request.model, call.request.platform) == (model, "vertex")
    assert recorded()[0]["platform"] == "vertex"


def test_an_existing_file_is_kept_and_a_client_records_once(api, caplog):
    Path("calls.jsonl").write_text("kept")
    ctxview.record(recording(api), "calls.jsonl").messages.create(**request())
    assert (Path("calls.jsonl").read_text(), len(recorded("calls-2.jsonl"))) == ("kept", 1)
    assert "calls-2.jsonl" in caplog.text


def test_a_fault_in_recording_is_only_a_warning(api, caplog, monkeypatch):
    assert recording(api, path="no/folder.jsonl").messages.create(**request()).id == "msg_1"
    monkeypatch.setattr(writer, "line_for", lambda http_call: 1 / 0)
    with recording(api).messages.stream(**request()) as stream:
        assert stream.get_final_message().id == "msg_1"
    assert ["not record" in each.message for each in caplog.records] == [True, True]
