from pathlib import Path

import pytest

from tests.support.builders import (
    LONG,
    assistant,
    billed,
    context,
    message,
    names,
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

AGENTS = (
    "Available agent types:\n- checker: Checks.\n\nFor example:\n- note: one (Tools: Read)\n"
    "- writer: Writes. (Tools: *)"
)
SKILLS = "The following skills are available:\n\n- release: Tags.\nUse it on Fridays.\n- team:triage: Sorts."
TAGGED_SKILLS = (
    "<available_skills>\n<skill>\n<name>\nrelease\n</name>\n</skill>\n"
    "<skill>\n<name>\nteam:triage\n</name>\n</skill>\n</available_skills>"
)
SERVERS = (
    "# MCP Server Instructions\n\nFrom the servers:\n\n## desk\nAsk first.\n\n## lockers\nNever guess.\n"
)
MEMORY = (
    "Codebase and user instructions:\n\nContents of /p/CLAUDE.md (project):\n\n짧게 답하기\n"
    "# MCP Server Instructions\nis only quoted here.\n"
)
IN_MEMORY = reminder(f"Context:\n{MEMORY}# currentDate\nToday's date is 2026-05-01.")
LAYOUTS = {
    "in tools and the system prompt": request(
        user(IN_MEMORY, "Go"),
        tools=[
            tool("Task", f"Starts agents.\n\n{AGENTS}\n\nNotes:\n- Always: be brief."),
            tool("Skill", f"See <available_skills> below.\n\n{TAGGED_SKILLS}\n"),
        ],
        system=f"Be useful.\n\n{SERVERS}gitStatus: clean",
    ),
    "in reminders": request(user(*map(reminder, (SERVERS[:-1], SKILLS, AGENTS)), IN_MEMORY, "Go")),
    "in a system message": request(
        user(IN_MEMORY, "Go"),
        message("system", f"Hello.\n\n{AGENTS}\n\nMore.\n\n{SERVERS}{SKILLS}\n\nSomething new."),
        tools=[tool("Agent", "Available agent types are listed in a message.\n\n- hint: be brief.")],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_listings_are_found_to_the_byte_in_each_layout(layout):
    answer = context(LAYOUTS[layout])
    skills = TAGGED_SKILLS if "tools" in layout else SKILLS
    listings = {"agents": AGENTS, "skills": skills, "mcp_instructions": SERVERS, "memory": MEMORY}
    assert {name: regions(answer)[name]["bytes"] for name in listings} == {
        name: len(listing.encode()) for name, listing in listings.items()
    }
    assert [names(answer, name) for name in listings] == [
        {"checker", "writer"},
        {"release", "team:triage"},
        {"desk", "lockers"},
        {"/p/CLAUDE.md"},
    ]
    assert sum(row["tokens"] for row in answer["regions"]) == answer["window"]


def test_a_quoted_marker_starts_no_region():
    quoted = f"{AGENTS}\n{reminder(MEMORY)}"
    body = request(user(quoted), assistant(SKILLS, use("a")), user(result("a", reminder(SERVERS))))
    assert list(regions(context(body))) == ["messages", "free_space", "autocompact_buffer"]


def test_messages_and_mcp_tools_are_grouped():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    body = request(
        user("Go"),
        assistant(thought, "Reading.", use("a", "mcp__desk__find", id="7")),
        user(result("a", f"Found.\n{reminder('Mind the step.')}")),
        tools=[tool("mcp__desk__find")],
    )
    found = regions(context(body))
    assert {tuple(item["groups"]): item["path"] for item in found["messages"]["items"]} == {
        ("User text",): "messages[0].content[0].text",
        ("Thinking",): "messages[1].content[0].thinking",
        ("Assistant text",): "messages[1].content[1].text",
        ("Tool calls",): "messages[1].content[2]",
        ("Tool results", "mcp__desk__find"): "messages[2].content[0].content",
        ("Reminders",): "messages[2].content[0].content",
        ("Overhead",): None,
    }
    assert found["mcp_tools"]["items"][0]["groups"] == ["desk"]


def test_a_deferred_tool_stands_beside_the_total_until_it_is_loaded():
    tools = [tool("search"), tool("mcp__desk__find", LONG, defer_loading=True)]
    found = user(result("a", [{"type": "tool_reference", "tool_name": "mcp__desk__find"}]))
    before, after = (
        context(request(user("Go"), *more, tools=tools)) for more in ([], [assistant(use("a")), found])
    )
    assert "mcp_tools" not in regions(before)
    assert before["used"] < 1000 < before["deferred"][0]["tokens"]
    assert (after["deferred"], names(after, "mcp_tools")) == ([], {"mcp__desk__find"})
    assert after["used"] > before["used"] + 1000


def test_toolsets_and_named_tools_have_no_known_size():
    toolset = {"type": "mcp_toolset", "mcp_server_name": "desk"}
    listed = reminder("The following deferred tools are now available:\nWebFetch\nmcp__a__b")
    answer = context(request(user(listed), tools=[toolset | {"default_config": {"defer_loading": True}}]))
    assert [(item["region"], item["name"], item["tokens"]) for item in answer["deferred"]] == [
        ("mcp_tools", "desk (toolset)", None),
        ("system_tools", "WebFetch", None),
        ("mcp_tools", "mcp__a__b", None),
    ]
    assert names(context(request(tools=[toolset])), "mcp_tools") == {"desk (toolset)"}


BILLING = text("x-anthropic-billing-header: cc_version=1;")
COMPACT = {"type": "compact_20260112"}


@pytest.mark.parametrize(
    ("row", "options", "window", "buffer", "assumed"),
    [
        (request(), {}, 200_000, 0, False),
        (request(system=[BILLING]), {}, 200_000, 33_000, False),
        (request(system=[BILLING]), {"window": 400_000, "buffer": 0}, 400_000, 0, False),
        (request(context_management={"edits": [COMPACT]}), {}, 200_000, 50_000, False),
        (
            request(context_management={"edits": [COMPACT | {"trigger": {"value": 90_000}}]}),
            {},
            200_000,
            110_000,
            False,
        ),
        (request(model="claude-new"), {}, 200_000, 0, True),
        (billed(request(), 300_000), {}, 1_000_000, 0, True),
        (
            {"request": request(), "headers": {"Anthropic-Beta": "context-1m-2025-08-07"}},
            {},
            1_000_000,
            0,
            False,
        ),
    ],
)
def test_window_and_buffer(row, options, window, buffer, assumed):
    answer = context(row, **options)
    found = (answer["window"], regions(answer)["autocompact_buffer"]["tokens"], answer["window_assumed"])
    assert found == (window, buffer, assumed)


def test_a_request_in_the_buffer_has_no_free_space():
    found = regions(context(billed(request(system=[BILLING]), 180_000)))
    assert [row["tokens"] for row in found.values()] == [180_000, 0, 33_000]


def test_rules_name_the_regions_of_ones_own_agent():
    Path("ctxview.yaml").write_text(
        """
        regions:
          - {name: Examples, path: system, starts: <example>, ends: </example>}
          - {name: memory, path: "system[1]"}
          - {name: Search, tool: "search_*"}
          - {name: Retrieved, results_of: "search_*", scope: project}
        models:
          claude-new: {window: 50000, minimum: 64}
        """
    )
    examples = "Intro <example>a</example> and <example>bb</example>."
    body = request(
        user("<example>not in system</example>"),
        assistant(use("a", "search_docs")),
        user(result("a", "A page.")),
        system=[text(examples), text("Notes")],
        tools=[tool("search_docs"), tool("other")],
        model="claude-new",
    )
    answer = context(body)
    found = regions(answer)
    assert (found["Examples"]["bytes"], found["system_prompt"]["bytes"]) == (41, len(examples) - 41)
    assert (names(answer, "memory"), names(answer, "Search")) == ({"Notes"}, {"search_docs"})
    assert (found["Retrieved"]["bytes"], found["Retrieved"]["scope"]) == (7, "project")
    assert (answer["window"], answer["window_assumed"]) == (50_000, False)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("regions: [{name: A}]", "regions[0]: a rule needs one of"),
        ("regions: [{name: A, path: sytsem}]", "path must name blocks"),
        ("regions: [{name: A, tool: b, scope: all}]", "regions[0].scope"),
        ("region: []", "unknown field region"),
        ("models: {new: {window: 1M}}", "models.new.window"),
        ("version: 2", "version"),
        ("a: b\n c: d", "line 2"),
    ],
)
def test_a_mistake_in_the_settings_is_named(run, settings, cause):
    Path("ctxview.yaml").write_text(settings)
    status, _, err = run("context", write(request()))
    assert (status, err.count("\n")) == (2, 1)
    assert "ctxview.yaml" in err and cause in err
