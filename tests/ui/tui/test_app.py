import re

import pytest
from textual.widgets import TabPane

from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens.recording import RecordingScreen
from ctxview.util.errors import CtxviewError
from tests.support.builders import LONG, analyse, analyse_files, dumps, mark, request, tool, user, write
from tests.support.driving import opened, screen, synchronous


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
@synchronous
async def test_stepping_through_a_session_fills_the_window(size):
    async with opened(size=size) as pilot:
        last = await screen(pilot)
        assert "request 8/8" in last and re.search(r"41\.\dk / 200k tokens \(21%\)", last)
        assert re.search(r"Autocompact buffer +33k +16\.5%", last)
        first = await screen(pilot, "{")
        assert "request 1/8" in first
        assert first.count("●") < last.count("●")
        assert "request 2/8" in await screen(pilot, "[", "]")


@synchronous
async def test_the_tree_drills_to_the_text_and_keeps_its_place():
    async with opened() as pilot:
        shown = await screen(pilot, "down", "right", "down")
        assert shown.index("Bash") < shown.index("TodoWrite")
        assert "Run a shell command" in shown and "tools[1]" in shown
        assert "Run a shell command" in await screen(pilot, "{")
        assert "Run a shell command" not in await screen(pilot, "tab", "pagedown")


@synchronous
async def test_search_finds_text_from_any_tab():
    async with opened() as pilot:
        shown = await screen(pilot, "3", "/", *"LASTS", "enter")
        assert "/srv/lantern/CLAUDE.md" in shown and "A loan lasts 21 days." in shown
        assert "A loan lasts 14 days." in await screen(pilot, "{")
        assert "Nothing matches." in await screen(pilot, "/", *"q1]")
        assert "q1]/" in await screen(pilot, "end", "/")
        shown = await screen(pilot, "escape")
        assert "request 1/8" in shown and shown.count("System tools") == 2


@synchronous
async def test_a_breakpoint_lights_what_it_covers():
    async with opened() as pilot:
        first = await screen(pilot, "2")
        assert "All sessions in the workspace" in first and "expires 1 hour after" in first
        assert re.search(r"░ Memory files +not covered", first)
        assert re.search(r"■\[1\]░+\[2\]░+\[3\]", first)
        second = await screen(pilot, "down")
        assert "Sessions of this project" in second and re.search(r"\[1\]■+\[2\]░", second)
        assert re.search(r"▣ Memory files +~9\d\d", await screen(pilot, "down"))


@synchronous
async def test_breakpoints_say_what_is_wrong():
    async with opened("korean-support", (160, 48)) as pilot:
        shown = await screen(pilot, "2")
        assert "Only an exact repeat" in shown and "a timestamp at system[0].text, byte 4,833" in shown
    async with opened(analyse(request(), request(user("Hi"), system=[mark("Short")]))) as pilot:
        shown = await screen(pilot, "}", "2")
        assert "too short to cache" in shown and "Uncached after the last breakpoint: Messages" in shown
        assert "has no breakpoint, so nothing is cached" in await screen(pilot, "[")


@synchronous
async def test_n_goes_to_the_first_divergent_byte():
    async with opened() as pilot:
        shown = await screen(pilot, "n")
        assert "A number changed (14 to 21): messages[0].content[2].text, byte 940" in shown
        assert re.search(r"- request 5 +│ \+ request 6", shown)
        assert re.search(r"A loan lasts 14 days.+│ \+ A loan lasts 21 days", shown)
        assert "starts with all of request 6" in await screen(pilot, "tab", "down")
        assert "This is the first request" in await screen(pilot, "{")
        await pilot.click("RequestList", offset=(5, 3))
        assert "request 3/8" in await screen(pilot)


@synchronous
async def test_two_dumps_open_on_their_difference():
    files = (
        write(request(system="x" * 1_000_000 + end), name=f"{n}.json") for n, end in enumerate(["", "\n"])
    )
    async with opened(analyse_files(*files)) as pilot:
        shown = await screen(pilot)
        assert "system, byte 1,000,000" in shown
        assert re.search(r"- x*∎ +│ \+ x*↵", shown)


