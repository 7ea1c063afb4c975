"""Transcripts as real sessions leave them. Each test runs with both ways of reading a file."""

from pathlib import Path

import pytest

from ctxview.ingest import loader
from ctxview.output.json.report import report_json
from tests.support.builders import analyse_files, causes, text, usage, use
from tests.support.claude_code_session import Session
from tests.support.transcripts import words


@pytest.fixture(autouse=True, params=["read", "skimmed"])
def way_of_reading(request, monkeypatch):
    if request.param == "skimmed":
        monkeypatch.setattr(loader, "MIN_BYTES_TO_SKIM", 0)


def parents(answer):
    return [each["parent"] for each in answer["requests"]]


def test_a_row_whose_parent_was_never_written_follows_the_row_before():
    session = Session().begin(text("Ready")).add("progress", parentUuid="lost").ask("Next").reply()
    assert words(session.analysis().calls[1]) == ["Begin", "Ready", "Next"]


def test_a_parent_that_comes_later_in_the_file_is_still_the_parent():
    session = Session().begin(text("Ready")).ask("One").ask("Two").reply()
    session.rows[2:4] = session.rows[3], session.rows[2]
    assert words(session.analysis().calls[1]) == ["Begin", "Ready", "One", "Two"]


def test_replies_with_one_id_are_separate_calls_in_a_file_and_between_files():
    first = Session().begin(id="relay").ask().call("Read", id="relay").reply(text("A"), text("B"), id="relay")
    others = [Session(name=f"s{n}").begin(id="relay", grows=n * 9000).save() for n in (2, 3)]
    answer = report_json(analyse_files(first.save(), *others))
    assert [each["requests"] for each in answer["by_session"]] == [3, 1, 1]
    assert answer["totals"]["cache_creation_input_tokens"] == 32_000 + 18_000 + 27_000


def test_a_model_switch_around_a_compaction_stays_in_the_main_thread():
    session = Session().begin().call("Skill")
    session.model = "claude-haiku-4-5"
    session.reply(read=0).compact().model = "claude-opus-4-6"
    answer = session.reply(grows=9000).ask().reply().report()
    assert {each["thread"] for each in answer["requests"]} == {"main"}
    assert causes(answer) == [None, None, "model_changed", "compaction", None]
    assert "model:" in answer["requests"][2]["miss"]["fix"]


def test_messages_that_a_compaction_keeps_follow_its_summary():
    session = Session().begin(text("Ready")).ask("Old").reply(text("Kept"))
    kept = {"headUuid": "s1-3", "tailUuid": "s1-3", "anchorUuid": "s1-5"}
    session.compact("Summary", preservedSegment=kept).ask("New").reply()
    assert words(session.analysis().calls[2]) == ["Summary", "Kept", "New"]


def test_a_kept_reply_that_is_written_after_the_compaction_is_a_call_from_before_it():
    session = Session().begin(text("Ready")).ask("Old")
    session.compact(
        "Summary", preservedSegment={"headUuid": "s1-5", "tailUuid": "s1-5", "anchorUuid": "s1-4"}
    )
    zeroed = usage(uncached=0, iterations=[usage(30_000, 500, output=70, type="message")])
    session.reply(text("Kept"), usage=zeroed).ask("New").reply(grows=8000)
    calls, answer = session.analysis().calls, session.report()
    assert [words(call) for call in calls[1:]] == [["Begin", "Ready", "Old"], ["Summary", "Kept", "New"]]
    assert answer["requests"][1]["reported"] == usage(30_000, 500, output=70)
    assert causes(answer) == [None, None, "compaction"]


def with_progress(helper, kind="agent_progress"):
    session = Session().begin(use("task", "Task"))
    for row in helper.rows:
        quoted = {name: row[name] for name in ("type", "uuid", "timestamp", "message")}
        session.add("progress", data={"type": kind, "agentId": "a1", "message": quoted})
    return session


def test_a_subagents_calls_are_read_from_progress_rows_and_counted_once():
    helper = Session(agent="a1", now=10).ask("Search").call("Grep", grows=9000).call("Read")
    session = with_progress(helper)
    alone = session.report()
    assert [each["thread"] for each in alone["requests"]] == ["main", "agent a1", "agent a1"]
    assert parents(alone) == [None, None, 2]
    assert words(session.analysis().calls[1]) == ["Search"]
    Path("s1/subagents").mkdir(parents=True)
    helper.reply().save("s1/subagents/agent-a1.jsonl")
    assert parents(session.report()) == [None, None, 2, 3]


@pytest.mark.parametrize("kind", ["agent_progress", "skill_progress"])
def test_a_damaged_call_in_a_progress_row_is_reported(kind):
    helper = Session(agent="a1", now=10).ask("Search").call("Grep", usage={"input_tokens": "many"})
    assert [each["line"] for each in with_progress(helper, kind).report()["skipped"]] == [4]


def test_a_subagent_that_shrinks_in_progress_rows_has_compacted():
    helper = Session(agent="a1", now=10).ask("Search").call("Grep", grows=160_000)
    helper.call("Read", grows=-120_000, read=20_000).call("Read")
    assert causes(with_progress(helper).report()) == [None, None, "compaction", None]


@pytest.mark.parametrize(
    ("stop_reason", "output", "estimated"), [(None, 2, 998), ("end_turn", 2, 0), (None, 900, 0)]
)
def test_only_a_placeholder_output_count_is_estimated(stop_reason, output, estimated):
    session = Session().begin(text("ab " * 1100), output=output, stop_reason=stop_reason)
    totals = session.report()["totals"]
    assert (totals["output_tokens"], totals["estimated_output_tokens"]) == (output, estimated)
    assert totals["cost_usd"] == pytest.approx((30_000 * 6.25 + 3 * 5 + (output + estimated) * 25) / 1e6)


@pytest.mark.parametrize(
    "odd",
    [
        {"data": "text"},
        {"data": {"type": "agent_progress", "message": {"type": "user", "message": {"content": "Hello"}}}},
        {"data": {"type": ["agent_progress"], "message": {"type": "user"}}},
        {"compactMetadata": {"trigger": "auto", "preTokens": -5, "preservedSegment": 3}},
        {"version": 2, "cwd": [], "attachment": {"type": ["file"], "hookEvent": {}}},
    ],
)
def test_odd_fields_lose_no_call(odd):
    answer = Session().begin().system("compact_boundary", **odd).ask().reply().report()
    assert (answer["totals"]["requests"], answer["skipped"]) == (2, [])
