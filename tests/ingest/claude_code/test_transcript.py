from pathlib import Path

from ctxview.domain.request import MissingPart
from tests.support.builders import (
    LONG,
    analyse_files,
    document,
    mark,
    names,
    regions,
    request,
    text,
    tool,
    user,
    write,
)
from tests.support.transcripts import (
    CALLING,
    OPENING,
    PARALLEL_READS,
    RESULTS,
    asks,
    new_transcript,
    row,
    says,
    words,
)


def test_a_reply_over_several_rows_is_one_call_with_its_last_usage():
    analysis = analyse_files(write(*PARALLEL_READS))
    assert [call.usage.output_tokens for call in analysis.calls] == [40, 5]
    assert words(analysis.calls[1]) == [
        "Read both",
        "tool_use a",
        "tool_use b",
        "tool_result a",
        "tool_result b",
    ]
    assert [call.time.second for call in analysis.calls] == [1, 5]
    assert analysis.recording.skipped == []


def test_what_an_old_transcript_leaves_out_is_unrecorded():
    listing = {"type": "skill_listing", "content": "- release: Tag a version."}
    memory = {"type": "nested_memory", "content": {"path": "/p/CLAUDE.md", "content": "Be brief."}}
    rows = [
        asks("1", None, "Go"),
        row("attachment", "2", "1", attachment=listing),
        row("attachment", "3", "2", attachment=memory),
        says("4", "3", "m1", text("Done")),
    ]
    answer = document(analyse_files(write(*rows)))
    assert (answer["used"], answer["complete"], answer["breakpoints"]) == (9004, False, [])
    assert 8900 < regions(answer)["unrecorded"]["tokens"] < 9000
    assert (names(answer, "skills"), names(answer, "memory")) == ({"release"}, {"/p/CLAUDE.md"})
    assert regions(answer)["autocompact_buffer"]["tokens"] == 33_000


def test_rewinds_compactions_and_synthetic_replies():
    rows = [
        asks("1", None, "First"),
        says("2", "1", "m1", text("One")),
        asks("3", "2", "Regretted"),
        says("4", "3", "m2", text("Oh")),
        asks("5", "2", "Instead"),
        says("6", "5", "none", text("API error"), model="<synthetic>"),
        says("7", "6", "m3", text("Two")),
        row("system", "8", None, subtype="compact_boundary"),
        asks("9", "8", "Summary"),
        says("10", "9", "m4", text("Three")),
    ]
    analysis = analyse_files(write(*rows))
    assert list(map(words, analysis.calls))[2:] == [["First", "One", "Instead"], ["Summary"]]
    assert analysis.threads.parents == [None, 0, 0, 2]


def test_a_damaged_row_does_not_cut_off_the_history():
    rows = [asks("1", None, "First"), asks("2", "1", 17), says("3", "2", "m1", text("One"))]
    analysis = analyse_files(write(*rows))
    assert (words(analysis.calls[0]), analysis.recording.skipped[0].line) == (["First"], 2)


def test_subagents_of_this_session_come_along():
    main = write(*PARALLEL_READS, name="p/s1.jsonl")
    write(says("20", None, "m3", text("a"), agentId="new"), name="p/s1/subagents/agent-new.jsonl")
    write(says("21", None, "m4", text("b"), agentId="old"), name="p/agent-old.jsonl")
    write(says("22", None, "m5", text("c"), agentId="other", sessionId="s2"), name="p/agent-other.jsonl")
    analysis = analyse_files(main)
    assert analysis.threads.names == ["main", "main", "agent new", "agent old"]
    assert analysis.request().index == 1
    assert len(analyse_files(Path("p")).calls) == 5


def test_calls_that_a_resumed_session_repeats_count_once():
    later = [asks("7", "6", "More"), says("8", "7", "m3", text("Yes"))]
    files = write(*PARALLEL_READS, name="a.jsonl"), write(*PARALLEL_READS, *later, name="b.jsonl")
    assert analyse_files(*files).summary.totals.requests == 3


def test_a_new_transcript_rebuilds_what_went_over_the_wire():
    last = user(RESULTS["content"][0], mark(RESULTS["content"][1]))
    body = request(OPENING, CALLING, last, system=[mark(LONG)], tools=[tool("Read")])
    analysis = analyse_files(write(*new_transcript()), write(body, name="wire.json"))
    assert analysis[2].comparison.relation == "identical"
    assert analysis[1].prompt.breakpoints == analysis[2].prompt.breakpoints
    assert "unrecorded" not in regions(document(analysis, 1))


def test_an_unknown_hash_makes_the_request_incomplete():
    analysis = analyse_files(write(*new_transcript(blob=False)))
    assert analysis.calls[1].request.missing is MissingPart.MESSAGES
    assert analysis[1].comparison.relation == "unknown"
    assert document(analysis)["breakpoints"][-1]["path"] == "messages[2].content[1]"
