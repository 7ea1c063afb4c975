"""What counts as a miss, and how it is named, where requests are recorded in full."""

import pytest

from ctxview.output.json.report import report_json
from tests.support.builders import (
    LONG,
    analyse_files,
    assistant,
    at,
    causes,
    diffed,
    last_miss,
    mark,
    prefixes,
    report,
    request,
    talk,
    text,
    tool,
    usage,
    user,
    write,
)
from tests.support.misses import CASES, WROTE, sent

CLAUDE_CODE = {"x-claude-code-session-id": "s1"}


@pytest.mark.parametrize(("kind", "cause", "basis", "rows", "words"), CASES, ids=[case[0] for case in CASES])
def test_the_miss_is_named_and_priced(kind, cause, basis, rows, words):
    miss = last_miss(*rows)
    assert (miss["kind"], miss["cause"], miss["basis"]) == (kind, cause, basis)
    assert words in miss["summary"] and miss["fix"]
    assert (miss["lost_tokens"] > 1000, miss["cost_usd"] > 0) == (kind != "invalid_request",) * 2


def test_an_expired_entry_loses_what_it_held_and_not_the_new_turn():
    miss = last_miss(at(0, sent()), at(420, sent(3)))
    assert miss["lost_tokens"] == max(prefixes(sent()).values())
    assert miss["cost_usd"] == pytest.approx(miss["lost_tokens"] * (3.75 - 0.30) / 1e6, abs=1e-6)
    assert "1h" in miss["fix"] and "No TTL is that long" in last_miss(at(0, sent()), at(4000, sent(3)))["fix"]


def test_a_change_is_named_before_an_expiry_which_is_remarked_on():
    miss = last_miss(at(0, sent()), at(420, sent(3, "09:21")))
    assert (miss["cause"], miss["path"], miss["offset"]) == ("system_changed", "system[1].text", 9)
    assert "also expired" in miss["remark"]


def test_the_report_and_the_diff_give_the_same_loss():
    rows = [at(0, sent()), at(30, sent(3, "09:15"))]
    miss, diff = last_miss(*rows), diffed(*rows)
    shared = ("cause", "kind", "path", "offset", "lost_tokens", "cost_usd", "fix")
    assert [miss[name] for name in shared] == [diff[name] for name in shared]


@pytest.mark.parametrize(
    "rows",
    [
        [sent(n) for n in range(1, 5)],
        [request(user(question), system=[mark(LONG)]) for question in ("Saw?", "Drill?", "Ladder?")],
        [request(user("Hi")), request(user("Hi"), assistant("Hello"), user("Bye"))],
        [
            sent(),
            request(user(mark(f"Translate. {LONG}")), system="Be exact.", tools=[tool("Look")]),
            sent(3),
        ],
        [request(*talk(n), model="claude-haiku-4-5") for n in (1, 4)],
        [at(0, sent(), usage(read=9000)), at(9, sent(3), usage(read=9000, written=2000))],
    ],
    ids=["growth", "questions", "too short to cache", "another job", "grown past the minimum", "warm"],
)
def test_healthy_traffic_has_no_miss(rows):
    assert causes(report(*rows)) == [None] * len(rows)


def test_a_clock_keeps_new_conversations_from_sharing_their_setup():
    rows = [request(user(f"Question {n}"), system=[mark(f"It is 09:1{n}. {LONG}")]) for n in range(3)]
    assert causes(report(*rows)) == [None, "system_changed", "system_changed"]


def test_a_reported_hit_overrules_a_predicted_miss():
    late = report(at(0, sent(), WROTE), at(330, sent(3), usage(read=9000, written=2000)))["requests"][1]
    assert late["predicted"]["cache_read_input_tokens"] == 0
    assert (late["reported"]["cache_read_input_tokens"], late["miss"]) == (9000, None)


def test_a_miss_with_usage_loses_the_reported_tokens():
    miss = last_miss(at(0, sent(), WROTE), at(420, sent(3), usage(written=11_000)))
    assert (miss["cause"], miss["lost_tokens"], miss["evidence"]) == ("ttl_expired", 9000, "both")


def test_an_unknown_miss_says_what_it_could_be():
    last = report(
        at(0, sent(), WROTE, headers={"anthropic-beta": "one"}),
        at(60, sent(3), usage(written=11_000), headers={"anthropic-beta": "one,two"}),
    )["requests"][1]
    first, *_, final = last["miss"]["suspects"]
    assert "anthropic-beta" in first and "evicted" in final


