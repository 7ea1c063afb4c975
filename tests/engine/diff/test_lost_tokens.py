"""Tokens kept and lost, their price, and what is said where the rules are uncertain."""

from pathlib import Path

import pytest

from tests.support.builders import (
    LONG,
    assistant,
    billed,
    diffed,
    image,
    mark,
    paired,
    prefixes,
    request,
    result,
    talk,
    text,
    tool,
    use,
    user,
)

TOOLS = [tool("Read"), mark(tool("Write", LONG))]
WEB = {"type": "web_search_20250305", "name": "web_search"}


def sent(messages=None, clock="09:14", ttl="5m", **more):
    setup = {"tools": TOOLS, "system": [mark(LONG, ttl=ttl), mark(f"{LONG} It is {clock}.", ttl=ttl)]}
    return request(*messages or talk(2), **setup | more)


def doubts(answer):
    return " ".join(note["text"] for note in answer["notes"] if note["uncertain"])


def notes(answer):
    return " ".join(note["text"] for note in answer["notes"])


def test_what_is_kept_goes_back_to_a_breakpoint_and_new_text_is_not_lost():
    answer, cached = paired(sent(), sent(talk(3), "09:15")), prefixes(sent())
    assert (answer["breakpoint"], answer["shared_tokens"]) == ("system[0]", cached["system[0]"])
    assert answer["lost_tokens"] == pytest.approx(max(cached.values()) - cached["system[0]"], rel=0.01)
    assert (answer["line"], answer["column"], answer["region"]) == (1, len(LONG) + 12, "system_prompt")


@pytest.mark.parametrize(
    ("after", "kept_to"),
    [
        (sent(model="claude-opus-5"), None),
        (sent(tools=TOOLS[::-1]), None),
        (sent(tools=[WEB, *TOOLS]), "tools[1]"),
        (sent(speed="fast"), "tools[1]"),
        (sent(tool_choice={"type": "any"}), "system[1]"),
        (sent([*talk(2), assistant("Show me."), user(image())]), "system[1]"),
        (sent(talk(3)), "messages[4].content[0]"),
    ],
)
def test_each_change_loses_its_own_tier(after, kept_to):
    assert paired(sent(), after)["breakpoint"] == kept_to


def test_a_second_image_is_a_plain_append():
    shown = [user(image(), mark(LONG))]
    assert paired(sent(shown), sent([*shown, assistant("Ok"), user(image("eW8="))]))["relation"] == "extends"


@pytest.mark.parametrize(
    ("model", "ttl", "extra_cost"),
    [
        ("claude-sonnet-4-5", "5m", 3.75 - 0.3),
        ("claude-sonnet-4-5", "1h", 6 - 0.3),
        ("claude-opus-5-5", "5m", 5 - 0.2),
    ],
)
def test_the_price_is_that_of_the_write_less_that_of_a_read(model, ttl, extra_cost):
    before, after = (request(system=[mark(f"{n} {LONG}", ttl=ttl)], model=model) for n in (1, 2))
    answer = paired(before, after)
    assert answer["lost_tokens"] > 1500
    assert answer["cost_usd"] == pytest.approx(answer["lost_tokens"] * extra_cost / 1e6, abs=1e-6)


def test_what_is_sent_with_no_breakpoint_costs_the_input_price():
    answer = paired(request(system=[mark(f"1 {LONG}")]), request(system=f"2 {LONG}"))
    assert answer["cost_usd"] == pytest.approx(answer["lost_tokens"] * (3 - 0.3) / 1e6, abs=1e-6)
    assert "b.json has no breakpoint" in notes(answer)


def test_a_long_prompt_has_its_own_price():
    def cost(tokens):
        bodies = (request(system=[mark(f"{n} {LONG}")], model="claude-haiku-5-5") for n in (1, 2))
        answer = paired(*(billed(body, tokens) for body in bodies))
        return answer["cost_usd"] / answer["lost_tokens"] * 1e6

    assert (cost(100_000), cost(100_001)) == pytest.approx((0.115, 0.575), rel=1e-3)


def test_an_unknown_price_is_not_zero_and_can_be_set():
    pair = sent(model="claude-new"), sent(clock="09:15", model="claude-new")
    assert paired(*pair)["cost_usd"] is None
    Path("ctxview.yaml").write_text(
        "models: {claude-new: {prices: {input: 1, write_5m: 3, write_1h: 4, read: 1, output: 9}}}"
    )
    answer = paired(*pair)
    assert answer["cost_usd"] == pytest.approx(answer["lost_tokens"] * 2 / 1e6)


@pytest.mark.parametrize(
    ("system", "why"),
    [
        (lambda n: f"{n} {LONG}", "has no breakpoint"),
        (lambda n: [mark(f"Turn {n}")], "minimum of 1,024"),
        (lambda n: [mark(LONG), text(f"Turn {n}")], "after the last breakpoint"),
    ],
)
def test_what_was_never_cached_is_not_lost(system, why):
    answer = paired(request(system=system(1)), request(system=system(2)))
    assert (answer["relation"], answer["lost_tokens"], answer["cost_usd"]) == ("diverges", 0, 0)
    assert why in notes(answer)


