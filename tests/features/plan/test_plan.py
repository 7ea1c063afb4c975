"""`ctxview plan`: each fix, and the promise that the rewritten recording costs what was said."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxview
from ctxview.claude.api.validation import refusals_of
from ctxview.features.plan.fixes.keep_alive import keep_alive
from ctxview.features.plan.scenario import Scenario
from ctxview.ingest.samples import SAMPLES as SAMPLE_NAMES
from ctxview.ingest.samples import sample_path
from tests.support.builders import (
    LONG,
    SAMPLES,
    STORED,
    analyse,
    analyse_files,
    assistant,
    at,
    chat,
    mark,
    request,
    talk,
    text,
    tool,
    usage,
    user,
    write,
)
from tests.support.transcripts import PARALLEL_READS

FIXED = Path("fixed.jsonl")
RULES = [mark(LONG)]
TOOLS = [tool("lend"), tool("renew"), tool("recall")]


def plan_of(path):
    """Every plan in these tests is held to its promise."""
    FIXED.unlink(missing_ok=True)
    answer = ctxview.load(path, tokenizer="estimate").plan(emit=FIXED)
    totals = ctxview.load(FIXED).report()["totals"]
    assert (totals["hit_rate"], totals["cost_usd"]) == (
        answer["best"]["hit_rate"],
        answer["best"]["cost_usd"],
    )
    assert answer["best"]["saved_share"] >= max(option["saved_share"] for option in answer["options"]) - 0.001
    return answer | {option["name"]: option for option in answer["options"]}


def plan(*rows):
    return plan_of(write(*rows))


def fixes(answer):
    return {change["name"] for change in answer["best"]["changes"]}


def emitted():
    return [json.loads(line)["request"] for line in FIXED.read_bytes().splitlines()]


def paced(*times, **more):
    return [at(time, request(*talk(n + 1), **{"system": RULES} | more)) for n, time in enumerate(times)]


def test_the_misordered_sample_becomes_as_good_as_the_ordered_one():
    ordered, misordered = (plan_of(SAMPLES / f"{name}-prefix.jsonl") for name in ("ordered", "misordered"))
    assert 0.12 <= misordered["current"]["hit_rate"] <= 0.18 and misordered["best"]["hit_rate"] >= 0.9
    assert misordered["best"]["cost_usd"] == pytest.approx(ordered["current"]["cost_usd"], rel=0.01)
    assert misordered["options"][0]["name"] == "move-volatile" and 1 <= misordered["over_floor"] < 1.02
    assert not ordered["best"]["helps"] and ordered["best"]["changes"] == []


# A rewritten recording cannot show most settings of Claude Code.
@pytest.mark.parametrize("name", sorted(SAMPLE_NAMES.keys() - {"coding-agent", "long-session"}))
def test_the_rewritten_sample_leaves_nothing_more_to_gain(name):
    answer = plan_of(sample_path(name))
    again = ctxview.load(FIXED).plan()
    assert again["current"]["cost_usd"] == answer["best"]["cost_usd"] and again["best"]["saved_share"] < 0.02


def test_a_clock_moves_behind_the_breakpoint_and_stays_in_the_history():
    rows = [request(*chat(n + 1), system=[mark(f"Be kind.\nNow 09:0{n}:00\n{LONG}")]) for n in range(3)]
    answer = plan(*rows)
    last = emitted()[-1]
    assert last["system"][0]["text"] == f"Be kind.\n{LONG}"
    assert [each["content"][-1]["text"] for each in last["messages"][::2]] == [
        f"Now 09:0{n}:00" for n in range(3)
    ]
    assert answer["move-volatile"]["changes"][0]["example"] == text("Now 09:01:00")


def test_an_edit_is_sent_once_and_not_with_every_turn():
    plan(
        *(
            request(*talk(n), system=[mark(f"{LONG}\nMode: {'plan' if n > 1 else 'edit'}")])
            for n in (1, 2, 3, 4)
        )
    )
    assert [json.dumps(emitted()[-1]).count(f"Mode: {mode}") for mode in ("edit", "plan")] == [1, 1]


def said_last(body):
    return body["messages"][-1]["content"][-1].get("text")


def test_only_the_sentence_moves_and_a_value_keeps_its_tag():
    def rules(n):
        return [mark(f"You are Ada. It is 09:0{n}:00. Be kind.\n<balance>\n{n}14\n</balance>\n{LONG}")]

    plan(*(request(*talk(n), system=rules(n)) for n in (1, 2, 3)))
    assert emitted()[-1]["system"][0]["text"].startswith("You are Ada. Be kind.\n<balance>")
    assert said_last(emitted()[-1]) == "It is 09:03:00.\n<balance>\n314\n</balance>"


def test_a_line_that_is_taken_out_again_is_revoked():
    plan(*(request(*talk(n), system=[mark("Only plan.\n" * (n == 2) + LONG)]) for n in (1, 2, 3, 4)))
    assert list(map(said_last, emitted())) == [None, "Only plan.", "The last update no longer applies.", None]


def test_a_clock_in_a_schema_is_moved():
    def tools(n):
        schema = {"properties": {"since": {"description": f"A start. Now is 09:0{n}:00."}}}
        return [tool("lend", input_schema=schema)]

    assert "move-volatile" in fixes(
        plan(*(request(*talk(n), system=RULES, tools=tools(n)) for n in (1, 2, 3)))
    )
    assert said_last(emitted()[-1]) == "About the tool lend: Now is 09:03:00."


def test_no_breakpoint_is_advised_that_is_under_the_minimum():
    plan(*(request(user(LONG, f"Question {n}?"), system="Be brief.") for n in range(3)))
    assert [each["rule"] for each in ctxview.load(FIXED).check(min_hit_rate=0)["findings"]] == []


def test_with_automatic_caching_the_ping_is_told_to_carry_a_marker():
    body = request(user(LONG), cache_control={"type": "ephemeral"})
    (change,) = plan(*(at(time, body) for time in (0, 400, 800)))["best"]["changes"]
    assert "cache_control on the last block" in change["example"]["messages"]
    assert emitted()[1]["messages"] == [user(mark(LONG))] and "cache_control" not in emitted()[1]


def test_a_block_that_is_only_an_id_leaves_its_marker_to_the_one_before():
    ids = ("3f2b8c1e-7a4d-4e9b-b6c2-0d5e8f1a9c37", "91d04be2-55c3-4f7a-8e10-c2b7a6f3d948")
    rows = (request(*talk(n), system=[text(LONG), mark(each)]) for n, each in enumerate(ids, 1))
    assert fixes(plan(*rows)) == {"move-volatile"}
    assert [each["system"] for each in emitted()] == [RULES] * 2


def test_a_question_that_comes_first_is_moved_behind_the_document():
    questions = ("Who pays?", "When is it due?", "Can I renew?")
    assert plan(*(request(user(mark(f"{ask}\n{LONG}"))) for ask in questions))["best"]["hit_rate"] > 0.6
    assert [each["messages"] for each in emitted()] == [[user(mark(LONG), ask)] for ask in questions]


def test_fixes_that_pay_only_together_are_found():
    answer = plan(
        *(
            request(*talk(n, False), system=f"At 09:0{n}:00\n{LONG}", tools=TOOLS[n % 3 :] + TOOLS[: n % 3])
            for n in (1, 2, 3, 4)
        )
    )
    assert not any(option["helps"] for option in answer["options"])
    assert fixes(answer) == {"move-volatile", "sort-tools", "place-breakpoints"}
    assert answer["best"]["saved_share"] > 0.4


def test_text_is_resent_as_it_first_was_but_a_clock_with_the_same_digits_is_not():
    trimmed = [request(*talk(n, opening="Go.\n" if n < 2 else "Go."), system=RULES) for n in (1, 2, 3)]
    assert fixes(plan(*trimmed)) == {"resend-unchanged"}
    assert {each["messages"][0]["content"][0]["text"] for each in emitted()} == {"Go.\n"}
    clocks = [request(*talk(n), system=[mark(f"{now}\n{LONG}")]) for n, now in ((1, "09:12"), (2, "09:21"))]
    assert plan(*clocks)["resend-unchanged"]["changes"] == []


def test_tools_that_come_and_go_are_all_sent():
    assert fixes(plan(*(request(*talk(n), system=RULES, tools=TOOLS[:n]) for n in (1, 2, 3)))) == {
        "keep-tools"
    }
    assert [each["tools"] for each in emitted()] == [TOOLS] * 3


def test_only_tools_that_are_never_called_are_deferred():
    tools = [tool("Read"), tool("forced"), tool("idle", LONG), mark(tool("spare", LONG))]
    answer = plan(*paced(0, 30, tools=tools, tool_choice={"type": "tool", "name": "forced"}))
    sent = emitted()[0]["tools"]
    assert answer["defer-tools"]["helps"] and sent[0]["type"].startswith("tool_search_tool")
    assert [each["name"] for each in sent if each.get("defer_loading")] == ["idle", "spare"]
    assert [each["name"] for each in sent if "cache_control" in each] == ["forced"]
    assert plan(request(tools=tools, tool_choice={"type": "any"}))["defer-tools"]["changes"] == []
    assert plan(*paced(0, 30, tools=tools, model="claude-sonnet-4-0"))["defer-tools"]["changes"] == []


def sized(times, tokens=10_000, **more):
    """One request again and again, whose usage gives its size and no cache figures."""
    body = request(user(mark(LONG)), **more)
    return [at(time, body, {"input_tokens": tokens, "output_tokens": 0}) for time in times]


def test_the_ttls_and_the_keep_alive_are_priced_as_by_hand():
    answer, million = plan(*sized([0, 400, 800])), 10_000 / 1e6
    assert answer["current"]["cost_usd"] == pytest.approx(3 * 3.75 * million, rel=0.01)
    assert answer["ttl-1h"]["cost_usd"] == pytest.approx((6 + 2 * 0.3) * million, rel=0.01)
    # A ping in each of the two pauses, and one after the last call.
    assert answer["keep-alive"]["cost_usd"] == pytest.approx((3.75 + 5 * 0.3) * million, rel=0.01)
    assert answer["floor_usd"] == pytest.approx((3.75 + 2 * 0.3) * million, rel=0.02)
    assert [each["max_tokens"] for each in emitted()] == [100, 0] * 3
    assert answer["best"]["changes"][0]["example"]["max_tokens"] == 0


@pytest.mark.parametrize(
    ("pause", "best"),
    [(60, set()), (400, {"keep-alive"}), (3000, {"ttl-1h"}), (5000, {"ttl-1h", "keep-alive"})],
)
def test_the_length_of_the_pauses_decides(pause, best):
    assert fixes(plan(*sized(range(0, 6 * pause, pause)))) == best


def test_a_ping_is_one_that_the_api_accepts():
    plan(*sized([0, 400, 800], stream=True, tools=TOOLS, tool_choice={"type": "any"}))
    assert (emitted()[1]["max_tokens"], "stream" in emitted()[1]) == (1, False)
    thinking = {"type": "enabled", "budget_tokens": 2000}
    assert fixes(plan(*sized([0, 400, 800], thinking=thinking))) == {"ttl-1h"}


def test_the_short_ttl_is_advised_only_where_times_show_that_it_is_enough():
    bodies = [request(user(f"Question {n}?"), system=[mark(LONG, ttl="1h")]) for n in range(3)]
    assert fixes(plan(*(at(30 * n, body) for n, body in enumerate(bodies)))) == {"ttl-5m"}
    assert fixes(plan(*bodies)) == set()


def test_each_program_gets_its_own_ttl():
    busy = [
        at(
            30 * n + 5,
            request(user("Hi"), system=[mark(f"Busy. {LONG}", ttl="1h")], model="claude-sonnet-4-6"),
        )
        for n in range(5)
    ]
    assert fixes(plan(*busy, *sized(range(0, 15_000, 3000)))) == {"ttl-5m", "ttl-1h"}


def test_a_long_turn_gets_a_breakpoint_before_the_reply():
    history = talk(1, False)
    rows = [
        request(*talk(1)),
        request(*history, assistant("Yes."), user(*"abcdefghijklmnopqrstuvw", mark("z"))),
    ]
    assert (
        "before the latest reply (here at messages[2].content[0])"
        in plan(*rows)["best"]["changes"][0]["message"]
    )


def test_a_miss_that_no_request_explains_is_not_claimed_as_a_saving(run):
    rows = [
        at(30 * n, request(*talk(n), system=RULES), usage(written=2000 + 2000 * n, output=50)) for n in (1, 2)
    ]
    answer = plan(*rows)
    assert (
        answer["current"]["cost_usd"] < 0.8 * answer["recorded"]["cost_usd"] and not answer["best"]["helps"]
    )
    assert "The recorded usage cost" in run("plan", "session.jsonl")[1]


def test_a_prefix_that_was_warm_stays_warm_and_output_is_paid_for():
    answer = plan(
        *(at(30 * n, request(user(f"Q{n}?"), system=RULES), usage(2000, 0, 10, 500)) for n in range(2))
    )
    assert answer["current"]["cost_usd"] == pytest.approx(answer["recorded"]["cost_usd"], rel=0.01)
    assert answer["current"]["hit_rate"] > 0.99


def test_a_model_with_no_price_gets_percentages_alone(run):
    answer = plan(*(request(*talk(n, False), model="claude-new") for n in (1, 2, 3)))
    assert answer["best"]["saved_share"] > 0.2 and answer["best"]["cost_usd"] is answer["floor_usd"] is None
    out = run("plan", "session.jsonl")[1]
    assert "$" not in out and "No price is known for new" in out


def test_the_text_says_what_to_change_or_that_nothing_helps(run):
    assert '{"type": "text", "text": "Current time: ' in run("plan", "--sample", "misordered-prefix")[1]
    assert '"max_tokens": 0,' in run("plan", write(*sized([0, 400, 800])))[1]
    assert "None of the fixes makes" in run("plan", "--sample", "ordered-prefix")[1]
    assert "priced from usage and times" in run("plan", write(*PARALLEL_READS))[1]
    continued = request(thread={"type": "continue", "previous_message_id": "gone"})
    assert "No request is complete" in run("plan", write(continued))[1]


def test_emit_overwrites_nothing(run):
    path = write(*paced(0, 30))
    before = path.read_bytes()
    status, _, err = run("plan", path, "--emit", path)
    assert status == 2 and "never overwritten" in err and path.read_bytes() == before


STEP = st.fixed_dictionaries(
    {
        "pause": st.sampled_from([0, 20, 20, 400, 4000]),
        "user": st.sampled_from("AAB"),
        "clock": st.sampled_from([0, 0, 1, 2]),
        "tools": st.permutations(TOOLS).flatmap(lambda tools: st.sampled_from([tools, TOOLS, TOOLS[:2]])),
        "marker": st.sampled_from([None, "5m", "5m", "1h", "automatic"]),
        "size": st.sampled_from([None, 1.0, 1.3]),
    }
)


@settings(max_examples=30)
@given(st.lists(STEP, min_size=2, max_size=6))
def test_any_plan_keeps_its_promise_its_text_and_valid_requests(steps):
    rows, time, turns = [], 0, {"A": 0, "B": 0}
    for step in steps:
        time, turns[step["user"]] = time + step["pause"], turns[step["user"]] + 1
        system, ttl = f"Now 09:0{step['clock']}:00\n{LONG}", step["marker"]
        body = request(
            *chat(turns[step["user"]], ttl == "5m", step["user"] + " asks {}?"), tools=step["tools"]
        )
        body["system"] = [mark(system, ttl=ttl)] if ttl in ("5m", "1h") else system
        body |= {"cache_control": {"type": "ephemeral"}} if ttl == "automatic" else {}
        rows.append(
            at(time, body, step["size"] and {"input_tokens": round(2500 * step["size"]), "output_tokens": 9})
        )
    answer = plan(*rows)
    assert answer["floor_usd"] <= answer["best"]["cost_usd"] <= answer["current"]["cost_usd"]
    fixed = analyse_files(FIXED)
    assert not any(list(refusals_of(fixed[index].prompt, False)) for index in range(len(fixed.calls)))
    real = [json.dumps(each) for each in emitted() if each["max_tokens"] > 1]
    for step, sent in zip(steps, real, strict=True):
        assert LONG.strip() in sent and f"Now 09:0{step['clock']}:00" in sent


def test_a_lone_request_is_at_the_floor():
    assert ctxview.load(request(), tokenizer="estimate").plan()["over_floor"] == 1


def test_the_context_of_a_rewritten_recording_says_where_its_size_is_from(run):
    status, out, _ = run("context", STORED / "rewritten-1.jsonl")
    assert status == 0 and "the plan that wrote this file" in out


@pytest.mark.parametrize(("model", "pings"), [("claude-sonnet-4-6", 1), ("claude-opus-5-5", 9)])
def test_the_limit_on_pings_follows_the_models_prices(model, pings):
    """A write costs 11.5 reads more than a hit on the first model, and 24 on the second."""
    scenario = Scenario(analyse(*sized([0, 400, 2800], model=model)))
    variant = next(keep_alive(scenario, scenario.current.variant))
    assert f" {pings} in " in variant.changes[-1].words
