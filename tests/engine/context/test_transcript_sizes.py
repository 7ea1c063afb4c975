"""The breakdown, window and cached prefixes of a transcript that records only messages and usage."""

from pathlib import Path
from random import Random

import pytest

from tests.support.builders import regions, text, usage
from tests.support.claude_code_session import COMMAND, HIDDEN_THOUGHT, Session
from tests.support.driving import opened, screen, synchronous

LONG_PATH = "/home/shop/" + "packages/" * 12 + "checkout_rules.py"


def groups(answer, region="messages"):
    sizes = {}
    for item in regions(answer)[region]["items"]:
        sizes[item["groups"][0]] = sizes.get(item["groups"][0], 0) + item["tokens"]
    return sizes


def setup_size(answer):
    return regions(answer)["unrecorded"]["tokens"]


def test_hidden_thinking_counts_as_thinking_up_to_the_output():
    session = Session().begin(HIDDEN_THOUGHT, text("Ready"), output=8000).ask().reply(grows=11_000)
    answer = session.context()
    assert setup_size(answer) == setup_size(session.context(0)) == pytest.approx(30_000, abs=20)
    assert groups(answer)["Thinking"] == pytest.approx(8000, abs=20)
    assert not any(item["size_hidden"] for item in regions(answer)["messages"]["items"])
    assert groups(answer)["Not recorded"] == pytest.approx(3000, abs=50)


def test_a_tool_search_result_holds_the_tools_that_it_loads():
    found = [{"type": "tool_reference", "tool_name": "mcp__shop__stock"}]
    session = Session().ask().call("ToolSearch", found, grows=30_000).reply(grows=4000)
    assert groups(session.context())["Tool results"] == pytest.approx(4000, abs=100)


def test_a_request_that_shrinks_loses_old_tool_results():
    session = Session().ask().call("Read", "word " * 9000, grows=30_000).call("Read", grows=9100)
    answer = session.reply(grows=-8000, read=0).context()
    assert setup_size(answer) == pytest.approx(30_000, abs=20)
    assert groups(answer)["Tool results"] < 1200


def test_what_a_compaction_adds_is_not_counted_as_the_system_prompt():
    answer = Session().begin().compact().reply(grows=45_000).context()
    assert setup_size(answer) == pytest.approx(30_000, abs=20)
    assert groups(answer).keys() == {"Compaction summary", "Not recorded"}


@pytest.mark.parametrize("seed", range(20))
def test_the_items_always_add_up_to_the_reported_size(seed):
    random, session = Random(seed), Session().begin()
    for _ in range(12):
        grows = max(random.randint(-20_000, 20_000), 100 - session.cached)
        session.ask("word " * random.choice((1, 9000))).reply(HIDDEN_THOUGHT, text("So"), grows=grows, read=0)
    answer = session.context()
    assert answer["used"] == session.cached + 3
    assert min(item["tokens"] or 0 for region in answer["regions"] for item in region["items"]) >= 0


def test_text_that_claude_code_wrote_is_not_user_text():
    hook = {"type": "hook_additional_context", "hookName": "PostToolUse:Edit", "content": ["Lint passed."]}
    session = Session().ask(COMMAND).ask("Base directory for this skill: /shop/skills/review\n\nRead it all.")
    session.call("Skill", "Launching skill: pricing", {"skill": "pricing"}, grows=30_000)
    session.ask([text("Round every price.")], isMeta=True).add("attachment", attachment=hook).reply()
    answer = session.ask("<task-notification>\nBuilt.\n</task-notification>").reply().context()
    assert {item["name"] for item in regions(answer)["skills"]["items"]} == {"review", "pricing"}
    assert groups(answer).keys() >= {"Commands", "Hook output", "Task notifications"}
    assert "User text" not in groups(answer)


@pytest.mark.parametrize(
    ("version", "model", "largest", "window", "source"),
    [
        ("2.1.358", "sonnet-4-6", 0, 200_000, "claude_code"),
        ("2.1.181", "opus-4-8", 0, 200_000, "claude_code"),
        ("2.1.315", "opus-4-8", 0, 1_000_000, "claude_code"),
        ("2.1.358", "opus-5-5", 0, 400_000, "claude_code"),
        ("2.1.181", "opus-4-8", 300_000, 1_000_000, "usage"),
        ("2.1.181", "mystery", 0, 200_000, "assumed"),
    ],
)
def test_the_window_is_claude_codes(version, model, largest, window, source):
    answer = Session(version, f"claude-{model}").begin().ask().reply(grows=largest).context(0)
    assert (answer["window"], answer["window_source"]) == (window, source)


@pytest.mark.parametrize(
    ("trigger", "tokens", "window"),
    [("auto", 168_000, 200_000), ("auto", 87_000, 120_000), ("manual", 168_000, 400_000)],
)
def test_an_automatic_compaction_outranks_the_table(trigger, tokens, window):
    session = Session("2.1.358", "claude-opus-5-5").begin().compact(trigger=trigger, preTokens=tokens).reply()
    assert [session.context(index)["window"] for index in (0, 1)] == [window, window]


def test_the_users_window_outranks_a_compaction(run):
    session = Session().begin().compact(trigger="auto", preTokens=168_000).reply()
    assert "automatic compaction" in run("context", session.save())[1]
    assert session.context(window=500_000)["window"] == 500_000
    Path("ctxview.yaml").write_text("models: {claude-opus-4-6: {window: 600000}}")
    assert (session.context()["window"], session.context()["window_source"]) == (600_000, "user")


def warm_session():
    for_an_hour = usage(30_000, 2000, cache_creation={"ephemeral_1h_input_tokens": 2000})
    return (
        Session()
        .ask()
        .call("Read", "a " * 900, {"file_path": LONG_PATH}, grows=30_000, read=18_000)
        .reply(usage=for_an_hour)
    )


def test_usage_proves_two_prefixes():
    answer = warm_session().context()
    assert answer["breakpoints"] == []
    assert [tuple(each.values()) for each in answer["inferred_breakpoints"]] == [
        (18_000, "other_sessions", None, 18_000, 0),
        (32_000, "this_session", "1h", 12_000, 2000),
    ]
    cold = Session().begin().context()["inferred_breakpoints"]
    assert [(each["written_by"], each["ttl"]) for each in cold] == [("this_session", None)]


@synchronous
async def test_the_app_shows_the_inferred_prefixes_and_keeps_the_file_name():
    async with opened(warm_session().analysis()) as pilot:
        shown = await screen(pilot, "2", "down")
        assert "inferred from usage" in shown and "expires 1 hour after" in shown
        assert "/checkout_rules.py" in await screen(pilot, "1", "slash", *"Read", "enter")


def test_the_text_page_keeps_the_file_name(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    _, out, _ = run("context", warm_session().save())
    assert out.count("/checkout_rules.py") == 2 and "System prompt + tools" in out
