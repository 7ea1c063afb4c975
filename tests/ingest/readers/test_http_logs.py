"""HAR files, cassettes, claude-trace, claude-tap and Bedrock's logs: one conversation in each layout."""

import gzip
import json
import struct

import pytest

from ctxview.domain.request import MissingPart
from ctxview.ingest.http.response import message_in
from ctxview.ingest.loader import load
from ctxview.util.errors import CtxviewError
from tests.support.builders import analyse_files, clock, request, user
from tests.support.http_logs import (
    BARE,
    BEDROCK,
    FIRST,
    LAYOUTS,
    SECOND,
    URL,
    b64,
    har,
    har_entry,
    lines,
    saved,
    tap,
    trace,
)
from tests.support.mock_api import CONTENT, USAGE, error, events, reply, sse


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_calls(layout, save):
    recording = load([saved(save(LAYOUTS[layout]))])
    found = [
        (call.time.isoformat(), call.request.message_count, call.usage and call.usage.counts(), call.failure)
        for call in recording.calls
    ]
    assert found == [
        (clock(1), 1, USAGE, ""),
        (clock(2), 3, None, "overloaded_error"),
        (clock(3), 3, USAGE, ""),
    ]
    assert [(call.betas, call.request.tools.blocks[0].name) for call in recording.calls] == [("b-1", "a")] * 3
    assert recording.skipped == [] and "SECRET" not in repr(recording)


def test_a_failed_call_writes_no_cache():
    failed, retry = (har_entry(9 * n, URL, FIRST, status, "") for n, status in enumerate((503, 200)))
    analysis = analyse_files(saved(har([failed, retry])))
    assert [
        (call.failure, turn.predicted.read)
        for call, turn in zip(analysis.calls, analysis.replay, strict=True)
    ] == [
        ("http_503", 0),
        ("", 0),
    ]
    assert analysis.summary.totals.misses == 0


def test_a_call_that_got_nothing_has_failed():
    orphan = trace(0, URL, FIRST, 200, "{}") | {"response": None}
    assert [call.failure for call in load([saved(lines([orphan]))]).calls] == ["no_response"]


def test_claude_taps_plain_export():
    entry = {
        "turn": 1,
        "timestamp": clock(5),
        "duration_ms": 2000,
        "model": "claude-sonnet-4-5",
        "messages": [user("a")],
    }
    exported = [entry | {"response": {"content": [], "usage": used}} for used in (USAGE, {})]
    answered, failed = load([saved(json.dumps(exported))]).calls
    assert (answered.time.isoformat(), answered.reported_tokens, failed.failure) == (
        clock(3),
        975,
        "no_response",
    )


def test_claude_taps_events_outrank_its_sum_of_them():
    *opening, ending, _ = events()
    edits = {"context_management": {"applied_edits": [{"type": "clear_thinking_20251015"}]}}
    record = tap(1, URL, SECOND, 200, json.dumps(reply()))
    record["response"]["sse_events"] = [{"data": event} for event in (*opening, ending | edits)]
    assert load([saved(lines([record]))]).calls[0].applied_edits == ("clear_thinking_20251015",)


@pytest.mark.parametrize(
    "kept",
    [
        "!!python/object/new:_io.BytesIO {{state: !!python/tuple [!!binary {whole}, 0, null]}}",
        "!!python/object/apply:builtins.iter {{args: [[!!binary {head}, !!binary {tail}]], state: 0}}",
        "!!python/object/apply:builtins.iter {{args: [[!!binary {head}, '{text}']], state: 0}}",
    ],
)
def test_a_body_that_was_sent_from_a_file_or_in_chunks(kept):
    sent = json.dumps(FIRST)
    body = kept.format(whole=b64(sent), head=b64(sent[:10]), tail=b64(sent[10:]), text=sent[10:])
    cassette = f"interactions:\n- request:\n    method: POST\n    uri: {URL}\n    body: {body}\n"
    assert [call.request.tools.blocks[0].name for call in load([saved(cassette)]).calls] == ["a"]


def test_a_stream_names_the_model_that_took_it_over():
    handover = {
        "type": "fallback",
        "from": {"model": "claude-sonnet-4-5"},
        "to": {"model": "claude-opus-4-8"},
    }
    stream = [events()[0], {"type": "content_block_start", "index": 0, "content_block": handover}]
    assert message_in(sse(stream).encode())["model"] == "claude-opus-4-8"


def test_the_context_of_a_fallback_is_that_of_the_model_that_answered():
    passes = [{"type": "message", "input_tokens": 1000}, {"type": "fallback_message", "input_tokens": 1300}]
    came = json.dumps(reply(usage=USAGE | {"iterations": passes}))
    assert load([saved(har([har_entry(0, URL, FIRST, 200, came)]))]).calls[0].reported_tokens == 1300


def test_a_stream_adds_up_to_the_whole_message():
    assert message_in(sse().replace("\n", "\r\n").encode()) == reply()


def test_a_stream_that_fails_midway_keeps_what_it_reported():
    cut = har_entry(0, URL, FIRST, 200, sse([*events()[:3], error("overloaded_error")]))
    (call,) = load([saved(har([cut]))]).calls
    assert (call.failure, call.usage.output_tokens, call.reported_tokens) == ("overloaded_error", 1, 975)