def test_a_new_question_loses_nothing_unless_the_breakpoint_is_on_it_alone():
    questions = [[user(mark(words))] for words in ("Who has the drill?", "Who has the saw?")]
    answer = paired(*map(sent, questions))
    assert (answer["lost_tokens"], answer["fix"]) == (0, "Nothing needs fixing.")
    assert paired(*(request(*each, system=LONG) for each in questions))["lost_tokens"] > 1500


def test_entries_from_further_up_the_thread_are_kept():
    edited = talk(4)
    edited[4] = user(result("t1", "Page 1, changed. " + LONG))
    assert (
        diffed(*(sent(talk(turns)) for turns in (1, 2, 3)), sent(edited))["breakpoint"]
        == "messages[2].content[0]"
    )
    assert paired(sent(talk(3)), sent(edited))["breakpoint"] == "system[1]"


@pytest.mark.parametrize(("blocks", "found"), [(19, True), (20, False)])
def test_an_entry_is_found_only_within_the_lookback(blocks, found):
    answer = paired(sent(), sent([*talk(2, marked=False), assistant(*"x" * (blocks - 1)), user(mark("On"))]))
    assert answer["relation"] == "extends"
    assert (answer["breakpoint"], answer["cause"], bool(answer["cost_usd"])) == (
        ("messages[4].content[0]", None, False) if found else ("system[1]", "lookback_exceeded", True)
    )


def test_a_history_that_loses_its_breakpoint_is_lost_but_a_fork_may_set_it_earlier():
    unmarked = paired(sent(), sent(talk(3, marked=False)))
    assert (unmarked["cause"], unmarked["breakpoint"], unmarked["lost_tokens"] > 4000) == (
        "no_breakpoint",
        "system[1]",
        True,
    )
    fork = paired(sent(), sent([*talk(1), *talk(2, marked=False)[-2:], user("Take notes.")]))
    assert (fork["cause"], fork["lost_tokens"]) == (None, 0)


@pytest.mark.parametrize(("minutes", "kept_to"), [(4, "messages[2].content[0]"), (6, None)])
def test_going_back_to_an_earlier_setup_finds_its_entries_while_they_live(minutes, kept_to):
    bodies = sent(talk(1)), sent(talk(2), model="claude-opus-5"), sent(talk(3))
    calls = ({"time": 1767225600 + 30 * minutes * n, "request": body} for n, body in enumerate(bodies))
    answer = diffed(*calls)
    assert (answer["against"], answer["cause"], answer["breakpoint"]) == (2, "model_changed", kept_to)


@pytest.mark.parametrize(
    ("model", "found"), [("claude-sonnet-4-5", True), ("anthropic.claude-sonnet-4-5", False)]
)
def test_parallel_calls_are_one_position_on_anthropics_own_api(model, found):
    calls = [
        assistant(*(use(f"p{n}") for n in range(15))),
        user(*(result(f"p{n}", "ok") for n in range(15)), mark("On")),
    ]
    answer = paired(sent(model=model), sent([*talk(2, marked=False), *calls], model=model))
    assert (answer["breakpoint"] == "messages[4].content[0]") == found


def schema(*names):
    return [mark(tool("Ask", LONG, input_schema={name: {} for name in names}))]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (sent(tools=schema("a", "b")), sent(tools=schema("b", "a")), "this miss is not certain"),
        (request(tools=TOOLS), request(tools=[*TOOLS, tool("More")]), "changing tools may invalidate it"),
        (sent(), sent(thinking={"type": "adaptive"}), "changing thinking may invalidate it"),
        (sent(), sent(speed="fast"), "disagree"),
        (sent(), sent(context_management={"edits": []}), "context_management"),
        (*({"request": sent(), "headers": {"anthropic-beta": beta}} for beta in "ab"), "anthropic-beta"),
        (*({"request": sent(), "time": f"2026-01-01T09:{minute}:00Z"} for minute in (10, 16)), "expired"),
        (*[request(system=[mark(LONG[:3900])])] * 2, "close to the minimum"),
    ],
)
def test_uncertain_rules_are_said_to_be(before, after, words):
    assert words in doubts(paired(before, after))


def test_certain_rules_raise_no_doubt():
    assert paired(sent(), sent(clock="09:15"))["notes"] == []


def used(body, read):
    return billed(body, 10, cache_read_input_tokens=read, cache_creation_input_tokens=9990 - read)


def test_recorded_usage_settles_a_possible_miss():
    first, second = (sent(tools=schema(*names)) for names in ("ab", "ba"))
    hit, miss = (diffed(used(first, 0), used(second, read)) for read in (9990, 0))
    assert (hit["shared_tokens"], hit["shared_predicted"], hit["lost_tokens"]) == (9990, 0, 0)
    assert "The API reported 9,990 tokens read" in notes(hit)
    assert (miss["lost_tokens"], doubts(miss)) == (pytest.approx(9990, rel=0.01), "")


def test_a_recorded_miss_is_put_down_to_a_change_only_if_the_rules_allow_it():
    thinking = diffed(used(sent(), 0), used(sent(thinking={"type": "adaptive"}), 0))
    choice = diffed(used(sent(), 0), used(sent(tool_choice={"type": "any"}), 0))
    assert [thinking["lost_tokens"], choice["lost_tokens"]] == pytest.approx([9990] * 2, rel=0.01)
    assert ["Even with this change" in notes(each) for each in (thinking, choice)] == [False, True]
    assert choice["shared_predicted"] > 5000