@synchronous
async def test_keys_go_from_one_difference_to_the_next_and_round():
    async with opened("timestamp") as pilot:
        first = await screen(pilot)
        assert "1 of 2" in first and re.search(r"09:14:02↵ +│ \+ Current time: 2026-11-03 09:14:39", first)
        assert re.search(r"3a\[30\]32 .+│ .+3a\[33\]39", first) and "Trace id" not in first
        second = await screen(pilot, "d")
        assert "2 of 2" in second and "Trace id" in second and "A UUID" in second
        assert await screen(pilot, "d") == first
        assert await screen(pilot, "D") == second
        assert "cache_control moved here" in await screen(pilot, "h")
        assert re.search(r"- b.json +│ \+ a.json", await screen(pilot, "["))


@synchronous
async def test_differences_past_the_first_helping_are_reached_too():
    def listed(word):
        return request(system="".join(f"{word} {n}\n{LONG[:300]}\n" for n in range(120)))

    async with opened(dumps(listed("cat"), listed("dog"))) as pilot:
        known = int(re.search(r"1 of (\d+)\+", await screen(pilot))[1])
        shown = await screen(pilot, "D", "d")
        assert f"{known + 1} of " in shown and f"dog {known}↵" in shown


@synchronous
async def test_folds_open_by_key_and_by_click():
    async with opened("harmless", (160, 48)) as pilot:
        folded = await screen(pilot)
        assert re.search(r"Unchanged: .*10 message blocks", folded) and "tools[1]" not in folded
        assert re.search(r"▸ tools\[1\] ▲ Edit +│ ▸ tools\[1\] ▲ Edit", await screen(pilot, "enter"))
        await pilot.click("DiffPanes", offset=(5, 1))
        assert "Replace one exact passage" in await screen(pilot)
        assert await screen(pilot, "escape") == folded


@synchronous
async def test_any_request_can_be_pinned_as_the_left_side():
    async with opened() as pilot:
        assert "pinned as the left side" in await screen(pilot, "3", "{", "p")
        shown = await screen(pilot, "}")
        assert re.search(r"- request 1 \(pinned\) +│ \+ request 8", shown) and "14 to 21" in shown
        assert re.search(r"- request 7 +│ \+ request 8", await screen(pilot, "p", "p"))


@synchronous
async def test_the_panes_stack_when_the_terminal_narrows():
    async with opened("timestamp") as pilot:
        assert "│" in await screen(pilot)
        await pilot.resize_terminal(60, 24)
        shown = await screen(pilot)
        assert "│" not in shown and re.search(r"- Current time: .+:02↵.*\n\+ Current time: .+:39↵", shown)


@synchronous
async def test_recorded_text_stays_text_on_every_screen():
    nasty = "[/b][red]\x1b[2m"
    bodies = [request(user(mark(nasty + end)), tools=[tool(nasty, nasty)], model=nasty) for end in "ab"]
    async with opened(analyse(*bodies, {nasty: 1}), (160, 48)) as pilot:
        for keys in (["right", "down", "down"], ["2"], ["4"], ["3"]):
            shown = await screen(pilot, *keys)
            assert "[/b][red]␛[2m" in shown and "\x1b" not in shown
        assert "[/b][red]␛[2m" in (await screen(pilot, "3")).split("- request 1")[1]


@synchronous
async def test_help_lists_the_keys_and_what_was_skipped():
    async with opened(analyse(request(), {"no": "call"}), (100, 30)) as pilot:
        shown = await screen(pilot, "?")
        assert "Go to the next miss" in shown and "session.jsonl: line 2" in shown
        assert "click to close" not in await screen(pilot, "escape")
        await screen(pilot, "t")
        assert pilot.app.theme == "textual-light"


@synchronous
async def test_a_tiny_terminal_still_shows_each_tab():
    async with opened(size=(20, 8)) as pilot:
        assert [bool(await screen(pilot, key)) for key in "1234n"] == [True] * 5
        assert pilot.app.screen.index == 5


@synchronous
async def test_a_failure_while_counting_ends_the_app_with_its_message(monkeypatch):
    def refuse(view, counter):
        raise CtxviewError("count_tokens failed")

    analysis = analyse(request())
    monkeypatch.setattr("ctxview.ui.tui.screens.recording.inspect_request", refuse)
    app = CtxviewApp(lambda: RecordingScreen(analysis))
    await app.run_async(headless=True)
    assert str(app.failure) == "count_tokens failed"


@synchronous
async def test_focus_that_comes_late_does_not_pull_its_tab_back():
    async with opened() as pilot:
        await screen(pilot, "4")
        pilot.app.query_one("#diff").post_message(TabPane.Focused(pilot.app.query_one("#diff")))
        assert "Wasted" in await screen(pilot)
