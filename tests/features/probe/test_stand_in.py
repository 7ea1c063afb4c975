"""The stand-in with the real SDK, inside `ctxview.probe`."""

import json
import os
import urllib.request
from datetime import datetime

import anthropic
import pytest

import ctxview
from ctxview.features.probe.replies import example_of
from ctxview.ingest.http.response import events_in, parse_response
from tests.support.builders import LONG, assistant, chat, mark, request, result, text, tool, use, user, write
from tests.support.programs import send

SYSTEM = [mark(LONG)]


def test_plain_and_streamed_calls_get_the_usage_of_the_cache():
    with ctxview.probe() as probe, anthropic.Anthropic() as client:
        first = client.messages.create(**request(system=SYSTEM))
        with client.messages.stream(**request(user("Other"), system=SYSTEM)) as stream:
            second = stream.get_final_message()
        counted = client.messages.count_tokens(model=first.model, system=SYSTEM, messages=[user("Hello")])
    written = first.usage.cache_creation_input_tokens
    assert (first.usage.cache_read_input_tokens, second.usage.cache_read_input_tokens) == (0, written)
    assert counted.input_tokens == written + first.usage.input_tokens > 1024
    assert second.content[0].text == first.content[0].text != ""
    assert [body["messages"] for body in probe.requests] == [[user("Hello")], [user("Other")]]


def test_the_environment_and_the_clock_are_put_back(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mine")
    before, times = dict(os.environ), []
    with ctxview.probe() as probe:
        for _ in probe.runs():
            times.append(datetime.now())
            assert (os.environ["ANTHROPIC_API_KEY"], os.environ["ANTHROPIC_BASE_URL"]) == (
                probe.api_key,
                probe.url,
            )
            send(request(system=SYSTEM))
    assert (times[1] - times[0]).total_seconds() > 60
    assert os.environ == before and datetime.now() < times[1]


def test_a_failure_shows_the_finding_the_fix_and_both_runs():
    with pytest.raises(AssertionError) as raised, ctxview.probe() as probe:
        for _ in probe.runs():
            anthropic.Anthropic().messages.create(
                **request(system=[mark(f"Il est {datetime.now():%H:%M}. {LONG}")])
            )
    for words in ("error volatile-value", "With Anthropic's Python SDK:", "run 1", "run 2"):
        assert words in str(raised.value)


def test_a_block_that_shows_nothing_cannot_pass():
    with (
        pytest.raises(ctxview.CtxviewError, match="no call to the stand-in in run 2"),
        ctxview.probe() as probe,
    ):
        for number in probe.runs():
            if number == 1:
                send(request(system=SYSTEM))
    with pytest.raises(ctxview.CtxviewError, match=r"call runs\(\) once"), ctxview.probe() as probe:
        next(probe.runs(1))
    with pytest.raises(ZeroDivisionError), ctxview.probe():
        send(request(system=SYSTEM), path=str(1 / 0))


@pytest.mark.parametrize("wanted", [[], ["lend"], ["lend", "find"]])
def test_only_the_tools_that_are_asked_for_are_called_and_each_only_once(wanted):
    schema = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}
    tools, history, calls = [tool("find"), tool("lend") | {"input_schema": schema}], [user("Go")], []
    with ctxview.probe(call_tools=wanted), anthropic.Anthropic() as client:
        while True:
            with client.messages.stream(**request(*history, tools=tools, system=SYSTEM)) as stream:
                reply = stream.get_final_message()
            if reply.stop_reason != "tool_use":
                break
            (call,) = reply.content
            calls.append((call.name, call.input))
            history += [assistant(use(call.id, call.name, **call.input)), user(result(call.id, "Done"))]
    assert calls == [("lend", {"days": 1}), ("find", {})][: len(wanted)]


def test_a_reply_can_be_chosen_and_otherwise_fits_the_output_format():
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    body = request(output_config={"format": {"type": "json_schema", "schema": schema}})
    for reply, wanted in [(None, '{"ok":true}'), ("Yes", "Yes")]:
        with ctxview.probe(reply=reply):
            assert send(body)["content"] == [text(wanted)]


def test_an_example_follows_references_and_ends_in_a_schema_that_refers_to_itself():
    parts = {
        "size": {"$ref": "#/$defs/Size"},
        "tags": {"type": "array", "items": {"type": ["string", "null"]}},
        "day": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
        "note": {"type": "string"},
    }
    schema = {
        "$defs": {"Size": {"enum": ["S", "L"]}},
        "properties": parts,
        "required": ["size", "tags", "day"],
    }
    assert example_of(schema) == {"size": "S", "tags": ["example"], "day": "2000-01-01"}
    assert example_of({"$ref": "#"}) == {}


def test_a_recording_is_replayed_by_question_in_every_run():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    answers = {"One": [thinking, text("First")], "Two": [use("t1", "find", what="saw")]}
    path = write(*({"request": request(user(q)), "response": {"content": a}} for q, a in answers.items()))
    with ctxview.probe(replay=path) as probe, anthropic.Anthropic() as client:
        for _ in probe.runs():
            for question in ("Two", "One"):
                with client.messages.stream(**request(user(question))) as stream:
                    content = stream.get_final_message().to_dict()["content"]
                assert [
                    block | want for block, want in zip(content, answers[question], strict=True)
                ] == content
            assert "stand-in" in send(request(user("Three")))["content"][0]["text"]


def test_a_recording_without_responses_is_replayed_from_its_histories():
    with ctxview.probe(replay=write(request(*chat(1)), request(*chat(2)))):
        assert send(request())["content"] == [text("Answer 0.")]
    with (
        pytest.raises(ctxview.CtxviewError, match="no response to replay"),
        ctxview.probe(replay=write(request())),
    ):
        pass


@pytest.mark.parametrize("path", ["invoke", "invoke-with-response-stream", "converse", "converse-stream"])
def test_bedrock_gets_its_own_formats(path):
    body = request(system=SYSTEM)
    if "converse" in path:
        system = [{"text": LONG}, {"cachePoint": {"type": "default"}}]
        body = {"system": system, "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
    with ctxview.probe(reply="Yes") as probe:
        url = f"{probe.url}/model/anthropic.claude-sonnet-4-5-20250929-v1%3A0/{path}"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            sent = response.read()
    assert parse_response(sent, 200).usage.written > 1024
    assert "Yes" in (str(list(events_in(sent))) if path.endswith("stream") else sent.decode())
