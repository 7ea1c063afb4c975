"""Misses in transcripts that hold usage and messages, but not the requests."""

import pytest

from tests.support.builders import causes, clock, report, text, usage, write

WROTE = usage(written=30_000)
REWROTE = usage(written=31_000)
HIT = usage(read=30_000, written=1000)
FOR_AN_HOUR = WROTE | {"cache_creation": {"ephemeral_1h_input_tokens": 30_000}}


def turn(number, seconds, used, model="claude-sonnet-4-5", **asking):
    """A question and its answer, which follow those of the number before."""
    common = {"sessionId": "s1", "timestamp": clock(seconds)}
    question = {"role": "user", "content": f"Question {number}"}
    answer = {"id": f"m{number}", "model": model, "content": [text("Yes")], "usage": used}
    parent = f"a{number - 1}" if number > 1 else None
    return [
        common | {"type": "user", "uuid": f"q{number}", "parentUuid": parent, "message": question} | asking,
        common | {"type": "assistant", "uuid": f"a{number}", "parentUuid": f"q{number}", "message": answer},
    ]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (WROTE, turn(2, 60, HIT), None),
        (WROTE, turn(2, 400, HIT), None),
        (WROTE, turn(2, 60, usage(read=29_950, written=1000)), None),
        (WROTE, turn(2, 400, REWROTE), "ttl_expired"),
        (FOR_AN_HOUR, turn(2, 400, REWROTE), "unknown"),
        (FOR_AN_HOUR, turn(2, 4000, REWROTE), "ttl_expired"),
        (WROTE, turn(2, 60, REWROTE, "claude-opus-4-5"), "model_changed"),
        (WROTE, turn(2, 400, REWROTE, "claude-opus-4-5"), "model_changed"),
        (WROTE, turn(2, 60, REWROTE), "unknown"),
        (usage(uncached=30_000), turn(2, 60, usage(uncached=31_000)), "no_breakpoint"),
    ],
)
def test_the_cause_comes_from_times_and_models(first, second, cause):
    answer = report(*turn(1, 0, first), *second)
    assert causes(answer) == [None, cause]
    assert answer["requests"][1]["predicted"] is None
    if miss := answer["requests"][1]["miss"]:
        assert (miss["evidence"], miss["lost_tokens"]) == ("usage", pytest.approx(30_000, abs=3))
        assert miss["basis"] == ("unexplained" if cause == "unknown" else "assumed")


def test_a_partial_read_loses_only_the_rest_and_suspects_the_setup():
    miss = report(*turn(1, 0, WROTE), *turn(2, 60, usage(read=12_000, written=19_000)))["requests"][1]["miss"]
    assert (miss["lost_tokens"], miss["cost_usd"]) == (18_000, 0.0621)
    assert miss["suspects"][0] == "the tools, the system prompt or a parameter changed"


def test_a_compaction_mark_is_no_waste():
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "c", "parentUuid": None}
    boundary |= {"logicalParentUuid": "a1", "sessionId": "s1", "timestamp": clock(50)}
    restart = turn(2, 60, usage(read=12_000, written=3000), parentUuid="c", isCompactSummary=True)
    answer = report(*turn(1, 0, WROTE), boundary, *restart)
    assert causes(answer) == [None, "compaction"] and answer["totals"]["misses"] == 0
    [found] = answer["compactions"]
    assert (found["request"], found["summary_request"], found["shared_prefix"]) == (2, None, None)
    assert found["by_server"] is False
    assert found["cost_usd"] - found["estimated_summary_usd"] == pytest.approx(0.01035)


def test_the_report_says_that_the_evidence_is_weaker(run):
    status, shown, _ = run("report", write(*turn(1, 0, WROTE), *turn(2, 400, REWROTE)))
    assert status == 0 and "inferred from usage" in shown and "TTL expired, ~30k tokens lost" in shown


def test_a_resumed_session_counts_its_old_calls_once(run):
    old = [*turn(1, 0, WROTE), *turn(2, 60, HIT)]
    write(*old, name="project/s1.jsonl")
    resumed = [*old, *turn(3, 120, usage(read=31_000, written=500))]
    write(*(row | {"sessionId": "s2"} for row in resumed), name="project/s2.jsonl")
    shown = run("report", "project")[1]
    assert "3 requests in 2 sessions" in shown and "no miss" in shown
