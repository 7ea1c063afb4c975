"""Each lint rule on a fault of its kind, and on what only looks like one."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxview
from ctxview.domain.kinds import NOTHING_TO_FIX, Kind
from ctxview.domain.rules import Rule
from ctxview.features.check.value_labels import _quote_edges
from tests.support.builders import (
    LONG,
    ROOT,
    SAMPLES,
    assistant,
    at,
    chat,
    findings,
    image,
    levels,
    mark,
    request,
    talk,
    text,
    tool,
    usage,
    user,
    write,
)

NOW = "Current time: 2026-11-03 09:00:00"
UUID = "3f2b8c1e-7a4d-4e9b-b6c2-0d5e8f1a9c37"
RULES = [mark(LONG)]
TOOLS = [tool("lend"), tool("renew"), tool("recall")]


def asking(*system, **more):
    return request(user("Hello"), system=list(system), **more)


def two_turns(first=None, second=None, pause=30):
    bodies = (request(*talk(n), **{"system": RULES} | (own or {})) for n, own in ((1, first), (2, second)))
    return [at(pause * n, body) for n, body in enumerate(bodies)]


def examples(between="", first="Sort this loan."):
    shots = [
        user(first + LONG),
        assistant("Late."),
        user(f"{between}\nSort that loan."),
        assistant(mark("Due.")),
    ]
    return request(*shots, user("And mine?"))


def test_every_rule_has_a_section_with_its_level_and_every_miss_has_a_rule():
    page = (ROOT / "docs/check.md").read_text(encoding="utf-8")
    sections = dict(re.findall(r"^### (\S+)\n\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))
    assert sections.keys() == {rule.id for rule in Rule}
    assert all(f"**{rule.level}" in sections[rule.id].lower() for rule in Rule)
    without = {kind for kind in Kind if kind.rule is None}
    assert without == {kind for kind in Kind if kind.fix == NOTHING_TO_FIX} | {Kind.COMPACTION}


def test_a_clock_in_one_request_has_a_place_a_stake_and_a_fix():
    (found,) = findings(asking(mark(f"Café.\n{NOW}\n{LONG}")))
    assert (found["rule"], found["level"], found["request"]) == ("volatile-value", "error", 1)
    assert (found["path"], found["offset"]) == ("system[0].text", len("Café.\nCurrent time: ".encode()))
    assert found["tokens"] > 1024 and not found["measured"] and "last message" in found["fix"]
    assert found["cost_usd"] == pytest.approx(found["tokens"] * (3.75 - 0.30) / 1e6)


ONE_REQUEST = {
    "request id": (asking(mark(f"Request id: {UUID}\n{LONG}")), "volatile-value", "error"),
    "user id": (asking(mark(f"User ID: u_48213\n{LONG}")), "volatile-value", "warning"),
    "user id from the metadata": (
        asking(mark(f"You help member-4821.\n{LONG}"), metadata={"user_id": "member-4821"}),
        *("volatile-value", "warning"),
    ),
    "clock after a short example": (
        asking(mark(f"{LONG}\nExample 1: late\n{NOW}\nExample 2: due")),
        "volatile-value",
        "error",
    ),
    "clock in JSON": (asking(mark('{"now": "2026-11-03T09:00:00Z"}' + LONG)), "volatile-value", "error"),
    "clock in a tag": (
        asking(mark(f"<current_time>\n09:00\n</current_time>{LONG}")),
        "volatile-value",
        "error",
    ),
    "opening clock": (asking(mark(f"[2026-11-03T09:00:00Z] {LONG}")), "volatile-value", "warning"),
    "session": (asking(mark(f"Session: {UUID}\n{LONG}")), "volatile-value", "warning"),
    "question before a tag": (
        request(user(mark(f"Who pays?\n<doc>{LONG}</doc>")), system=RULES),
        "static-after-dynamic",
        "warning",
    ),
    "one long block": (request(user(f"{LONG} Who pays?")), "no-breakpoint", "warning"),
    "date": (asking(mark(f"Today's date is 2026-11-03.\n{LONG}")), "volatile-value", "note"),
    "clock in a tool": (asking(*RULES, tools=[tool("lend", NOW)]), "volatile-value", "error"),
    "clock between examples": (examples(NOW), "volatile-value", "warning"),
    "clock between tagged examples": (
        asking(mark(f"<example>{LONG}</example>\n{NOW}\n<example>Two.</example>")),
        *("volatile-value", "error"),
    ),
    "clock before a document": (request(user(NOW, mark(LONG), "Why?")), "volatile-value", "warning"),
    "marked clock": (asking(text(LONG), mark(NOW)), "breakpoint-on-changing-block", "error"),
    "marked question": (request(user(mark("Why?")), system=LONG), "breakpoint-on-changing-block", "note"),
    "rules after the clock": (asking(*RULES, text(NOW), text(LONG * 2)), "static-after-dynamic", "warning"),
    "question first": (
        request(user("Who pays?", mark(LONG)), system=RULES),
        "static-after-dynamic",
        "warning",
    ),
    "no breakpoint": (asking(text(LONG)), "no-breakpoint", "warning"),
    "short prefix": (asking(mark("Be brief.")), "below-minimum", "warning"),
    "short first prefix": (asking(mark("Be brief."), *RULES), "below-minimum", "note"),
    "five markers": (asking(*(mark(f"{n}{LONG}") for n in range(5))), "too-many-breakpoints", "error"),
    "short TTL first": (asking(*RULES, mark("More.", ttl="1h")), "ttl-order", "error"),
    "marked empty text": (asking(*RULES, mark("")), "invalid-request", "error"),
    "long turn": (
        request(user(LONG), assistant("Yes."), user(*"abcdefghijklmnopqrstuvw", mark("z")), system=RULES),
        *("lookback-gap", "warning"),
    ),
    "server compaction": (
        request(*talk(1), system=LONG, context_management={"edits": [{"type": "compact_20260112"}]}),
        *("compaction-unmarked-system", "warning"),
    ),
    "late trigger": (
        asking(
            *RULES,
            context_management={"edits": [{"type": "compact_20260112", "trigger": {"value": 190_000}}]},
        ),
        *("compaction-buffer", "warning"),
    ),
    "full window": (
        at(0, request(*talk(1), system=RULES), usage(written=180_000)),
        *("compaction-buffer", "warning"),
    ),
    "large tools": (asking(*RULES, tools=[tool("lend", LONG * 12)]), "tools-too-large", "warning"),
    "31 tools": (asking(*RULES, tools=[tool(f"t{n}") for n in range(31)]), "too-many-tools", "note"),
    "51 tools": (asking(*RULES, tools=[tool(f"t{n}") for n in range(51)]), "too-many-tools", "warning"),
    "thin tool": (
        asking(*RULES, tools=[*TOOLS, tool("x", "Does it", defer_loading=True)]),
        *("thin-deferred-tool", "warning"),
    ),
}


@pytest.mark.parametrize(("row", "rule", "level"), ONE_REQUEST.values(), ids=ONE_REQUEST)
def test_a_fault_in_one_request(row, rule, level):
    (found,) = findings(row)
    assert (found["rule"], found["level"]) == (rule, level)
    assert found["path"] and found["fix"]
    assert bool(found["tokens"]) != found["fix"].startswith("Nothing needs fixing")


def test_a_request_can_be_refused_for_two_reasons():
    body = asking(*(mark(f"{n}{LONG}") for n in range(4)), mark("Last.", ttl="1h"))
    assert levels(body) == {"too-many-breakpoints": "error", "ttl-order": "error"}


def system(words):
    return {"system": [mark(words)]}


SESSIONS = {
    "unlabelled clock": (
        two_turns(system(f"09:00:01\n{LONG}"), system(f"09:00:31\n{LONG}")),
        "volatile-value",
    ),
    "labelled clock": (
        two_turns(system(f"{NOW}\n{LONG}"), system(f"{NOW[:-2]}30\n{LONG}")),
        "volatile-value",
    ),
    "one new number": (two_turns(system(f"{LONG} 14 days"), system(f"{LONG} 21 days")), "system-edited"),
    "system prompt": (two_turns(None, system(f"{LONG} Only plan.")), "system-edited"),
    "white space": (two_turns(system(f"Hi.\n{LONG}"), system(f"Hi.\r\n{LONG}")), "unstable-text"),
    "tool order": (two_turns({"tools": TOOLS}, {"tools": TOOLS[::-1]}), "tool-order"),
    "tool added": (two_turns({"tools": TOOLS[:2]}, {"tools": TOOLS}), "tools-changed"),
    "tool removed": (two_turns({"tools": TOOLS}, {"tools": TOOLS[:2]}), "tools-changed"),
    "tool edited": (
        two_turns({"tools": TOOLS}, {"tools": [tool("lend", "New."), *TOOLS[1:]]}),
        "tools-changed",
    ),
    "model": (two_turns(None, {"model": "claude-sonnet-4-6"}), "model-switched"),
    "tool choice": (
        two_turns({"tools": TOOLS}, {"tools": TOOLS, "tool_choice": {"type": "any"}}),
        "parameter-toggled",
    ),
    "thinking": (two_turns(None, {"thinking": {"type": "adaptive"}}), "parameter-toggled"),
    "image": (
        two_turns(None, {"messages": [*talk(2, False), user(image(), mark("This?"))]}),
        "parameter-toggled",
    ),
    "history": (two_turns(None, {"messages": talk(2, opening="Go on, then")}), "history-edited"),
    "pause": (two_turns(pause=400), "idle-past-ttl"),
    "no marker": ([request(*talk(n, False)) for n in (1, 2, 3)], "no-breakpoint"),
    "history unmarked": ([request(*talk(n, False), system=RULES) for n in (1, 2, 3)], "no-breakpoint"),
    "too short": ([request(*chat(n)) for n in (1, 2, 3)], "below-minimum"),
    "question first": (
        [request(user(ask, mark(LONG))) for ask in ("Who pays?", "When is it due?")],
        "static-after-dynamic",
    ),
    "marked question": (
        [request(user(LONG, mark(ask))) for ask in ("Who pays?", "When is it due?")],
        "breakpoint-on-changing-block",
    ),
    "sent together": ([at(0, request(user(ask), system=RULES)) for ask in ("One?", "Two?")], "parallel-race"),
    "evicted": (
        [at(30 * n, request(*talk(n), system=RULES), usage(written=2000 + 2000 * n)) for n in (1, 2)],
        "unexplained-miss",
    ),
}


@pytest.mark.parametrize(("rows", "rule"), SESSIONS.values(), ids=SESSIONS)
def test_a_fault_between_requests_is_told_once_with_what_it_lost(rows, rule):
    (found,) = findings(*rows)
    assert (found["rule"], found["request"], found["measured"]) == (rule, 2, True)
    assert found["path"] and found["tokens"] and found["cost_usd"] and found["level"] != "note"


def test_a_fault_that_recurs_is_one_finding_with_the_reports_waste():
    session = ctxview.load(SAMPLES / "misordered-prefix.jsonl", tokenizer="estimate")
    (found,) = session.check(min_hit_rate=0)["findings"]
    assert found["requests"] == list(range(2, 21)) and found["line"] == 2
    assert found["cost_usd"] == pytest.approx(session.report()["totals"]["wasted_usd"])


def test_a_summary_call_must_share_its_parents_prefix():
    def rules(sample):
        found = ctxview.load(SAMPLES / sample, tokenizer="estimate").check(min_hit_rate=0)["findings"]
        return [each["rule"] for each in found if each["level"] != "note"]

    assert (rules("naive-compaction"), rules("forked-compaction")) == (["fork-unshared"], [])


def test_with_no_breakpoint_a_clock_is_still_found():
    rows = [request(*talk(n, False), system=f"09:00:0{n}\n{LONG}") for n in (1, 2)]
    assert levels(*rows) == {"no-breakpoint": "error", "volatile-value": "error"}


def test_a_document_and_its_question_in_one_unmarked_string_are_found():
    (found,) = findings(*(request(user(f"{LONG}\n{ask}")) for ask in ("Who pays?", "When is it due?")))
    assert found["rule"] == "no-breakpoint" and "in its own block" in found["fix"]


def test_one_fault_in_several_shapes_is_one_finding():
    shuffled = [TOOLS, TOOLS[::-1], [TOOLS[2], *TOOLS[:2]]]
    assert len(findings(*(request(*talk(n), tools=each) for n, each in enumerate(shuffled, 1)))) == 1
    ids = ["u_1a2b3c4d", "u_9f8e7d6c", "u_abcdefgh"]
    (found,) = findings(
        *(request(*talk(n), **system(f"For {each}. {LONG}")) for n, each in enumerate(ids, 1))
    )
    assert (found["rule"], found["requests"]) == ("volatile-value", [2, 3])


def test_calls_that_are_no_conversation_may_differ_in_their_setup():
    assert levels(*(request(user(f"Q{n}"), system=RULES, tools=TOOLS[:n]) for n in (1, 2))) == {
        "tools-changed": "warning"
    }
    prompts = (
        request(user(f"Q{n}"), **system(f"Found: {word}.\n{LONG}")) for n, word in enumerate(("saw", "drill"))
    )
    assert levels(*prompts) == {"static-after-dynamic": "warning"}


HEALTHY = {
    "dates in a document": [
        asking(mark(f"Signed on 2024-03-01 at 09:30.\nDate: 2024-03-01\nRef {UUID}\n{LONG}"))
    ],
    "a log in the middle": [asking(mark(f"{LONG}\nTimestamp: 2024-03-01 09:30:00\n{LONG}"))],
    "an old clock": [at(0, asking(mark(f"Current time: 2019-05-01 10:00\n{LONG}")))],
    "a clock in an example": [asking(mark(f"<example>\n{NOW}\n</example>\n{LONG}"))],
    "a clock in code": [asking(mark(f"```\n{NOW}\n```\n{LONG}"))],
    "a clock that stands still": two_turns(system(f"{NOW}\n{LONG}"), system(f"{NOW}\n{LONG}")),
    "a clock after the breakpoint": [asking(*RULES, text(NOW))],
    "a clock beside each question": [request(*chat(3, said=NOW + " Question {}?"), system=RULES)],
    "a clock that opens a chat": [request(user(NOW), *chat(3)[1:], system=RULES)],
    "an invoice": [asking(mark(f"Invoice 7\nCustomer ID: 88213\nTimestamp: 2024-03-01T10:00:00Z\n{LONG}"))],
    "a sample time": [
        asking(*RULES, tools=[tool("clock", "Gives the current time, e.g. 2024-01-15T09:30:00Z")])
    ],
    "an example id": [asking(mark(f"Example request_id: {UUID}\n{LONG}"))],
    "a sample id": [asking(mark(f"An error looks like this:\nRequest ID: {UUID}\n{LONG}"))],
    "words about an id": [asking(mark(f"Ask for the user id before you answer.\n{LONG}"))],
    "examples": [examples()],
    "a short request": [request()],
    "a chat that grows past the minimum": [request(*talk(n)) for n in (0, 1, 2)],
    "new questions": [at(30 * n, request(user(f"Question {n}?"), system=RULES)) for n in range(3)],
    "deferred tools": [
        asking(*RULES, tools=[*TOOLS, *(tool(f"t{n}", LONG[:400], defer_loading=True) for n in range(300))])
    ],
}


@pytest.mark.parametrize("rows", HEALTHY.values(), ids=HEALTHY)
def test_it_does_not_cry_wolf(rows):
    assert findings(*rows) == []


def test_a_low_hit_rate_fails_only_by_misses_or_by_the_users_threshold():
    assert levels(*two_turns(), min_hit_rate=None) == {"low-hit-rate": "note"}
    assert levels(*two_turns(), min_hit_rate=0.85) == {"low-hit-rate": "error"}
    assert levels(*two_turns(), min_hit_rate=0.3) == {}
    slow = [at(400 * n, request(*talk(n), system=RULES)) for n in range(1, 6)]
    assert levels(*slow, min_hit_rate=None) == {"idle-past-ttl": "warning", "low-hit-rate": "note"}
    thinking = [{"type": "enabled", "budget_tokens": 1024 * n} for n in range(6)]
    toggled = [request(*talk(n), system=RULES, thinking=thinking[n]) for n in range(1, 6)]
    assert levels(*toggled, min_hit_rate=None) == {"parameter-toggled": "warning", "low-hit-rate": "error"}
    assert levels(asking(*RULES), min_hit_rate=0.85) == {}


def against(old, new):
    baseline = write(*old, name="old.jsonl")
    return [each for each in findings(*new, baseline=baseline) if each["rule"] == "cold-start"]


def test_a_deploy_starts_cold_from_the_first_change():
    old, new = (asking(mark(LONG), mark(f"Lend for {days} days. {LONG}")) for days in (14, 21))
    (found,) = against([old], [new])
    assert (found["path"], found["offset"], found["level"]) == ("system[1].text", 9, "warning")
    (whole,) = against([old], [old | {"model": "claude-sonnet-4-6"}])
    assert whole["path"] == "model" and whole["tokens"] == pytest.approx(2 * found["tokens"], rel=0.05)
    assert (
        against([examples()], [examples(first="Grade this loan.")])[0]["path"]
        == "messages[0].content[0].text"
    )


def test_a_deploy_with_the_same_prefixes_is_warm():
    agents = [{"system": [mark(f"You are {name}. {LONG}")]} for name in ("the clerk", "a judge")]
    old, new = ([request(*talk(1, opening=said), **agent) for agent in agents] for said in ("Go", "Begin"))
    assert against(old, new[::-1]) == []
    assert against([asking(text("Old." + LONG))], [asking(*RULES)]) == []  # It had cached nothing.
    assert against([asking(*RULES, mark("Old."))], [asking(*RULES, text("New."))]) == []


@given(st.lists(st.sampled_from(["```", "`", "<doc>", "</DOC>", "<log a>", "</log>", "<document>", "x"])))
def test_quotes_are_found_as_by_one_pattern(parts):
    quotes = re.finditer(r"(?is)```.*?```|<(document|doc|log)(?:\s[^>]*)?>.*?</\1>", words := "".join(parts))
    assert list(_quote_edges(words)) == [edge for found in quotes for edge in found.span()]
