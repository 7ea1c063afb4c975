"""What Claude Code writes besides a transcript: stream-json, and folders of raw bodies."""

from pathlib import Path

import pytest

from ctxview.ingest.loader import load
from tests.support.builders import (
    analyse_files,
    text,
    usage,
    write,
)
from tests.support.claude_code_outputs import SESSION, STREAM, bodies, heard, spoke, streamed
from tests.support.transcripts import asks, row, says, words


def outputs(*rows):
    return [call.usage.output_tokens for call in load([write(*rows)]).calls]


def test_a_stream_is_one_conversation_whose_output_adds_up_to_the_result():
    analysis = analyse_files(write(*STREAM))
    assert [call.usage.output_tokens for call in analysis.calls] == [1, 69]
    assert words(analysis.calls[1])[1:] == ["Looking", "tool_use a", "tool_result a"]
    assert (analysis.threads.parents, analysis.recording.skipped) == ([None, 0], [])


def test_a_result_that_sums_other_calls_changes_nothing():
    assert outputs(*STREAM[:-1], streamed("result", usage=usage(5000, output=70))) == [1, 1]


def test_partial_messages_give_each_calls_own_output():
    ending = streamed("stream_event", event={"type": "message_delta", "usage": {"output_tokens": 50}})
    assert outputs(*STREAM[:3], ending, *STREAM[3:]) == [50, 20]


def test_a_subagent_and_a_retry_in_a_stream():
    inside = {"parent_tool_use_id": "a"}
    rows = [*STREAM[:3], heard(text("Search"), **inside), spoke("s1", text("Found"), 10, **inside), STREAM[3]]
    rows += [streamed("system", subtype="api_retry", error_status=529), *STREAM[4:]]
    calls = load([write(*rows)]).calls
    assert [(call.agent, call.failure) for call in calls] == [("", ""), ("a", ""), ("", "http_529"), ("", "")]
    assert words(calls[1]) == ["Search"] and calls[3].usage.output_tokens == 69


def test_a_transcript_outranks_the_stream_of_the_same_session():
    write(*STREAM[:3], name="run/a-stream.jsonl")
    write(asks("1", None, "The prompt"), says("2", "1", "m1", text("Looking")), name="run/b.jsonl")
    assert [words(call) for call in load([Path("run")]).calls] == [["The prompt"]]


def test_a_transcripts_failed_attempt_is_shown_and_is_no_miss():
    problem = {"status": 529, "error": {"error": {"type": "overloaded_error"}}}
    failed = row("system", "2", "1", subtype="api_error", error=problem)
    analysis = analyse_files(write(asks("1", None, "Go"), failed, says("3", "2", "m1", text("Done"))))
    assert [call.failure for call in analysis.calls] == ["overloaded_error", ""]
    assert {call.request.model for call in analysis.calls} == {"claude-sonnet-4-5"}
    assert analysis.summary.totals.misses == 0


@pytest.mark.parametrize(
    ("indexed", "copied", "seconds"),
    [
        (True, False, [2, 22, 22, 32]),
        (True, True, [2, 22, 22, 32]),
        (False, False, [0, 10, 20, 30]),
        (False, True, [None] * 4),
    ],
)
def test_raw_bodies_are_paired_with_their_responses(indexed, copied, seconds):
    recording = load([bodies(indexed, copied)])
    found = [(call.request.message_count, call.reported_tokens or call.failure) for call in recording.calls]
    assert found == [(1, 3), (3, "no_response"), (3, 1003), (5, 2003)]
    assert [call.time and call.time.second for call in recording.calls] == seconds
    assert ({call.session for call in recording.calls}, recording.skipped) == ({SESSION}, [])


def test_the_index_stands_for_its_folder_and_a_damaged_body_is_named():
    folder = bodies(indexed=True)
    last = folder / f"6{SESSION[1:]}.request.json"
    last.write_text(last.read_text()[:90])
    recording = load([folder / "index.jsonl"])
    assert (len(recording.calls), [each.file for each in recording.skipped]) == (3, [str(last)])
