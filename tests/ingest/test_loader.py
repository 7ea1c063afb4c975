import gzip
import io
import json
import sys
from pathlib import Path

import pytest
import yaml

from ctxview.domain.blocks import Block
from ctxview.domain.request import MissingPart, messages_of
from ctxview.ingest.loader import load
from tests.support.builders import (
    LONG,
    assistant,
    billed,
    mark,
    request,
    result,
    text,
    tool,
    use,
    user,
    write,
)

CALLS = [
    {"time": "2026-05-01T10:00:00Z", **billed(request(user("안녕")), 11)},
    {"time": "2026-05-01T10:00:09Z", **billed(request(user("안녕"), assistant("Hi"), user("Bye")), 22)},
]
LINES = "".join(json.dumps(call, ensure_ascii=False) + "\n" for call in CALLS)


def loaded(content):
    Path("saved").write_bytes(content.encode() if isinstance(content, str) else content)
    return load([Path("saved")])


def first_text(call):
    return messages_of(call.request.history)[0].blocks[0].data["text"]


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
        "\n" + LINES.replace("\n", "\n \n"),
        json.dumps(CALLS),
        json.dumps(CALLS, indent=2),
        json.dumps({"tags": ["a"], "calls": CALLS}, indent=2),
        "\n".join(json.dumps(call, indent=2) for call in CALLS),
        yaml.safe_dump(CALLS),
        LINES.replace(": 11", ": 11.0").replace(": 22", ': "22"'),
        "".join(reversed(LINES.splitlines(keepends=True))),
    ],
    ids=[
        "lines",
        "bom",
        "utf16",
        "gzip",
        "blank",
        "array",
        "indented",
        "key",
        "objects",
        "yaml",
        "numbers",
        "unsorted",
    ],
)
def test_every_way_to_save_a_session_gives_the_same_calls(content):
    recording = loaded(content)
    found = [(first_text(call), call.reported_tokens, call.time.second) for call in recording.calls]
    assert (found, recording.skipped) == ([("안녕", 11, 0), ("안녕", 22, 9)], [])


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump, lambda body: json.dumps(body, indent=1)])
def test_one_request_body(dump):
    (call,) = loaded(dump(request(user("Hello"), temperature=0))).calls
    assert (first_text(call), call.request.params) == ("Hello", {"max_tokens": 100, "temperature": 0})


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(LINES.encode()))))
    assert len(load([Path("-")]).calls) == 2


def test_half_a_surrogate_pair_still_loads():
    (call,) = loaded(json.dumps(request(user("cut \ud83d, whole 😀, spelled \\ud83d")))).calls
    assert first_text(call) == "cut \ufffd, whole 😀, spelled \\ud83d"


@pytest.mark.parametrize(("content", "line"), [(LINES + LINES[:50], 3), (LINES[20:50] + "\n" + LINES, 1)])
def test_a_damaged_line_is_named_and_the_rest_loads(content, line):
    recording = loaded(content)
    assert (len(recording.calls), [skipped.line for skipped in recording.skipped]) == (2, [line])


def test_a_bad_item_of_an_array_is_named():
    recording = loaded(json.dumps([request(), {"messages": 3}]))
    assert len(recording.calls) == 1
    assert recording.skipped[0].reason == "item 2: messages: expected array, got int"


