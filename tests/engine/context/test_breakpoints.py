import pytest

from tests.support.builders import (
    LONG,
    analyse_files,
    assistant,
    context,
    document,
    mark,
    regions,
    reminder,
    request,
    result,
    text,
    tool,
    use,
    user,
    write,
)

MEMORY = reminder("Codebase and user instructions:\n\nContents of /p/CLAUDE.md:\n\nBe brief.")


def marks(*rows):
    return context(*rows)["breakpoints"]


def test_each_breakpoint_covers_what_precedes_it_in_the_caches_order():
    body = request(
        user(mark(MEMORY), mark("Go"), "Later"), system=[mark(LONG, ttl="1h")], tools=[mark(tool("a"))]
    )
    answer = context(body)
    assert [
        (b["path"], b["ttl"], b["cacheable"], b["scope"], b["regions"]) for b in answer["breakpoints"]
    ] == [
        ("tools[0]", "5m", False, "all_sessions", ["system_tools"]),
        ("system[0]", "1h", True, "all_sessions", ["system_prompt", "system_tools"]),
        (
            "messages[0].content[0]",
            "5m",
            True,
            "project",
            ["system_prompt", "system_tools", "memory", "messages"],
        ),
        (
            "messages[0].content[1]",
            "5m",
            True,
            "session",
            ["system_prompt", "system_tools", "memory", "messages"],
        ),
    ]
    assert answer["breakpoints"][-1]["prefix_tokens"] + answer["uncached_tokens"] == answer["used"]


def test_an_agent_list_in_the_first_tool_ties_everything_to_the_project():
    tools = [tool("Task", "Available agent types:\n- a: Acts. (Tools: *)")]
    (only,) = marks(request(system=[mark(LONG)], tools=tools))
    assert (only["scope"], only["narrowed_by"][0]["path"]) == ("project", "tools[0].description")


@pytest.mark.parametrize(
    ("line", "scope", "same_day"),
    [
        ("Current time: 2026-05-01T10:00:00Z", "request", False),
        ("Today is Friday, 10:32 am", "request", False),
        ("Session id: 123e4567-e89b-12d3-a456-426614174000", "session", False),
        ("Working directory: /srv/lantern", "project", False),
        ("Today's date is 2026-05-01.", "all_sessions", True),
        ("Write times like 2024-01-01T00:00:00Z. We opened on 2019-03-04 at 09:00.", "all_sessions", False),
    ],
)
def test_what_narrows_a_single_request(line, scope, same_day):
    answer = context(request(system=[mark(f"{LONG}\n{line}")]))
    (only,) = answer["breakpoints"]
    assert (only["scope"], only["same_day"], regions(answer)["system_prompt"]["scope"]) == (
        scope,
        same_day,
        scope,
    )


def test_a_timestamp_is_named_with_its_byte():
    (only,) = marks(request(system=[text("é"), mark("é\nCurrent time: 10:00:00")]))
    assert only["narrowed_by"] == [
        {"scope": "request", "what": "a timestamp", "path": "system[1].text", "offset": 17}
    ]


def session(*systems):
    turns = [user("a"), assistant("b"), user("c"), assistant("d"), user("e")]
    return [request(*turns[: 2 * n + 1], system=[mark(system)]) for n, system in enumerate(systems)]


@pytest.mark.parametrize(
    ("systems", "scope"),
    [
        (["Current time: 10:00:00"] * 2, "session"),
        (["시각 10:00:01", "시각 10:00:07"], "request"),
        (["Turn 1", "Turn 2", "Turn 3"], "request"),
        (["Be brief.", "Be brief.", "Be kind."], "all_sessions"),
    ],
)
def test_the_requests_around_it_show_what_really_changes(systems, scope):
    assert marks(*session(*systems))[0]["scope"] == scope


def test_automatic_caching_lands_on_the_last_block_that_can_carry_it():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    automatic = {"type": "ephemeral", "ttl": "1h"}
    (only,) = marks(
        request({"role": "user", "content": "Go"}, assistant(thought, ""), cache_control=automatic)
    )
    assert (only["path"], only["ttl"], only["automatic"]) == ("messages[0].content", "1h", True)
    assert len(marks(request(user(mark("Go", ttl="1h")), cache_control=automatic))) == 1


def test_a_marker_inside_a_result_counts_but_one_inside_input_is_data():
    calling = assistant(use("a", cache_control={"type": "ephemeral"}))
    found = marks(request(user("Go"), calling, user(result("a", [mark("x")]))))
    assert [each["path"] for each in found] == ["messages[2].content[0]"]


def test_an_unknown_model_gets_no_verdict_on_the_minimum():
    assert marks(request(system=[mark("Hi")], model="claude-new"))[0]["cacheable"] is None


def test_how_many_sessions_really_share_each_prefix():
    def body(memory, question, **more):
        return request(user(mark(MEMORY + memory), mark(question)), system=[mark(LONG)], **more)

    bodies = [body("", "One"), body("", "Two"), body(" ", "One"), body("", "One", model="claude-opus-5")]
    analysis = analyse_files(*(write(each, name=f"{n}.json") for n, each in enumerate(bodies)))
    assert [each["shared_by_sessions"] for each in document(analysis, 0)["breakpoints"]] == [3, 2, 1]
    assert marks(bodies[0])[0]["shared_by_sessions"] is None
