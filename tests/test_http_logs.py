"""HAR files, cassettes, claude-trace, claude-tap and Bedrock's logs: one conversation in each layout."""

import base64
import gzip
import json
import struct
import zlib
from pathlib import Path

import brotli
import pytest
import yaml
from builders import LONG, analyse_files, assistant, clock, mark, request, tool, user
from mock_api import CONTENT, USAGE, error, events, reply, sse

from ctxview.formats.load import load
from ctxview.formats.responses import message_in
from ctxview.model.errors import CtxviewError

URL = "https://gateway.test/v1/messages"
FIRST = request(user("Hello"), system=[mark(LONG)], tools=[tool("a", LONG)])
SECOND = FIRST | {"messages": [user("Hello"), assistant("Hi"), user("Bye")], "stream": True}
HEADERS = {"X-Api-Key": "SECRET", "Anthropic-Beta": "b-1"}
# A token count, an answer, an overload, and its retry as a stream: path, request, status, response.
TRAFFIC = [
    ("/count_tokens", FIRST, 200, json.dumps({"input_tokens": 9})),
    ("", FIRST, 200, json.dumps(reply())),
    ("?beta=true", SECOND, 529, json.dumps(error("overloaded_error"))),
    ("?beta=true", SECOND, 200, sse(events(reply(id="msg_2")))),
]


def each(entry):
    return [entry(n, URL + path, body, status, came) for n, (path, body, status, came) in enumerate(TRAFFIC)]


def b64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def date(n):
    return f"Tue, 03 Nov 2026 09:00:{n:02} GMT"


def pairs(headers):
    return [{"name": name, "value": value} for name, value in headers.items()]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def har_entry(n, url, body, status, came, content=None):
    sent = {"method": "POST", "url": url, "headers": pairs(HEADERS), "postData": {"text": json.dumps(body)}}
    got = {
        "status": status,
        "headers": pairs({"content-encoding": "br"}),
        "content": content or {"text": came},
    }
    return {
        "startedDateTime": clock(n),
        "request": sent,
        "response": got,
        "timings": {"dns": -1, "wait": 500},
    }


def har(entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1)


def polly(n, url, body, status, came):
    packed = gzip.compress(came.encode())
    content = {"encoding": "base64", "text": json.dumps([b64(packed[:7]), b64(packed[7:])])}
    return har_entry(n, url, body, status, came, content)


def vcrpy(encoding, pack):
    def interaction(n, url, body, status, came):
        sent = {
            "method": "POST",
            "uri": url,
            "body": json.dumps(body),
            "headers": {k: [v] for k, v in HEADERS.items()},
        }
        headers = {"Date": [date(n)], "Content-Encoding": [encoding]}
        got = {"status": {"code": status}, "headers": headers, "body": {"string": pack(came.encode())}}
        return {"request": sent, "response": got}

    return yaml.safe_dump({"interactions": each(interaction), "version": 1})


def parsed(n, url, body, status, came):
    got = {"parsed_body": json.loads(came)} if came[0] == "{" else {"content": came}
    got |= {"status_code": status, "headers": {"date": date(n)}}
    return {
        "request": {"method": "POST", "uri": url, "parsed_body": body, "headers": HEADERS},
        "response": got,
    }


def ruby(n, url, body, status, came):
    sent = {
        "method": "post",
        "uri": url,
        "headers": HEADERS,
        "body": {"encoding": "UTF-8", "string": json.dumps(body)},
    }
    got = {"status": {"code": status}, "body": {"encoding": "ASCII-8BIT", "string": came.encode()}}
    return {"request": sent, "response": got, "recorded_at": date(n)}


def go(n, url, body, status, came):
    got = {"status": f"{status} Words", "body": came, "headers": {"Date": [date(n)]}}
    return {
        "request": {"method": "POST", "url": url, "body": json.dumps(body), "headers": HEADERS},
        "response": got,
    }


def httpmock(n, url, body, status, came):
    when = {
        "path": url.removeprefix("https://gateway.test"),
        "header": pairs(HEADERS),
        "body": json.dumps(body),
    }
    return {
        "when": when,
        "then": {"status": status, "header": pairs({"date": date(n)}), "body_base64": b64(came)},
    }


