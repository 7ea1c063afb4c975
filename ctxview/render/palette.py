"""One colour and one glyph for each region, everywhere. The colours read on dark and on light."""

from __future__ import annotations

from typing import NamedTuple

from rich.text import Text

from ctxview.context.regions import Region, Scope
from ctxview.render.text import visible

GOOD, WARN, BAD, FAINT = "#23934d", "#b87700", "#e0393f", "#7a7f87"
WRITTEN = "#3f8ae0"
MARK = f"bold underline reverse {BAD} on #ffffff"  # Reversed, so that it shows with no colour too.
GONE, COME = f"bold {BAD}", f"bold {GOOD}"  # Text that only the left side has, and only the right.
KEY = f"bold {WRITTEN}"  # One to press.
MATCH = f"bold reverse {WARN}"


class Look(NamedTuple):
    glyph: str
    colour: str


_LOOKS = {
    "system_prompt": Look("■", "#3f8ae0"),
    "system_tools": Look("▲", "#12a0a0"),
    "mcp_tools": Look("◆", "#2fa05a"),
    "mcp_instructions": Look("◇", "#7d9b1c"),
    "agents": Look("★", "#de5aa0"),
    "memory": Look("▣", "#e06c2b"),
    "skills": Look("✦", "#b8920a"),
    "messages": Look("●", "#9a6ee6"),
    "unrecorded": Look("?", "#a8806a"),
    "free_space": Look("·", FAINT),
    "autocompact_buffer": Look("▒", FAINT),
}
OWN_COLOURS = ("#d9534f", "#6c7ae0", "#3aa37f", "#c463c9", "#b07d3c", "#4f9ab8")
SCOPE_NAMES: dict[Scope, str] = {
    "all_sessions": "all sessions",
    "project": "this project",
    "session": "this session",
    "request": "repeats only",
}
SCOPE_COLOURS: dict[Scope, str] = {"all_sessions": GOOD, "project": GOOD, "session": WARN, "request": BAD}


def look(region: Region) -> Look:
    """A region of the user's own is drawn with its initial."""
    initial = next((char.upper() for char in region.id if char.isascii() and char.isalnum()), "#")
    return _LOOKS.get(region.id) or Look(initial, OWN_COLOURS[sum(region.id.encode()) % len(OWN_COLOURS)])


def titled(region: Region) -> Text:
    return Text.assemble(look(region), " ", visible(region.title))
