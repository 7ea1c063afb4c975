"""Requests that the API answers with a 400."""

import pytest

from tests.support.builders import (
    LONG,
    assistant,
    at,
    causes,
    diffed,
    last_miss,
    mark,
    message,
    report,
    request,
    result,
    talk,
    tool,
    usage,
    use,
    user,
)

AUTOMATIC = {"cache_control": {"type": "ephemeral"}}
THOUGHT = {"type": "thinking", "thinking": "Which page?", "signature": "c2ln"}
FAR = tool("Far", defer_loading=True)
REFERENCE = [
    user("Go"),
    assistant(use("t")),
    user(result("t", [{"type": "tool_reference", "tool_name": "Far"}])),
]
NEW = {"model": "claude-opus-4-8"}


def marks(count):
    return [mark(f"Part {n}") for n in range(count)]


def scoped(*blocks):
    return message("system", *blocks) | {"clear_at": "next_user_message"}


# Words of the reason, its path, a request that is refused, and the nearest that is not.
CASES = [
    ("5 breakpoints", "system[4]", request(system=marks(5)), request(system=marks(4))),
    (
        "5 breakpoints",
        "cache_control",
        request(system=marks(4), **AUTOMATIC),
        request(user(*marks(4)), **AUTOMATIC),
    ),
    (
        "top-level TTL",
        "cache_control",
        request(user(mark("A", ttl="1h")), **AUTOMATIC),
        request(user(mark("A")), **AUTOMATIC),
    ),
    (
        "1h breakpoint follows",
        "system[1]",
        request(system=[mark("A"), mark("B", ttl="1h")]),
        request(system=[mark("A", ttl="1h"), mark("B")]),
    ),
    ("10m", "system[0]", request(system=[mark("A", ttl="10m")]), request(system=[mark("A", scope="global")])),
    (
        "deferred tool has cache_control",
        "tools[1]",
        request(tools=[tool("Read"), mark(FAR)]),
        request(tools=[mark(tool("Read")), FAR]),
    ),
    (
        "thinking block has",
        "messages[1].content[0]",
        request(user("A"), assistant(mark(THOUGHT), "B"), user("C")),
        request(user("A"), assistant(THOUGHT, mark("B")), user("C")),
    ),
    ("empty text", "messages[0].content[1]", request(user("A", mark(""))), request(user(mark("A")))),
    ("every tool is deferred", "tools", request(tools=[FAR]), request(tools=[tool("Read"), FAR])),
    (
        "no definition",
        "messages[2].content[0]",
        request(*REFERENCE, tools=[tool("Read")]),
        request(*REFERENCE, tools=[tool("Read"), FAR]),
    ),
    (
        "forced tool_choice",
        "tool_choice",
        request(tool_choice={"type": "any"}, model="claude-opus-5-5"),
        request(tool_choice={"type": "any"}),
    ),
    ("max_tokens: 0", "stream", request(max_tokens=0, stream=True), request(max_tokens=0, stream=False)),
    (
        "does not accept system messages",
        "messages[1]",
        request(user("A"), message("system", "B")),
        request(user("A"), message("system", "B"), **NEW),
    ),
    (
        "in the wrong position",
        "messages[1]",
        request(user("A"), message("system", "B"), user("C"), **NEW),
        request(user("A"), message("system", "B"), assistant("C"), user("D"), **NEW),
    ),
    (
        "turn-scoped",
        "messages[1]",
        request(user("A"), scoped(mark("B")), **NEW),
        request(user(mark("A")), scoped("B"), **NEW),
    ),
    (
        "the context window holds",
        None,
        request(user(*[LONG] * 130), model="claude-haiku-4-5"),
        request(user(*[LONG] * 130), **NEW),
    ),
]


@pytest.mark.parametrize(("words", "path", "refused", "taken"), CASES, ids=[case[0] for case in CASES])
def test_the_refusal_is_named(words, path, refused, taken):
    miss = last_miss(refused)
    assert (miss["cause"], miss["path"]) == ("invalid_request", path) and words in miss["summary"]
    assert last_miss(taken) is None


def test_a_refused_request_costs_nothing_and_the_next_follows_the_one_before_it():
    first, refused, last = report(*(request(*talk(n), max_tokens=n - 2, stream=True) for n in (3, 2, 4)))[
        "requests"
    ]
    assert (set(refused["predicted"].values()), refused["cost_usd"]) == ({0}, 0)
    assert last["predicted"]["cache_read_input_tokens"] == first["predicted"]["cache_creation_input_tokens"]
    assert last["miss"] is None


def test_a_request_that_was_answered_was_not_refused():
    assert last_miss(at(0, request(system=marks(5)), usage(uncached=40))) is None


@pytest.mark.parametrize(
    ("model", "binding", "cause"),
    [
        ("claude-fable-5-2", {}, "invalid_request"),
        ("claude-fable-5-2", {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}, "system_changed"),
        ("claude-opus-5-6", {}, "invalid_request"),
        ("claude-sonnet-5-6", {}, "invalid_request"),
        ("claude-opus-4-8", {}, "system_changed"),
    ],
)
def test_thinking_is_bound_to_its_prefix_on_some_models(model, binding, cause):
    setup = {"model": model, "thinking": {"type": "adaptive", **binding}}
    before = request(*talk(1), system=LONG, **setup)
    after = request(
        *talk(1, False), assistant(THOUGHT, "Done"), user(mark("Next")), system=f"{LONG}!", **setup
    )
    assert causes(report(before, after)) == [None, cause]


def test_a_call_that_failed_writes_and_costs_nothing():
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    rows = [
        at(0, request(*talk(1))),
        at(9, request(*talk(2)), response=overloaded),
        at(19, request(*talk(2))),
    ]
    (first, failed, retry), without = report(*rows)["requests"], report(rows[0], rows[2])["requests"]
    assert (failed["error"], failed["cost_usd"], failed["miss"]) == ("overloaded_error", 0, None)
    assert (first["error"], retry["predicted"], retry["miss"]) == (None, without[1]["predicted"], None)
    diff = diffed(*rows[:2])
    assert (diff["shared_tokens"], diff["lost_tokens"]) == (0, 0)
    assert "failed with overloaded_error" in diff["notes"][0]["text"]


@pytest.mark.parametrize("model", ["sonnet-5-5", "opus-5-6", "sonnet-5-6", "mythos-5-1", "mythos-5-2"])
def test_new_models_refuse_a_forced_tool(model):
    miss = last_miss(request(tools=[tool("Read")], tool_choice={"type": "any"}, model=f"claude-{model}"))
    assert (miss["cause"], miss["path"]) == ("invalid_request", "tool_choice")


def test_a_warm_up_cannot_compact_or_be_in_a_batch():
    warm_up = request(system=[mark(LONG)], max_tokens=0)
    assert last_miss(warm_up) is None
    assert last_miss(warm_up | {"compaction": {"type": "summarize"}})["path"] == "compaction"
    assert last_miss({"custom_id": "a", "params": warm_up})["path"] == "max_tokens"
    assert last_miss({"custom_id": "a", "params": warm_up | {"max_tokens": 1}}) is None
