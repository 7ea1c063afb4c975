"""The Advice tab, by key and mouse."""

import re

from ctxview.ui.tui.tabs.advice import AdviceList
from tests.support.builders import LONG, analyse, at, chat, mark, request, talk, tool
from tests.support.costs import three_features
from tests.support.driving import opened, screen, synchronous


@synchronous
async def test_findings_and_plans_are_one_list_dearest_first():
    async with opened("long-afternoon") as pilot:
        shown = await screen(pilot, "5")
        rows = re.findall(r"\$([\d.]+) +(warning|fix) ", shown)
        assert [kind for _, kind in rows[:3]] == ["warning", "fix", "warning"]
        assert rows == sorted(rows, key=lambda row: -float(row[0])) and "idle-past-ttl" in shown
        assert "send this warm-up request" in await screen(pilot, "down")
        shown = await screen(pilot, "down", "enter")
        assert "request 18/20" in shown and "The model changed" in shown
        assert "model-switched" in await screen(pilot, "5")


@synchronous
async def test_enter_shows_a_value_deep_in_its_text():
    async with opened(analyse(request(system=[mark(f"{LONG}\nCurrent time: 09:14:02\n{LONG}")]))) as pilot:
        assert "Current time" not in await screen(pilot)
        shown = await screen(pilot, "5", "enter")
        assert (
            "Current time: 09:14:02" in shown
            and "system[0].text" in shown
            and "Shares of the request" in shown
        )


@synchronous
async def test_enter_chooses_the_breakpoint_in_question():
    body = request(system=[mark("Be brief."), mark("Be kind."), mark(LONG)])
    async with opened(analyse(body)) as pilot:
        assert "The prefix up to [2]" in await screen(pilot, "5", "enter")


@synchronous
async def test_a_click_chooses_and_a_double_click_goes():
    async with opened("misordered-prefix") as pilot:
        await screen(pilot, "5")
        await pilot.click(AdviceList, offset=(20, 2))
        assert "Take this text out of the block" in await screen(pilot)
        await pilot.double_click(AdviceList, offset=(20, 2))
        shown = await screen(pilot)
        assert "request 2/20" in shown and "A timestamp changed" in shown


@synchronous
async def test_with_nothing_to_advise_it_says_so():
    async with opened("ordered-prefix") as pilot:
        shown = await screen(pilot, "5", "enter")
        assert (
            "no problems found" in shown and "None of the fixes makes" in shown and "is at the floor" in shown
        )


@synchronous
async def test_recorded_text_is_not_markup():
    rows = (request(*talk(n), tools=[tool("a"), tool("[red]b[/]")][:n]) for n in (1, 2))
    async with opened(analyse(*rows)) as pilot:
        assert "([red]b[/])" in await screen(pilot, "5")


@synchronous
async def test_a_row_names_its_feature_and_the_plan_gives_each_features_saving():
    async with opened(analyse(*three_features()), (120, 40)) as pilot:
        shown = await screen(pilot, "5", "down")
    assert re.search(r"error +chat: \d+× A timestamp changed", shown)
    assert re.search(r"All useful fixes together +saves \d+%, \$[\d.]+ a month", shown)
    assert re.search(r"a month *\nchat +\$0.29 +\$0.14 +\$1.35", shown)


@synchronous
async def test_an_expiry_says_so_if_the_longer_ttl_would_not_pay():
    rows = [at(seconds, request(*chat(n), system=LONG)) for n, seconds in enumerate((0, 7200), 1)]
    async with opened(analyse(*rows), (120, 40)) as pilot:
        shown = [await screen(pilot, key) for key in ("5", "down", "down")]
    assert any("The plan tried the 1-hour TTL" in each for each in shown)