def aws_stream(payloads, headers=b"\x0b:event-type\x07\x00\x05chunk"):
    bodies = (json.dumps(each).encode() for each in payloads)
    return b"".join(
        struct.pack(">III", 16 + len(headers + body), len(headers), 0) + headers + body + bytes(4)
        for body in bodies
    )


CONVERSE = {"messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
CONVERSE_USAGE = {
    "inputTokens": 5,
    "outputTokens": 42,
    "cacheReadInputTokens": 900,
    "cacheWriteInputTokens": 70,
}
CHAT_USAGE = {
    "prompt_tokens": 975,
    "completion_tokens": 42,
    "prompt_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 70},
}


@pytest.mark.parametrize(
    ("path", "body", "came", "model"),
    [
        (f"/model/{BEDROCK.replace(':', '%3A')}/invoke", BARE, json.dumps(reply()), BEDROCK),
        (
            f"/model/{BEDROCK}/invoke-with-response-stream",
            BARE,
            aws_stream({"bytes": b64(json.dumps(e))} for e in events()),
            BEDROCK,
        ),
        (f"/model/{BEDROCK}/converse", CONVERSE, json.dumps({"usage": CONVERSE_USAGE}), BEDROCK),
        (
            f"/model/{BEDROCK}/converse-stream",
            CONVERSE,
            aws_stream([{"role": "assistant"}, {"usage": CONVERSE_USAGE}]),
            BEDROCK,
        ),
        (
            "/v1/publishers/anthropic/models/claude-opus-4-5@20251101:streamRawPredict",
            BARE,
            sse(),
            "claude-opus-4-5@20251101",
        ),
        (
            "/api/v1/chat/completions",
            request(model="anthropic/claude-sonnet-4.5"),
            ': busy\n\ndata: {"choices": []}\n\n'
            f"data: {json.dumps({'choices': [], 'usage': CHAT_USAGE})}\n\ndata: [DONE]\n",
            "anthropic/claude-sonnet-4.5",
        ),
    ],
    ids=["invoke", "invoke-stream", "converse", "converse-stream", "vertex", "openrouter"],
)
def test_other_platforms_give_the_model_and_the_final_usage(path, body, came, model):
    entry = har_entry(
        0, f"https://cloud.test{path}", body, 200, "", {"text": b64(came), "encoding": "base64"}
    )
    entry["response"]["headers"] = []
    (call,) = load([saved(har([entry]))]).calls
    assert (call.request.model, call.usage.counts()) == (model, USAGE)


def test_an_exception_in_bedrocks_stream_is_a_failure():
    throttled = aws_stream([{"message": "Slow down"}], b"\x0f:exception-type\x07\x00\x13throttlingException")
    assert message_in(throttled) == {"error": {"type": "throttlingException"}}


def test_bedrocks_invocation_log():
    def logged(operation, body, **more):
        return {
            "schemaType": "ModelInvocationLog",
            "modelId": BEDROCK,
            "operation": operation,
            "input": body,
            **more,
        }

    recording = load(
        [
            saved(
                lines(
                    [
                        logged(
                            "InvokeModelWithResponseStream",
                            {"inputBodyJson": BARE},
                            output={"outputBodyJson": events()},
                        ),
                        logged(
                            "Converse",
                            {"inputBodyJson": CONVERSE},
                            output={"outputBodyJson": {"usage": CONVERSE_USAGE}},
                        ),
                        logged("Converse", {"inputBodyJson": CONVERSE}, errorCode="ThrottlingException"),
                        logged("Converse", {"inputBodyS3Path": "s3://bucket/body"}),
                    ]
                )
            )
        ]
    )
    assert [call.reported_tokens or call.failure for call in recording.calls] == [
        975,
        975,
        "ThrottlingException",
        "",
    ]
    assert recording.calls[3].request.missing is MissingPart.BODY
    assert ["s3://bucket/body" in each.reason for each in recording.skipped] == [True]


def test_a_damaged_entry_is_named_and_a_damaged_response_costs_only_its_usage():
    no_body, bad_response, good = (har_entry(n, URL, FIRST, 200, json.dumps(reply())) for n in range(3))
    del no_body["request"]["postData"]
    bad_response["response"]["content"] = {"text": b64(b"\x1f\x8bnot gzip"), "encoding": "base64"}
    recording = load([saved(har([no_body, bad_response, good]))])
    assert [call.reported_tokens for call in recording.calls] == [None, 975]
    assert [each.reason for each in recording.skipped] == [
        "entry 1: the request body was not recorded",
        "entry 2: the gzip data is damaged; the call is kept without its usage",
    ]


def test_half_a_surrogate_pair_inside_a_body_still_loads():
    entry = har_entry(0, URL, request(user("cut \ud83d")), 200, json.dumps(reply(CONTENT[:1])))
    assert load([saved(har([entry]))]).calls[0].request.history.last.blocks[0].data["text"] == "cut \ufffd"


def test_a_log_of_other_traffic_says_what_it_holds_and_shows_no_key():
    chat = har_entry(0, "https://a.test/v1/chat/completions", request(model="gpt-4o"), 200, "OK")
    other = har_entry(1, "https://me:SECRET@b.test/v1/models/g:generateContent?key=SECRET", {}, 200, "{}")
    with pytest.raises(CtxviewError) as raised:
        load([saved(har([chat, other]))])
    assert str(raised.value).endswith("only calls to gpt-4o, b.test/v1/models/g:generateContent")
