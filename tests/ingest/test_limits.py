"""Files that are too large or too deep, and files that are something else."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from ctxview.ingest import streams
from ctxview.ingest.documents import SourceFile
from ctxview.ingest.loader import load
from ctxview.util.errors import CtxviewError
from ctxview.util.limits import MAX_DEPTH
from tests.support.builders import LONG, assistant, mark, request, result, tool, use, user, write
from tests.support.http_logs import URL, b64, har, har_entry, saved
from tests.support.mock_api import error, reply, sse

BODY = json.dumps(request())
ZEROS = gzip.compress(b" " * 1_000_000) * 100  # Members of a gzip file follow one another.


def refusal(content):
    with pytest.raises(CtxviewError) as raised:
        load([saved(content)])
    return str(raised.value)


def aliases(levels):
    steps = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, levels))
    return "a0: &a0 word\n" + "".join(steps) + "messages: []\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ZEROS, "the gzip data unpacks to over 64 MB and over 200 times its size"),
        (gzip.compress(ZEROS), "the gzip data unpacks to over 64 MB"),
        (aliases(30), "the YAML aliases expand to over 64 MB"),
        ("messages: &a [*a]", "refers to the value that contains it"),
        ("- " * 100_000, "the limit is 200 levels"),
        ('{"a":' * 100_000, "the limit is 200 levels"),
    ],
    ids=["gzip", "gzip-twice", "aliases", "alias-loop", "deep-yaml", "deep-json"],
)
def test_past_a_limit_the_message_states_it(content, cause):
    assert cause in refusal(content)


def test_a_body_that_unpacks_too_far_costs_only_its_usage():
    entry = har_entry(0, URL, request(), 200, "", {"text": b64(ZEROS), "encoding": "base64"})
    recording = load([saved(har([entry]))])
    assert len(recording.calls) == 1 and "body is larger than 64 MB" in recording.skipped[0].reason


def test_the_size_limit_is_on_a_line_and_not_on_the_file(monkeypatch):
    monkeypatch.setattr(streams, "MAX_DOCUMENT_BYTES", 500)
    assert len(load([write(*[request()] * 20)]).calls) == 20
    assert "use JSON Lines" in refusal(json.dumps([request()] * 20, indent=1))


@pytest.mark.parametrize("opening", [b"", b"[\n", json.dumps(request()).encode() + b"\n"])
def test_a_document_over_the_limit_is_refused_without_being_held(monkeypatch, opening):
    monkeypatch.setattr(streams, "MAX_DOCUMENT_BYTES", 50_000_000)
    with Path("big.json").open("wb") as file:
        file.write(opening + b'{"messages": "')
        file.truncate(60_000_000)
    source = SourceFile(Path("big.json"))
    tracemalloc.start()
    with source.reading():
        read = 0
        for _ in source.documents():
            read += 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "larger than 50 MB" in source.skipped[0].reason and read == opening.startswith(b"{")
    assert peak < 30_000_000


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_long_line_within_the_limit_is_read_whole(monkeypatch, pack):
    monkeypatch.setattr(streams, "MAX_DOCUMENT_BYTES", 500)
    monkeypatch.setattr(streams, "_PIECE", 16)
    assert len(load([saved(pack("\n".join([BODY] * 20).encode()))]).calls) == 20


@pytest.mark.parametrize("limit", [10, 1000])
def test_batches_of_lines_stop_at_any_line_end(monkeypatch, limit):
    monkeypatch.setattr(streams, "MAX_DOCUMENT_BYTES", limit)
    monkeypatch.setattr(streams, "_BATCH", 6)
    lines = [b"one\n", b"\n", b"\n", b"long line\n", b"\n", b"a\n", b"end"]
    Path("lines").write_bytes(b"".join(lines))
    for count in range(len(lines) + 1):
        with Path("lines").open("rb") as stream:
            parts = streams.batches_of(stream, len(b"".join(lines[:count]))), streams.batches_of(stream)
            first, rest = ([line for batch in part for line in batch] for part in parts)
        assert (first, rest) == (lines[:count], lines[count:])


def test_aliases_within_the_limit_are_read():
    content = "- {model: m, messages: &m [{role: user, content: Hi}]}\n- {model: m, messages: *m}"
    assert [call.request.message_count for call in load([saved(content)]).calls] == [1, 1]


def nested(depth, leaf):
    return {"k": nested(depth - 1, leaf)} if depth else leaf


@pytest.mark.parametrize("command", [["report"], ["context"], ["diff"], ["redact", "-o", "-"]])
def test_nesting_up_to_the_limit_works_and_past_it_is_skipped(run, command):
    def asked(depth, leaf):
        deep = nested(depth, leaf)
        messages = user("Go"), assistant(use("t", deep=deep)), user(mark(result("t", LONG)))
        return request(*messages, tools=[tool("a", input_schema=deep)], metadata=deep)

    within = MAX_DEPTH - 5
    status, out, err = run(*command, write(asked(within, "a"), asked(within, "b"), asked(MAX_DEPTH + 5, "c")))
    assert status < 2 and out
    assert err.count("skipped") == 1 and "line 3" in err and "the limit is 200 levels" in err


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (repr(request()), "a Python repr"),
        (repr([request(stream=True)]), "a Python repr"),
        ("Message(id='msg_1', content=[TextBlock(text='Hi')])", "a Python repr"),
        (json.dumps(reply()), "this is a response"),
        (sse(), "this is a streamed response"),
        (json.dumps(error("overloaded_error")), "this is an error response"),
        (json.dumps(request(model="gpt-4o")), "1 call to another provider's model (gpt-4o)"),
        ('{"model": "gpt-5", "input": "Hi"}', "OpenAI's Responses"),
        ('{"choices": []}', "an OpenAI-style response"),
        ('{"contents": [{"parts": []}]}', "a Gemini request"),
        (json.dumps([user("Hi")]), "this is a message, not a request"),
        ("<!DOCTYPE html><p>Log", "a web page"),
        (b"SQLite format 3\0", "claude-tap export"),
        (b"PK\x03\x04", "a zip archive"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_another_kind_of_file_is_named(content, what):
    assert what in refusal(content)


def test_files_that_were_joined_without_a_line_end():
    recording = load([saved(f"{BODY}{BODY}\n{BODY}{BODY[:30]}\n")])
    assert (len(recording.calls), [each.line for each in recording.skipped]) == (3, [2])


def test_a_damaged_object_among_indented_ones_is_named_by_its_line():
    whole = json.dumps(request(), indent=1)
    recording = load([saved("\n".join([whole, whole.replace("100", "oops"), whole]))])
    assert (len(recording.calls), recording.skipped[0].line) == (2, whole.count("\n") + 1 + 3)


def test_a_gzip_file_that_is_cut_off_gives_what_it_has():
    content = "".join(json.dumps(request(user(f"Question {n}"))) + "\n" for n in range(500))
    Path("cut.gz").write_bytes(gzip.compress(content.encode())[:-200])
    recording = load([Path("cut.gz")])
    assert len(recording.calls) > 300 and "cut off" in recording.skipped[-1].reason
