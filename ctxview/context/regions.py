"""The regions of a context window, and who can share each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Scope = Literal["all_sessions", "project", "session", "request"]
SCOPES: tuple[Scope, ...] = ("all_sessions", "project", "session", "request")  # Widest first.


class Region(NamedTuple):
    id: str
    title: str
    scope: Scope | None = None


SYSTEM_PROMPT = Region("system_prompt", "System prompt", "all_sessions")
SYSTEM_TOOLS = Region("system_tools", "System tools", "all_sessions")
MCP_TOOLS = Region("mcp_tools", "MCP tools", "all_sessions")
MCP_INSTRUCTIONS = Region("mcp_instructions", "MCP instructions", "all_sessions")
AGENTS = Region("agents", "Agents", "project")
MEMORY = Region("memory", "Memory files", "project")
SKILLS = Region("skills", "Skills", "project")
MESSAGES = Region("messages", "Messages", "session")
UNRECORDED = Region("unrecorded", "Unrecorded")
FREE_SPACE = Region("free_space", "Free space")
BUFFER = Region("autocompact_buffer", "Autocompact buffer")

SETUP_REGIONS = (SYSTEM_PROMPT, SYSTEM_TOOLS, MCP_TOOLS, MCP_INSTRUCTIONS, AGENTS, MEMORY, SKILLS)


class Label(NamedTuple):
    """Where a stretch of text is listed: its region, the groups inside that, and its own name."""

    region: Region
    groups: tuple[str, ...]
    name: str


class Span(NamedTuple):
    start: int
    end: int
    label: Label


def narrowest(scopes: Iterable[Scope | None]) -> Scope:
    return max((scope for scope in scopes if scope), key=SCOPES.index, default="all_sessions")