def test_a_call_with_an_unreadable_time_is_kept_and_said_so():
    recording = load([write({"time": "01/02/2026", "request": request()})])
    assert recording.calls[0].time is None
    assert "01/02/2026" in recording.skipped[0].reason


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (b"just some words", "plain text"),
        (b'{\n "model": "x",\n "messages": [oops]\n}', "line 3: not valid JSON at column 15"),
        (b'{\n "model": "x",\n "messages": [', "cut off"),
        (b"model: x\nmessages: [a\nb: c: d", "line 3: the file is not valid JSON or YAML"),
        (b'{"name": "x"}', "line 1: this is not a request"),
        (b"on: push\n~: 1", "found an object with these keys: true, null"),
        (b"day: 2026-13-45", "month must be"),
        (b"[1, 2]", "not a request"),
        (b'{"content": [], "usage": {}}', "this is a response"),
        (repr(request()).encode(), "single quotes"),
        (bytes(range(256)) * 4, "not UTF-8 or UTF-16 text"),
        (b"[" * 200_000, "nested too deeply"),
        (gzip.compress(LINES.encode())[:30], "gzip"),
        ('{"messages": [{"role": "user", "content": "café"}]}'.encode("cp1252"), "not UTF-8"),
        (b'{"messages": [{"role": "user"}]}', "messages[0]: object missing required field content"),
        (
            b'{"messages": [{"role": "user", "content": [{"words": "a"}]}]}',
            "messages[0].content[0]: the block",
        ),
        (b'{"system": "a", "messages": [{"role": "tool", "content": "a"}]}', "in OpenAI's format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_exit_2(run, content, cause):
    if content is not None:
        Path("bad.json").write_bytes(content)
    status, out, err = run("context", "bad.json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("ctxview: bad.json: ")
    assert cause in err


def test_a_folder_loads_what_it_can_and_names_the_rest(run):
    write(request(), name="logs/day/a.jsonl")
    write({"name": "x"}, name="logs/package.json")
    recording = load([Path("logs")])
    assert (len(recording.calls), [Path(s.file).name for s in recording.skipped]) == (1, ["package.json"])
    Path("empty").mkdir()
    assert run("report", "empty")[0] == 2


def test_numbered_dumps_are_read_in_the_order_of_their_numbers():
    for number in (1, 2, 10):
        write(request(user(str(number))), name=f"dumps/request_{number}.json")
    assert list(map(first_text, load([Path("dumps")]).calls)) == ["1", "2", "10"]


def test_a_resent_history_is_parsed_and_stored_once(monkeypatch):
    built = []
    monkeypatch.setattr(Block, "of", lambda *args, of=Block.of: built.append(args) or of(*args))
    turns = [turn for n in range(20) for turn in (user(f"question {n}"), assistant(f"answer {n}"))]
    bodies = [
        request(*turns[:end], user(mark(turns[end]["content"][0])), system=[text(LONG)], tools=[tool("a")])
        for end in range(0, 40, 2)
    ]
    *_, before, last = load([write(*bodies)]).calls
    assert len(built) == 20 + 19 + 2
    assert last.request.system is before.request.system
    assert last.request.history.earlier.earlier.earlier is before.request.history.earlier


def test_a_thread_continuation_is_marked_incomplete():
    (call,) = load([write(request(thread={"type": "continue", "previous_message_id": "msg_1"}))]).calls
    assert call.request.missing is MissingPart.THREAD


def test_equal_reply_ids_from_a_mock_do_not_merge_calls():
    mocked = {"response": {"id": "msg_mock"}, "headers": {"x-claude-code-session-id": "s1"}}
    rows = [{"request": request(user(word)), **mocked} for word in ("one", "two")]
    assert len(load([write(*rows)]).calls) == 2


THOUGHT = {"type": "thinking", "thinking": "Hmm.", "signature": "abc"}


@pytest.mark.parametrize(
    ("one", "other", "are_the_same"),
    [
        ({"type": "text", "text": "a"}, {"text": "a", "type": "text", "citations": None}, True),
        ({"type": "text", "text": "a"}, {"type": "text", "text": "b"}, False),
        (result("t", "a"), result("t", [{"text": "a", "type": "text"}]) | {"is_error": False}, True),
        (result("t", "a"), result("t", [text("a") | {"citations": [{"type": "x"}]}]), False),
        (result("t", ""), result("t", []), False),
        ({"tool_use_id": "t", "type": "tool_result", "content": "a"}, result("t", [text("a")]), True),
        (use("t", a=1), dict(reversed(use("t", a=1).items())), True),
        (THOUGHT, dict(reversed(THOUGHT.items())), True),
        (THOUGHT, THOUGHT | {"signature": "other"}, False),
        (use("t") | {"input": {"a": 1, "b": 2}}, use("t") | {"input": {"b": 2, "a": 1}}, False),
        (use("t") | {"input": {"a": 1}}, use("t") | {"input": {"a": True}}, False),
    ],
)
def test_blocks_have_the_same_key_if_they_render_the_same(one, other, are_the_same):
    first, second = load([write(request(user(one, other)))]).calls[0].request.history.last.blocks
    assert (first.key == second.key) is are_the_same
