import pytest

from ctxview.engine.cost.items import ItemKind
from ctxview.output.text.cost_chart import kind_chart
from ctxview.output.text.palette import KIND_SYMBOLS
from ctxview.output.text.timeline_chart import ContextChart
from tests.support.builders import LONG, analyse, at, reminder, request, usage, user
from tests.support.claude_code_session import Session
from tests.support.costs import three_features, with_big_file
from tests.support.driving import opened, screen, synchronous


def row(shown, words):
    return " ".join(next(line for line in shown.splitlines() if words in line).split())


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
@synchronous
async def test_it_has_the_chart_with_its_marks_and_the_kinds_by_cost(size):
    async with opened("long-session", size) as pilot:
        shown = await screen(pilot, "7")
    assert "Cost $9.10 in 95 requests, by kind" in shown
    assert row(shown, "0 └").count("✗") == row(shown, "0 └").count("◆") == 1
    assert row(shown, "▸ ✦ Skills").startswith("▸ ✦ Skills $2.03 22% ███")
    assert shown.index("▸ ✦ Skills") < shown.index("▸ ▲ Tool results") < shown.index("▸ ★ Thinking")


@synchronous
async def test_the_headline_leads_to_the_action_and_enter_to_the_text():
    async with opened("long-session") as pilot:
        assert "Avoidable content: $2.00 of $9.10. The skill catalogue-api" in await screen(pilot)
        assert "Move its reference text" in " ".join((await screen(pilot, "w")).split())
        shown = await screen(pilot, "enter")
        assert "request 10/95" in shown and "Base directory for this skill" in shown
        assert "Avoidable, in request 10" in await screen(pilot, "escape")


@synchronous
async def test_it_links_to_the_advice_which_lists_the_content_too():
    async with opened("long-session") as pilot:
        assert "What to change (5)" in await screen(pilot, "c")
        shown = await screen(pilot, "a")
    assert row(shown, "$2.00").startswith("$2.00 content The skill catalogue-api")
    assert "would have saved" not in shown and "Passed" not in shown


@synchronous
async def test_the_first_grouping_of_an_app_is_by_its_feature_and_shows_the_waste():
    async with opened(analyse(*three_features())) as pilot:
        shown = await screen(pilot, "7", "g")
    assert "by tag:service" in shown
    assert row(shown, "▸ chat").startswith("▸ chat $0.25 wasted $0.29")


@synchronous
async def test_a_group_opens_down_to_an_item_and_closes_again():
    async with opened(with_big_file(later=2).analysis()) as pilot:
        shown = await screen(pilot, "7", "enter", "down")
        assert (
            row(shown, "big.md").startswith("▲ Read /shop/big.md ~30k ×3 $0.22") and "Oil the chain" in shown
        )
        assert "big.md" not in await screen(pilot, "left", "left")
        shown = await screen(pilot, "right", "down", "enter")
        assert "request 2/4" in shown and "messages[2].content[0]" in shown and "Oil the chain" in shown


@synchronous
async def test_enter_finds_one_file_inside_a_block():
    files = f"Contents of /a/CLAUDE.md:\n\n{LONG * 2}\n\nContents of /b/CLAUDE.md:\n\nGrüße aus Köln. {LONG}"
    async with opened(
        analyse(request(user(reminder(f"Codebase and user instructions\n\n{files}"))))
    ) as pilot:
        shown = await screen(pilot, "7", "enter", "down", "down", "enter")
    assert "Grüße aus Köln" in shown and "by kind" not in shown


@synchronous
async def test_enter_on_a_miss_opens_its_explanation():
    async with opened(Session().begin(grows=90_000).ask().miss().ask().reply().analysis()) as pilot:
        shown = await screen(pilot, "7", "down", "enter", "down", "enter")
    assert "request 2/3" in shown and "Wasted" in shown


@synchronous
async def test_g_goes_through_the_keys_that_divide_the_recording():
    rows = [at(n, request(user(f"Hi {n}")), usage(uncached=900 * n), tags={"team": f"t{n}"}) for n in (1, 2)]
    async with opened(analyse(*rows)) as pilot:
        shown = await screen(pilot, "7", "g", "enter")
        assert "by tag:team" in shown and row(shown, " t2").startswith("▾ t2 $0.0054 67%")
        assert "by kind" in await screen(pilot, "g") and "by tag:team" in await screen(pilot, "G")


@synchronous
async def test_without_a_price_it_says_so_and_its_keys_do_no_harm():
    async with opened(analyse(at(0, request(model="claude-unheard-of"), usage(uncached=5000)))) as pilot:
        shown = await screen(pilot, "7", "down", "enter", "left", "g", "y")
    assert "Cost unknown" in shown and "No price is known" in shown and pilot.app.failure is None


def test_the_chart_stacks_the_kinds_and_leaves_out_subagents():
    Session(agent="a1", now=5).begin(grows=900).save("s1/subagents/agent-a1.jsonl")
    analysis = with_big_file(later=0, tokens=20_000).analysis()
    indexes, segments, kinds = kind_chart(analysis)
    assert [analysis.calls[index].agent for index in indexes] == ["", ""] and len(analysis.calls) == 3
    assert kinds[:2] == [ItemKind.SETUP, ItemKind.TOOL_RESULT]
    rows = ContextChart([analysis[index].result for index in indexes], 9, 4, segments).rows
    setup, results = KIND_SYMBOLS["setup"].colour, KIND_SYMBOLS["tool_result"].colour
    assert [each.spans[-1].style for each in rows] == [results, f"{setup} on {results}", setup]


@synchronous
async def test_a_small_request_is_shown_as_shares_of_itself_until_g_is_pressed():
    async with opened(analyse(request(system=LONG, model="claude-opus-4-8"))) as pilot:
        shown = await screen(pilot)
        assert (
            "Shares of the request" in shown
            and "Free space" not in shown
            and "···" not in shown.replace(" ", "")
        )
        assert "99." in shown
        shown = await screen(pilot, "g")
        assert "···" in shown.replace(" ", "") and "Free space" in shown
    async with opened("long-session") as pilot:
        assert "Shares of the window" in await screen(pilot)