def test_the_apis_verdict_explains_an_unknown_miss_but_does_not_outrank_an_apps_requests():
    verdict = {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    last = report(at(0, sent(), WROTE), at(60, sent(3), usage(written=11_000), response=verdict))["requests"][
        1
    ]
    assert last["api_miss_reason"] == "tools_changed"
    unknown = last["miss"]
    assert (unknown["cause"], unknown["kind"], unknown["suspects"]) == ("tools_changed", "api_verdict", [])
    edited = at(60, sent(3, time="09:15"), usage(written=11_000), response=verdict)
    assert last_miss(at(0, sent(), WROTE), edited)["cause"] == "system_changed"


@pytest.mark.parametrize("reason", ["unavailable", "previous_message_not_found"])
def test_diagnostics_without_a_verdict_are_no_suspect(reason):
    response = {"diagnostics": {"cache_miss_reason": {"type": reason}}}
    miss = last_miss(at(0, sent(), WROTE), at(60, sent(3), usage(written=11_000), response=response))
    assert miss["suspects"] and reason not in " ".join(miss["suspects"])


def test_markers_that_the_api_ignores_point_to_a_gateway():
    miss = last_miss(*(at(9 * n, sent(n), usage(uncached=3000 * n)) for n in (2, 3)))
    assert (miss["cause"], miss["kind"]) == ("unknown", "markers_dropped")
    assert "gateway probably dropped the cache_control" in miss["summary"]


def test_a_call_without_usage_may_have_failed_so_its_retry_is_no_miss():
    assert causes(report(at(0, sent()), at(20, sent(), WROTE))) == [None, None]


def test_claude_codes_own_side_calls_are_not_counted():
    def calls(**more):
        return [at(n, request(user(f"Classify {n}"), system=LONG), **more) for n in (0, 9)]

    assert causes(report(*calls())) == [None, "no_breakpoint"]
    assert causes(report(*calls(headers=CLAUDE_CODE))) == [None, None]
    broken = [at(9 * n, sent(n, f"09:1{n}"), headers=CLAUDE_CODE) for n in (1, 2)]
    assert causes(report(*broken)) == [None, "system_changed"]


def compaction(summary_call, opening="This session is being continued from a previous conversation."):
    return report(sent(3), summary_call, request(user(mark(f"{opening} {LONG}")), system=sent()["system"]))


ASKS = [*talk(3, marked=False), assistant("Done"), user(mark("Summarize this conversation so far."))]


@pytest.mark.parametrize(
    "opening",
    ["This session is being continued from a previous conversation.", "Summary of the work so far:"],
)
def test_a_compaction_is_an_expected_cost_of_its_own(opening):
    answer = compaction(request(*ASKS, system=sent()["system"]), opening)
    (found,), (_, summary, restart) = answer["compactions"], answer["requests"]
    assert causes(answer) == [None, None, "compaction"]
    assert (found["request"], found["summary_request"], found["shared_prefix"]) == (3, 2, True)
    assert found["cost_usd"] == pytest.approx(summary["cost_usd"] + restart["miss"]["cost_usd"], abs=2e-6)
    totals = answer["totals"]
    assert (totals["misses"], totals["wasted_usd"], totals["compaction_usd"]) == (0, 0, found["cost_usd"])


def test_a_summary_call_with_its_own_setup_is_waste_and_is_counted_once():
    answer = compaction(request(*ASKS, system="You write summaries."))
    (found,), (_, summary, restart) = answer["compactions"], answer["requests"]
    assert causes(answer) == [None, "system_changed", "compaction"] and found["shared_prefix"] is False
    both = answer["totals"]["wasted_usd"] + found["cost_usd"]
    assert both == pytest.approx(summary["cost_usd"] + restart["miss"]["cost_usd"], abs=3e-6)


def test_the_servers_compaction_is_priced_from_its_iteration():
    passes = [
        usage(read=9000, output=1000, uncached=0, type="compaction"),
        usage(written=3000, type="message"),
    ]
    answer = report(at(0, sent(), WROTE), at(9, sent(3), usage(written=3000, iterations=passes)))
    assert answer["compactions"] == [
        {
            "request": 2,
            "summary_request": 2,
            "by_server": True,
            "shared_prefix": True,
            "cost_usd": 0.0177,
            "estimated_summary_usd": None,
        }
    ]
    assert causes(answer) == [None, None]


def conversations(starts, system):
    """Each has a file, and goes on for a second turn."""
    files = [
        write(
            *(at(start + 20 * n, request(*talk(n, opening=f"Job {start}"), system=[system])) for n in (0, 1)),
            name=f"{start}.jsonl",
        )
        for start in starts
    ]
    return report_json(analyse_files(*files))


@pytest.mark.parametrize(
    ("starts", "system", "kind"),
    [
        ((0, 60), mark(LONG), None),
        ((0, 60), text(LONG), "no_breakpoint"),
        ((0, 400), mark(LONG), "ttl_expired"),
        ((0, 9000), mark(LONG), None),
    ],
)
def test_a_setup_that_a_new_conversation_writes_again_is_a_miss(starts, system, kind):
    answer = conversations(starts, system)
    miss = answer["requests"][2]["miss"]
    assert (miss and miss["kind"], answer["totals"]["misses"]) == (kind, 1 if kind else 0)
    assert answer["requests"][2]["unshared"] is None
    assert kind is None or miss["lost_tokens"] == prefixes(request(system=[mark(LONG)]))["system[0]"]


def test_workers_that_start_together_race_for_their_setup():
    kinds = [
        each["miss"] and each["miss"]["kind"] for each in conversations((0, 0.1, 0.2), mark(LONG))["requests"]
    ]
    assert kinds == [None, "race", "race", None, None, None]


@pytest.mark.parametrize(
    ("later", "fix"),
    [
        (at(9, request(user("Saw?"), assistant("No"), user("Why?"), system=LONG)), "of every request."),
        (at(9, request(user("Drill?"), system=LONG)), "that stays the same."),
        (at(900, request(user("Drill?"), system=LONG)), 'that stays the same. Give it "ttl": "1h"'),
    ],
)
def test_a_missing_breakpoint_is_advised_where_it_would_be_read(later, fix):
    assert fix in last_miss(at(0, request(user("Saw?"), system=LONG)), later)["fix"]


@pytest.mark.parametrize("read", [2900, 3100])
def test_another_document_after_a_shared_prefix_is_no_miss_though_the_count_is_off(read):
    saws, drills = (
        request(system=[mark(LONG), mark(page * 700)]) for page in ("A saw cuts. ", "Drills bore! ")
    )
    answer = report(at(0, saws, usage(written=8000)), at(9, drills, usage(read, 8000 - read)))
    assert causes(answer) == [None, None]
