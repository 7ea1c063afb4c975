"""The colours and glyphs of all screens. The colours are readable on dark and light backgrounds."""

from typing import NamedTuple

from rich.text import Text

from ctxview.domain.regions import Region, Scope
from ctxview.output.text.layout import visible

GOOD, WARN, BAD, FAINT = "#23934d", "#b87700", "#e0393f", "#7a7f87"
WRITTEN = "#3f8ae0"
MARK = f"bold underline reverse {BAD} on #ffffff"  # Reversed, so that it is visible without colour.
REMOVED, ADDED = f"bold {BAD}", f"bold {GOOD}"  # Text that only the left side has, and only the right.
KEY = f"bold {WRITTEN}"  # The name of a key to press.
MATCH = f"bold reverse {WARN}"


class Symbol(NamedTuple):
    glyph: str
    colour: str


_REGION_SYMBOLS = {
    "system_prompt": Symbol("■", "#3f8ae0"),
    "system_tools": Symbol("▲", "#12a0a0"),
    "mcp_tools": Symbol("◆", "#2fa05a"),
    "mcp_instructions": Symbol("◇", "#7d9b1c"),
    "agents": Symbol("★", "#de5aa0"),
    "memory": Symbol("▣", "#e06c2b"),
    "skills": Symbol("✦", "#b8920a"),
    "messages": Symbol("●", "#9a6ee6"),
    "unrecorded": Symbol("?", "#a8806a"),
    "free_space": Symbol("·", FAINT),
    "autocompact_buffer": Symbol("▒", FAINT),
}
KIND_SYMBOLS = {  # The kinds of item in `cost`. Neighbours in its chart have colours that differ clearly.
    "setup": Symbol("■", "#3f8ae0"),
    "memory": Symbol("▣", "#e06c2b"),
    "summary": Symbol("≡", "#de5aa0"),
    "skill": Symbol("✦", "#b8920a"),
    "tool_result": Symbol("▲", "#12a0a0"),
    "tool_call": Symbol("△", "#7d9b1c"),
    "thinking": Symbol("★", "#9a6ee6"),
    "assistant": Symbol("●", "#a8806a"),
    "user": Symbol("○", "#c463c9"),
    "other": Symbol("◇", FAINT),
    "miss": Symbol("✗", BAD),
}
OWN_COLOURS = ("#d9534f", "#6c7ae0", "#3aa37f", "#c463c9", "#b07d3c", "#4f9ab8")
SCOPE_NAMES: dict[Scope, str] = {
    "all_sessions": "all sessions",
    "project": "this project",
    "session": "this session",
    "request": "exact repeats",
}
SCOPE_COLOURS: dict[Scope, str] = {"all_sessions": GOOD, "project": GOOD, "session": WARN, "request": BAD}


def region_symbol(region: Region) -> Symbol:
    """Returns the region's glyph and colour. A user-defined region uses its first letter as the glyph."""
    initial = next((char.upper() for char in region.id if char.isascii() and char.isalnum()), "#")
    return _REGION_SYMBOLS.get(region.id) or Symbol(
        initial, OWN_COLOURS[sum(region.id.encode()) % len(OWN_COLOURS)]
    )


def titled(region: Region) -> Text:
    return Text.assemble(region_symbol(region), " ", visible(region.title))
