"""Content that was avoidable is named, with its price and an action. Healthy content is not."""

import pytest

from ctxview.output.json.cost import cost_json
from tests.support.builders import LONG, analyse, assistant, at, chat, request, result, tool, use, user
from tests.support.claude_code_session import COMMAND, Session
from tests.support.costs import OUTPUT, READ, WRITE, carry, costs, item, page, with_big_file


def types(session):
    return [each["type"] for each in costs(session)["avoidable"]]


def test_a_large_result_is_priced_at_what_it_cost():
    found = costs(with_big_file(later=6))
    (large,) = found["avoidable"]
    assert (large["type"], large["request"], large["items"]) == ("large_item", 2, ["Read /shop/big.md"])
    assert large["cost_usd"] == item(found, "big.md", "tool_result")["cost_usd"]


def test_a_small_result_and_one_that_was_hardly_carried_are_fine():
    assert types(with_big_file(later=30, tokens=5000)) == types(with_big_file(later=2)) == []


@pytest.mark.parametrize(
    ("name", "action"),
    [("Bash", "bashOutputMaxChars"), ("mcp__shop__find", "MAX_MCP_OUTPUT_TOKENS"), ("Read", "subagent")],
)
def test_the_action_fits_the_tool(name, action):
    assert action in costs(with_big_file(later=6, tool=name, query="all"))["avoidable"][0]["action"]


def test_an_app_is_not_told_to_change_a_setting_of_claude_code():
    start = [user("Go"), assistant(use("t", "Bash")), user(result("t", page(20_000))), assistant("Read")]
    rows = [at(n, request(*start, *chat(n + 1))) for n in range(6)]
    assert "clear_tool_uses" in cost_json(analyse(*rows), "kind")["avoidable"][0]["action"]


def reads(first, second, between=lambda session: session):
    session = Session().begin().ask().call("Read", first, {"file_path": "/a.py"}, grows=50)
    between(session.reply(grows=2050).ask()).call("Read", second, {"file_path": "/a.py"}, grows=50)
    return carry(session.reply(grows=2050), 3)


def test_only_the_second_copy_of_an_unchanged_file_is_avoidable():
    (found,) = costs(reads(page(2000), page(2000)))["avoidable"]
    assert (found["type"], found["request"]) == ("reread_file", 5)
    assert found["cost_usd"] == pytest.approx(2000 * (WRITE + 3 * READ), rel=0.05)


def test_a_file_that_changed_or_left_the_context_may_be_read_again():
    assert types(reads(page(2000), page(2000) + "Done.")) == []
    assert (
        types(reads(page(2000), page(2000), lambda session: session.compact().reply(grows=30_000).ask()))
        == []
    )


def test_an_mcp_server_is_unused_until_one_of_its_tools_is_called():
    tools = [tool(f"mcp__{server}__{n}", LONG) for server in ("mail", "shop") for n in range(2)]
    start = [user("Go"), assistant(use("t", "mcp__shop__0")), user(result("t", "Fine")), assistant("Read")]
    rows = [at(n, request(*start, *chat(n + 1), tools=tools)) for n in range(5)]
    (found,) = cost_json(analyse(*rows), "kind")["avoidable"]
    assert found["type"] == "unused_server" and "mail" in found["message"] and len(found["items"]) == 2
    assert cost_json(analyse(*rows[:3]), "kind")["avoidable"] == []


def test_in_a_transcript_a_server_costs_its_instructions_and_the_names_of_its_tools():
    names = [f"mcp__claude_ai_Mail__send_{n}" for n in range(40)] + ["WebFetch"]
    session = Session().add("attachment", attachment={"type": "deferred_tools_delta", "addedLines": names})
    blocks = [f"## claude.ai Mail\n{page(300)}"]
    session.add("attachment", attachment={"type": "mcp_instructions_delta", "addedBlocks": blocks})
    (found,) = costs(carry(session.begin(), 5))["avoidable"]
    assert "claude_ai_Mail" in found["message"] and "/mcp" in found["action"] and len(found["items"]) == 2


def test_a_skill_is_used_by_the_skill_tool_or_by_its_command():
    listing = "\n".join(f"- {name}: {LONG[:600]}" for name in ("office:pdf", "review", "slides"))
    session = Session().add("attachment", attachment={"type": "skill_listing", "content": listing}).begin()
    session.ask(COMMAND).call("Skill", "Launching skill: office:pdf", {"skill": "office:pdf"})
    (found,) = costs(carry(session.reply(), 4))["avoidable"]
    assert found["message"] == "1 skill was listed and never used: slides."


def test_a_late_compaction_is_priced_at_its_net_saving():
    session = carry(carry(Session().begin(grows=20_000), 30, grows=5000), 100, grows=0)
    (found,) = costs(session)["avoidable"]
    assert (found["type"], found["request"]) == ("late_compaction", 31)
    price = 170_000 * READ + 5000 * OUTPUT + 12_000 * (WRITE - READ)
    assert found["cost_usd"] == pytest.approx((170_000 - 32_000) * 101 * READ - price, rel=0.01)


def test_a_conversation_that_ends_soon_after_it_grows_need_not_compact():
    assert types(carry(Session().begin(grows=20_000), 15, grows=10_000)) == []


def test_a_compaction_gets_no_credit_for_an_item_that_is_already_named():
    assert types(with_big_file(later=100, tokens=150_000)) == ["large_item"]
