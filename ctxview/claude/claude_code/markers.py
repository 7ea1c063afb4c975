"""Finds the listings that Claude Code puts inside other blocks: memory, agents, skills, MCP instructions.

Their position changes between versions, so each listing is found by its first line. Text that is not
recognised stays in the region of the block that contains it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxview.claude.claude_code.profile import SUMMARY_AGENT
from ctxview.domain.regions import AGENTS, MCP_INSTRUCTIONS, MEMORY, SKILLS, Label, Region, Span

LISTING_TOOLS = ("Task", "Agent", "Skill")  # Older versions list agents and skills in these descriptions.
INTRODUCTION = "(introduction)"  # The name of the text before the first entry of a listing.
REMINDER_TAG = "<system-reminder>"
REMINDERS = re.compile(r"^<system-reminder>.*?</system-reminder>\s*", re.MULTILINE | re.DOTALL)

_MEMORY_INTRO = r"^Codebase and user instructions"
_AGENTS_INTRO = r"^(?:Available|New) agent types(.*):$"
_SKILLS_INTRO = r"^(?:The following skills are available|Available skills:$)"
_MCP_INTRO = r"^# MCP Server Instructions"
_DEFERRED_INTRO = r"^The following deferred tools are now available"
_AFTER_MEMORY = r"^# (?:currentDate|userEmail|gitStatus)$|^ *IMPORTANT: this context may"
_OTHER_SECTIONS = (
    r"^# (?:Environment|Scratchpad Directory|Language)$"
    r"|^(?:Today's date is |You are powered by |When working with tool results)"
)
_INVOKED_INTRO = r"^The following skills were invoked"
SKILL_LAUNCHED = "Launching skill: "
_SKILL_BODY = r"^Base directory for this skill: "
_SUMMARY_INTRO = r"^This session is being continued from a previous conversation"
_NOTIFICATION = r"<task-notification>"
_COMMAND = (
    r"^<(?:command-(?:message|name)|local-command-(?:stdout|stderr|caveat)|bash-(?:input|stdout|stderr))>"
)
_HOOK = r"^(?:<user-prompt-submit-hook>|(\S{1,200}) hook (?:additional context|success|blocking|feedback))"
# Redaction keeps these phrases, so that the copy has the same regions. It replaces only the captured groups.
MARKER_PHRASES = (
    *(_MEMORY_INTRO, _AGENTS_INTRO, _SKILLS_INTRO, _MCP_INTRO, _DEFERRED_INTRO),
    *(_AFTER_MEMORY, _OTHER_SECTIONS),
    *(_INVOKED_INTRO, r"^### Skill: ", f"^{SKILL_LAUNCHED}", _SKILL_BODY),
    *(_SUMMARY_INTRO, _NOTIFICATION, _COMMAND, _HOOK, f"^{SUMMARY_AGENT}-"),
    *(rf"^(?:{'|'.join(LISTING_TOOLS)})$", r"^mcp__(\S+?)__", r"^x-anthropic-billing-header:", r"^## "),
    r"</?(?:system-reminder|available_skills|skill|name|total_tokens)>",
    r"^Contents of (\S+?)(?:\.md)?(?: \(([^()]*)\))?:$",
    r"\(Tools: (.{0,2000})\)$",
    r"^- ([\w:./@-]{1,200}?)(?:: |:$)",
)


def _lines(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


class _Listing(NamedTuple):
    region: Region
    opening: re.Pattern[str]
    entry: re.Pattern[str]  # The first group captures the entry's name.
    # Matches the end of an entry. Without it, a listing ends at its limit.
    last_line: re.Pattern[str] | None = None
    limit: re.Pattern[str] | None = None  # Ends a listing of the user's own text, which may quote any marker.


_DEFERRED = _lines(_DEFERRED_INTRO + r".*\n((?:[\w.:-]+(?:\n|$))+)")
_BULLET = _lines(r"^- ([\w:./@-]+?)(?:: |:?$)")
_AGENT = _lines(_BULLET.pattern + r"(?:(?s:.*?)\(Tools: .*\)$)?")
_MEMORY_FILE = _lines(r"^Contents of (.+?)(?: \([^()]*\))?:$")
_MEMORY_LIMIT = _lines(_AFTER_MEMORY + r"|^</system-reminder>$|^<total_tokens>")
_LISTINGS = (
    _Listing(MEMORY, _lines(_MEMORY_INTRO), _MEMORY_FILE, limit=_MEMORY_LIMIT),
    _Listing(MEMORY, _lines(r"^Contents of .+\.md\b.*:$"), _MEMORY_FILE, limit=_MEMORY_LIMIT),
    _Listing(AGENTS, _lines(_AGENTS_INTRO), _AGENT, _lines(r"\(Tools: .*\)$")),
    _Listing(
        SKILLS,
        _lines(r"^<available_skills>"),
        _lines(r"^<skill>\s*<name>\s*(.+?)\s*</name>"),
        _lines(r"^</available_skills>"),
    ),
    _Listing(SKILLS, _lines(_SKILLS_INTRO), _BULLET, _lines(r"\S *(?=\n\n|\n?\Z)")),
    _Listing(
        SKILLS, _lines(_INVOKED_INTRO), _lines(r"^### Skill: (.+)$"), limit=_lines(r"^</system-reminder>$")
    ),
    _Listing(MCP_INSTRUCTIONS, _lines(_MCP_INTRO), _lines(r"(?<=\n\n)## (.+)$")),
)
# These lines start something else, so they end the listing before them.
_OTHER_OPENINGS = _lines(
    _OTHER_SECTIONS + r"|^(</?system-reminder>$|<total_tokens>|gitStatus: |The following deferred tools)"
)


def listing_spans(text: str) -> Iterator[Span]:
    position = 0
    while found := _next_listing(text, position):
        start, body, listing = found
        position = _end_of(listing, text, body)
        entries = [(entry.start(), entry[1]) for entry in listing.entry.finditer(text, start, position)]
        if not entries or entries[0][0] > start:
            entries.insert(0, (start, INTRODUCTION))
        ends = [begin for begin, _ in entries[1:]] + [position]
        for (begin, name), end in zip(entries, ends, strict=True):
            yield Span(begin, end, Label(listing.region, (), name, is_path=listing.region is MEMORY))


_SKILL_FOLDER = re.compile(_SKILL_BODY + r"(?:.*[/\\])?([^/\\\n]+)")
_ATTACHED_FILE = _lines(r"^Result of calling the Read tool for (.+):$")
_COMMAND_NAME = re.compile(r"<command-name>(.*?)</command-name>")
SUMMARY_GROUP, COMMANDS_GROUP = "Compaction summary", "Commands"
REMINDERS_GROUP, HOOKS_GROUP, NOTIFICATIONS_GROUP = "Reminders", "Hook output", "Task notifications"
_GROUPS = {
    SUMMARY_GROUP: re.compile(_SUMMARY_INTRO),
    NOTIFICATIONS_GROUP: re.compile(rf"(?:.*\n){{0,3}}{_NOTIFICATION}"),
    COMMANDS_GROUP: re.compile(_COMMAND),
    HOOKS_GROUP: re.compile(_HOOK),
}


def skill_in(text: str) -> str | None:
    """Returns the name of the skill, if the text is the body of a loaded skill."""
    found = _SKILL_FOLDER.match(text[:1000])
    return found[1] if found else None


def group_of(text: str) -> str | None:
    """Returns the group of a user text or a reminder, if Claude Code wrote it for a known purpose."""
    start = text[:400].lstrip()
    return next((group for group, opening in _GROUPS.items() if opening.match(start)), None)


def command_in(text: str) -> str:
    """Returns the slash command that a user text records, or an empty string."""
    found = _COMMAND_NAME.search(text, 0, 1000)
    return found[1] if found else ""


def attached_file(text: str) -> str:
    """Returns the file's path, if the text is a file that Claude Code attached, as after a compaction."""
    found = _ATTACHED_FILE.search(text, 0, 1000)
    return found[1] if found else ""


def server_of(tool: str) -> str:
    """Returns the name of the MCP server that a tool belongs to, or an empty string."""
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def deferred_names(text: str) -> list[str]:
    """Returns the names of the deferred tools. With tool search on, Claude Code sends only their names."""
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
        # An entry can contain its own bullets and blank lines, so use the last entry that ends properly.
        starts = [body, *(found.start() for found in listing.entry.finditer(text, body, limit))]
        for entry in reversed(starts):
            if ending := listing.last_line.search(text, entry, limit):
                return ending.end()
    return limit
