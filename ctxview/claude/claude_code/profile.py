"""How to recognise a call from Claude Code, and how ctxview treats it."""

import re
from collections.abc import Mapping

from ctxview.domain.calls import Client
from ctxview.domain.request import Request
from ctxview.domain.rules import Rule

SESSION_HEADER, AGENT_HEADER = "x-claude-code-session-id", "x-claude-code-agent-id"
COMPACTED_HEADER = "x-claude-code-context-compacted"
SUMMARY_AGENT = "acompact"  # Some versions record the summary call as a subagent whose id starts with this.
_CLAUDE_CODE_OPENING = re.compile(rb"You are (?:Claude Code, |a Claude agent, built on )")

CLAUDE_CODE = Client(
    builds_requests=True,
    fixable_rules=frozenset(
        {Rule.TOOLS_TOO_LARGE, Rule.TOO_MANY_TOOLS, Rule.THIN_DEFERRED_TOOL, Rule.COLD_START}
    ),
    fewer_tools_fix=(
        "Turn off the MCP servers that this project does not use, or let Claude Code defer their tools."
    ),
    compaction_buffer=33_000,
    has_unique_ids=True,
    sessions_share_setup=False,  # The working directory and the git status differ by design.
    agents_share_text=True,
)


def is_from_claude_code(request: Request, headers: Mapping[str, str]) -> bool:
    system = request.system.blocks
    has_opening = bool(system and _CLAUDE_CODE_OPENING.search(system[0].json, 0, 80))
    return has_opening or SESSION_HEADER in headers or request.has_billing_block
