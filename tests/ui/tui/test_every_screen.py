"""What all screens offer: the palette, the keys, copying, saving and Ctrl-C."""

import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ctxview.features.sessions import SessionList
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens.sessions import SessionListScreen
from ctxview.ui.tui.widgets.text_view import TextView
from tests.support.builders import LONG, analyse, mark, request, user
from tests.support.driving import opened, screen, synchronous, until

# The keys that lead to each, and an action of its own.
SCREENS = {
    "context": ("", "Search names and text"),
    "breakpoints": ("2", "Open this request in the sandbox"),
    "diff": ("n", "next difference"),
    "timeline": ("4", "open this request's diff"),
    "advice": ("5", "show where this entry applies"),
    "course": ("6", "Start this lesson"),
    "lesson": ("6 enter", "Go back"),
    "sandbox": ("e", "Send the request"),
    "list": (None, "Go to the samples"),
}


def on(name):
    keys = SCREENS[name][0]
    if keys is None:
        return CtxviewApp(partial(SessionListScreen, SessionList(), None)).run_test(notifications=True), []
    return opened(), keys.split()


def words(shown):
    return re.sub(r"\s", "", shown)


@pytest.mark.parametrize("name", SCREENS)
@synchronous
async def test_its_actions_are_in_the_palette_and_the_keys_which_a_click_opens(name):
    running, keys = on(name)
    async with running as pilot:
        shown = await screen(pilot, *keys)
        assert "? keys" in shown and "q quit" in shown and "^p menu" in shown
        assert SCREENS[name][1] in await screen(pilot, "ctrl+p")
        assert "Keys" in await screen(pilot, "escape", "?")
        await pilot.click(offset=(0, 0))
        assert await screen(pilot) == shown


@synchronous
async def test_the_palette_runs_an_action():
    async with opened() as pilot:
        await screen(pilot, "ctrl+p", *"nextmiss")
        assert "request 6/8" in await screen(pilot, "enter")


@pytest.mark.parametrize("name", SCREENS)
@synchronous
async def test_it_is_saved_as_markdown(name):
    running, keys = on(name)
    async with running as pilot:
        shown = await screen(pilot, *keys)
        await screen(pilot, "ctrl+s", "enter")
    (saved,) = Path().glob("ctxview-*.md")
    about, _, opening, *rows, closing = saved.read_text("utf-8").splitlines()
    assert about.endswith("80x24") and (opening, closing, len(rows)) == ("```text", "```", 24)
    assert words("".join(rows)) == words(shown)


@synchronous
async def test_a_saved_view_keeps_recorded_text_as_text_and_overwrites_nothing():
    async with opened(analyse(request(user("```\n<script>\x1b[2J")))) as pilot:
        await screen(pilot, "ctrl+s", *"v.md", "enter", "ctrl+s")
        await until(pilot, "Save this view")
        await screen(pilot, *"v.svg", "enter")
        markdown, svg = Path("v.md").read_text("utf-8"), Path("v.svg").read_text("utf-8")
        pilot.app.clear_notifications()
        assert "v.md: the file exists" in await screen(pilot, "2", "ctrl+s", *"v.md", "enter")
        pilot.app.clear_notifications()
        assert "must end in" in await screen(pilot, "ctrl+s", *"v.png", "enter")
    assert (
        "\n````text\n" in markdown
        and "<script>␛[2J" in markdown
        and Path("v.md").read_text("utf-8") == markdown
    )
    assert "<script>␛[2J" in "".join(ElementTree.fromstring(svg).itertext()) and 'url("http' not in svg


@pytest.mark.parametrize(
    ("keys", "text", "path"),
    [
        ("", "Current time: 09:14:02\nLend", "system[0].text"),
        ("2", "~2.1k tokens were written here", "system[0]"),
        ("5", "In request 1, system[0].text, byte 14", "system[0].text"),
    ],
)
@synchronous
async def test_the_selected_text_and_path_are_copied(keys, text, path):
    async with opened(analyse(request(system=[mark(f"Current time: 09:14:02\n{LONG}")]))) as pilot:
        await screen(pilot, *keys, "y")
        assert pilot.app.clipboard.startswith(text)
        assert f"Copied {path}" in await screen(pilot, "Y") and pilot.app.clipboard == path


@pytest.mark.parametrize("tab", "34")
@synchronous
async def test_a_miss_is_copied_with_its_fix(tab):
    async with opened("timestamp") as pilot:
        await screen(pilot, tab, "y")
        assert "A timestamp changed" in pilot.app.clipboard and "Move the time" in pilot.app.clipboard
        await screen(pilot, "Y")
        assert pilot.app.clipboard == "system[0].text"
        assert "no text to copy" in await screen(pilot, "6", "y")


async def drag(pilot, widget, start, end):
    await pilot.mouse_down(widget, start)
    await pilot.hover(widget, end)
    await pilot.mouse_up(widget, end)


@synchronous
async def test_text_that_is_dragged_over_is_copied_as_it_was_recorded_but_for_escapes():
    async with opened(analyse(request(user("청구서\tis\x1b due " + "soon " * 8 + "now\nNext")))) as pilot:
        await screen(pilot)
        await drag(pilot, TextView, (2, 1), (2, 3))
        await screen(pilot, "ctrl+c")
        assert pilot.app.clipboard == "구서\tis␛ due " + "soon " * 8 + "now\nNex" and pilot.app.is_running


@synchronous
async def test_a_part_of_a_verdict_is_dragged_over():
    async with opened("timestamp") as pilot:
        await screen(pilot)
        await drag(pilot, "#verdict", (2, 0), (10, 0))
        await screen(pilot, "y")
        assert pilot.app.clipboard == "timestamp"


@pytest.mark.parametrize("keys", ["", "?", "/", "e", "ctrl+p"])
@synchronous
async def test_ctrl_c_leaves_at_once(keys):
    async with opened() as pilot:
        await screen(pilot, *keys.split())
        await pilot.press("ctrl+c")
    assert pilot.app.return_code == 130


@synchronous
async def test_escape_folds_a_diff_before_it_goes_back():
    async with opened("timestamp") as pilot:
        folded = await screen(pilot, "e", "3")
        assert "Esc back" in folded and "Esc back" not in await screen(pilot, "enter")
        assert await screen(pilot, "escape") == folded
        assert "Sandbox" in await screen(pilot, "escape") and len(pilot.app.screen_stack) == 2


@pytest.mark.parametrize("name", SCREENS)
@synchronous
async def test_with_no_color_there_is_none_and_the_cursor_still_shows(name, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    running, keys = on(name)
    async with running as pilot:
        await screen(pilot, *keys, "down")
        shown = pilot.app.screen
        cells = [(shown.get_style_at(x, y), y) for y in range(24) for x in (3, 45)]
    assert all(each.color is None or each.color.is_default for each, _ in cells)
    assert any(each.reverse or each.underline for each, y in cells if y > 2)
