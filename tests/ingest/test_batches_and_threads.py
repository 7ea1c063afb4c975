"""Calls that are put together from several records: batches, and message threads."""

from pathlib import Path

import pytest

from ctxview.domain.request import MissingPart, messages_of
from ctxview.ingest.loader import load
from ctxview.output.json.report import report_json
from ctxview.util.errors import CtxviewError
from tests.support.batches import answered, asked
from tests.support.builders import (
    LONG,
    analyse_files,
    assistant,
    at,
    causes,
    mark,
    report,
    request,
    text,
    tool,
    user,
    write,
)
from tests.support.mock_api import error


def test_results_are_joined_by_custom_id_in_any_order():
    results = write(
        {"custom_id": "d", "result": {"type": "expired"}},
        {"custom_id": "c", "result": {"type": "errored", "error": error("invalid_request_error")}},
        answered("b", written=2000),
        answered("a", written=2000, output=7),
        name="results.jsonl",
    )
    rows = report_json(analyse_files(results, write({"requests": [*map(asked, "abcd")]})))["requests"]
    assert [row["error"] or row["reported"]["output_tokens"] for row in rows] == [
        7,
        0,
        "invalid_request_error",
        "expired",
    ]
    assert "not guaranteed" in rows[1]["miss"]["summary"]


def test_a_batch_costs_half():
    assert report(asked("a"))["totals"]["cost_usd"] == pytest.approx(
        report(asked("a")["params"])["totals"]["cost_usd"] / 2, abs=1e-6
    )


def test_results_alone_say_what_is_missing():
    with pytest.raises(CtxviewError, match="batch results; also pass the file of requests"):
        load([write(answered("a"))])


def test_batches_that_reuse_ids_are_told_apart_by_name_or_said_to_be_ambiguous():
    for day, tokens in (("monday", 1), ("friday", 2)):
        write(asked("a") | {"params": request(user(day))}, name=f"b/{day}.jsonl")
        write(answered("a", output=tokens), name=f"b/{day}-results.jsonl")
    assert [call.usage.output_tokens for call in load([Path("b")]).calls] == [2, 1]
    recording = load(
        [write(asked("a"), name="1"), write(asked("a"), name="2"), write(answered("a"), name="r")]
    )
    assert ([call.usage for call in recording.calls], "match both" in recording.skipped[0].reason) == (
        [None] * 2,
        True,
    )


def thread(turns):
    """Each turn's last block has a marker, so a rebuilt request would have more than four."""
    setup = {"system": [mark(LONG)], "tools": [mark(tool("a", LONG))], "thinking": {"type": "adaptive"}}
    bodies = [request(user(mark("Notes"), mark("Q0")), thread={"type": "create"}, **setup)]
    for n in range(1, turns):
        bodies.append(
            request(user(mark(f"Q{n}")), thread={"type": "continue", "previous_message_id": f"m{n - 1}"})
        )
    return [
        at(9 * n, body, response={"id": f"m{n}", "content": [text(f"A{n}")]}) for n, body in enumerate(bodies)
    ]


def test_a_continued_request_is_rebuilt_from_its_parent_and_the_response():
    rows = thread(4)
    last = load([write(*reversed(rows))]).calls[-1].request
    messages = messages_of(last.history)
    assert [each.blocks[-1].data["text"] for each in messages] == ["Q0", "A0", "Q1", "A1", "Q2", "A2", "Q3"]
    assert [each.markers for each in messages] == [((0, "5m"),), *[()] * 5, ((0, "5m"),)]
    assert (last.missing, last.tools.blocks[0].name, last.params["thinking"]) == (
        None,
        "a",
        {"type": "adaptive"},
    )
    answer = report(*rows)
    reads = [row["predicted"]["cache_read_input_tokens"] for row in answer["requests"]]
    assert causes(answer) == [None] * 4 and reads[0] == 0 < reads[1] < reads[2] < reads[3]


def test_a_thread_that_is_replayed_in_full_extends_its_rebuilt_self():
    rows = thread(2)
    whole = [user(mark("Notes"), "Q0"), assistant("A0"), user("Q1"), assistant("A1"), user(mark("Q2"))]
    last = report(*rows, at(30, rows[0]["request"] | {"messages": whole}))["requests"][-1]
    assert (last["parent"], last["miss"]) == (2, None)


def test_markers_that_a_thread_stores_do_not_count_toward_four():
    create, follow = thread(2)
    follow["request"]["messages"] = [user(mark("More"), mark("Q1"))]
    del follow["response"]
    assert causes(report(create, follow)) == [None, None]


def test_without_the_parents_response_the_rest_of_the_thread_is_incomplete():
    rows = thread(4)
    del rows[1]["response"]["content"]
    assert [call.request.missing for call in load([write(*rows)]).calls] == [
        None,
        None,
        MissingPart.THREAD,
        MissingPart.THREAD,
    ]
    assert causes(report(*rows)) == [None] * 4