def javascript(n, url, body, status, came):
    kept = (
        {"kind": "json", "value": json.loads(came)}
        if came[0] == "{"
        else {"kind": "sse", "chunks": came.split("\n\n")}
    )
    sent = {"method": "POST", "url": url, "headers": HEADERS, "body": {"kind": "json", "value": body}}
    return {"recordedAt": clock(n), "request": sent, "response": {"status": status, "body": kept}}


def trace(n, url, body, status, came):
    got = {"body": json.loads(came)} if came[0] == "{" else {"body_raw": came}
    sent = {"timestamp": 1793696400 + n, "method": "POST", "url": url, "headers": HEADERS, "body": body}
    return {"request": sent, "response": got | {"status_code": status}, "logged_at": clock(99)}


def tap(n, url, body, status, came):
    streamed = [{"event": event["type"], "data": event} for event in events(reply(id="msg_2"))]
    got = {"body": json.loads(came)} if came[0] == "{" else {"body": None, "sse_events": streamed}
    sent = {
        "method": "POST",
        "path": url.removeprefix("https://gateway.test"),
        "headers": HEADERS,
        "body": body,
    }
    ended = {"timestamp": clock(50 - n), "duration_ms": 1000 * (50 - 2 * n)}
    return {"turn": n, **ended, "request": sent, "response": got | {"status": status}}


def tap_bundle():
    def compact(n, url, body, status, came):
        tools, first = ({"__claude_tap_blob_ref__": {"hash": name}} for name in "ab")
        body = body | {"tools": tools, "messages": [first, *body["messages"][1:]]}
        return {"__claude_tap_compact_record__": {"version": 1}, "record": tap(n, url, body, status, came)}

    blobs = {"a": {"payload": FIRST["tools"]}, "b": {"payload": user("Hello")}}
    return json.dumps(
        {"__claude_tap_compact_trace__": {"version": 1}, "records": each(compact), "blobs": blobs}
    )


LAYOUTS = {
    "har": har(each(har_entry)),
    "har-polly": har(each(polly)),
    "vcrpy-gzip": vcrpy("gzip", gzip.compress),
    "vcrpy-brotli": vcrpy("br", brotli.compress),
    "vcrpy-deflate": vcrpy("deflate", zlib.compress),
    "vcrpy-unpacked": vcrpy("gzip", bytes.decode).replace("method: POST", "method: !!python/unicode POST"),
    "parsed": yaml.safe_dump({"interactions": each(parsed)}, sort_keys=False),
    "ruby": yaml.safe_dump({"http_interactions": each(ruby)}).replace("!!binary", "!binary"),
    "go": yaml.safe_dump({"version": 2, "interactions": each(go)}),
    "httpmock": yaml.safe_dump_all(each(httpmock)),
    "javascript": json.dumps({"entries": each(javascript)}),
    "snapshot": json.dumps(each(go), indent=2),
    "claude-trace": lines(each(trace)[::-1]),
    "claude-tap": lines(each(tap)),
    "claude-tap-bundle": tap_bundle(),
}


def saved(content):
    Path("log").write_bytes(content.encode() if isinstance(content, str) else content)
    return Path("log")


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


BARE = {"anthropic_version": "x", "messages": [user("Hello")]}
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
BEDROCK = "us.anthropic.claude-haiku-4-5-20251001-v1:0"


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
    ]
    assert [(each.line, "S3" in each.reason) for each in recording.skipped] == [(4, True)]


def test_a_damaged_entry_is_named_and_a_damaged_response_costs_only_its_usage():
    no_body, bad_response, good = (har_entry(n, URL, FIRST, 200, json.dumps(reply())) for n in range(3))
    del no_body["request"]["postData"]
    bad_response["response"]["content"] = {"text": b64(b"\x1f\x8bnot gzip"), "encoding": "base64"}
    recording = load([saved(har([no_body, bad_response, good]))])
    assert [call.reported_tokens for call in recording.calls] == [None, 975]
    assert [each.reason for each in recording.skipped] == [
        "entry 1: the request's body was not recorded",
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
