"""Finds the listings that Claude Code puts inside other blocks: memory, agents, skills, MCP instructions.

Where they sit changes from version to version, so each is found by the line that opens it. Whatever is
not recognised stays in the region that holds it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxview.context.regions import AGENTS, MCP_INSTRUCTIONS, MEMORY, SKILLS, Label, Region, Span

LISTING_TOOLS = ("Task", "Agent", "Skill")  # Older versions list agents and skills in these descriptions.


def _lines(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


class _Listing(NamedTuple):
    region: Region
    opening: re.Pattern[str]
    entry: re.Pattern[str]  # Its first group is the entry's name.
    last_line: re.Pattern[str] | None = None  # How an entry ends, where the listing does not run to a limit.
    limit: re.Pattern[str] | None = None  # Set where the text is the user's own, and may quote any marker.


_DEFERRED = _lines(r"^The following deferred tools are now available.*\n((?:[\w.:-]+(?:\n|$))+)")
_BULLET = _lines(r"^- ([\w:./@-]+?)(?:: |:?$)")
_AGENT = _lines(_BULLET.pattern + r"(?:(?s:.*?)\(Tools: .*\)$)?")
_MEMORY_FILE = _lines(r"^Contents of (.+?)(?: \([^()]*\))?:$")
_MEMORY_LIMIT = _lines(
    r"^(# (currentDate|userEmail|gitStatus)$| *IMPORTANT: this context may"
    r"|</system-reminder>$|<total_tokens>)"
)
_LISTINGS = (
    _Listing(MEMORY, _lines(r"^Codebase and user instructions"), _MEMORY_FILE, limit=_MEMORY_LIMIT),
    _Listing(MEMORY, _lines(r"^Contents of .+\.md\b.*:$"), _MEMORY_FILE, limit=_MEMORY_LIMIT),
    _Listing(AGENTS, _lines(r"^(Available|New) agent types.*:$"), _AGENT, _lines(r"\(Tools: .*\)$")),
    _Listing(
        SKILLS,
        _lines(r"^<available_skills>"),
        _lines(r"^<skill>\s*<name>\s*(.+?)\s*</name>"),
        _lines(r"^</available_skills>"),
    ),
    _Listing(
        SKILLS,
        _lines(r"^(The following skills are available|Available skills:$)"),
        _BULLET,
        _lines(r"\S *(?=\n\n|\n?\Z)"),
    ),
    _Listing(MCP_INSTRUCTIONS, _lines(r"^# MCP Server Instructions"), _lines(r"(?<=\n\n)## (.+)$")),
)
# Lines that open something else, and so end the listing before them.
_OTHER_OPENINGS = _lines(
    r"^(</?system-reminder>$|<total_tokens>|Today's date is |gitStatus: |The following deferred tools"
    r"|You are powered by |When working with tool results|# (Environment|Scratchpad Directory|Language)$)"
)


def listing_spans(text: str) -> Iterator[Span]:
    position = 0
    while found := _next_listing(text, position):
        start, body, listing = found
        position = _end_of(listing, text, body)
        entries = [(entry.start(), entry[1]) for entry in listing.entry.finditer(text, start, position)]
        if not entries or entries[0][0] > start:
            entries.insert(0, (start, "(introduction)"))
        ends = [begin for begin, _ in entries[1:]] + [position]
        for (begin, name), end in zip(entries, ends, strict=True):
            yield Span(begin, end, Label(listing.region, (), name))


def deferred_names(text: str) -> list[str]:
    """With tool search on, Claude Code sends only the names of the tools that it defers."""
    return [name for found in _DEFERRED.finditer(text) for name in found[1].split()]


def _next_listing(text: str, position: int) -> tuple[int, int, _Listing] | None:
    found = ((listing.opening.search(text, position), listing) for listing in _LISTINGS)
    openings = [(opening.start(), opening.end(), listing) for opening, listing in found if opening]
    return min(openings, key=lambda opening: opening[0], default=None)


def _end_of(listing: _Listing, text: str, body: int) -> int:
    other = (listing.limit or _OTHER_OPENINGS).search(text, body)
    following = None if listing.limit else _next_listing(text, body)
    limit = min(other.start() if other else len(text), following[0] if following else len(text))
    if listing.last_line:
        # An entry can hold bullets and blank lines of its own: go by the last one that ends properly.
        for entry in reversed(
            [body, *(found.start() for found in listing.entry.finditer(text, body, limit))]
        ):
            if ending := listing.last_line.search(text, entry, limit):
                return ending.end()
    return limit
