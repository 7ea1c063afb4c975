"""One conversation in the layout of each HTTP log."""

import base64
import gzip
import json
import zlib
from pathlib import Path

import brotli
import yaml

from tests.support.builders import LONG, assistant, clock, mark, request, tool, user
from tests.support.mock_api import error, events, reply, sse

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


BARE = {"anthropic_version": "x", "messages": [user("Hello")]}
BEDROCK = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
