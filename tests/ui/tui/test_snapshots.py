"""The main screens, compared with the text in snapshots/.

After a change that you intend, run the tests with CTXVIEW_UPDATE_SNAPSHOTS=1, and read the files' diff.
"""

import os
from pathlib import Path

import pytest

from ctxview.ui.tui.export import as_plain_text
from tests.support.driving import opened, screen, synchronous
from tests.ui.tui.test_session_list import listed, three

SNAPSHOTS = Path(__file__).parent / "snapshots"
# The sample and the keys that lead to each screen.
SCREENS = {
    "sessions": (None, ""),
    "context": ("coding-agent", "down right down"),
    "breakpoints": ("coding-agent", "2 down"),
    "diff": ("timestamp", ""),
    "timeline": ("long-afternoon", "w"),
    "advice": ("long-session", "5"),
    "cost": ("long-session", "w"),
    "course": ("timestamp", "6"),
    "lesson": ("timestamp", "l down enter"),
    "sandbox": ("code-reviewer", "e"),
}


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize("name", SCREENS)
@synchronous
async def test_a_screen_looks_as_it_did(name, size):
    sample, keys = SCREENS[name]
    three()
    async with opened(sample, size) if sample else listed(size) as pilot:
        await screen(pilot, *keys.split())
        await pilot.wait_for_scheduled_animations()  # The line under the tabs slides into place.
        shown = as_plain_text(pilot.app) + "\n"
    path = SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt"
    if os.environ.get("CTXVIEW_UPDATE_SNAPSHOTS"):
        path.write_text(shown, "utf-8")
    assert shown == path.read_text("utf-8")
