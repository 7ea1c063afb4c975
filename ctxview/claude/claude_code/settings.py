"""The settings of Claude Code that change its cost, and what a compaction is assumed to leave.

docs/claude-code.md says how these figures were measured.
"""

from ctxview.domain.calls import Call

MAIN_TTL, SUBAGENT_TTL = "promptCacheTtl", "subagentPromptCacheTtl"
COMPACT_WINDOW, SHELL_OUTPUT = "autoCompactWindow", "bashOutputMaxChars"
FIRST_VERSION = {
    MAIN_TTL: "2.1.243",
    SUBAGENT_TTL: "2.1.243",
    COMPACT_WINDOW: "2.1.89",
    SHELL_OUTPUT: "2.1.261",
}

COMPACT_WINDOWS = (100_000, 150_000, 200_000, 300_000, 400_000, 600_000)  # A smaller value is ignored.
SHELL_TOOLS = ("Bash", "PowerShell")
SHELL_OUTPUT_LIMITS = (4000, 8000, 16_000)  # Characters. The default is 30,000, and the minimum is 4,000.
SHELL_PREVIEW = 2250  # Output over the limit is saved to a file, and the model gets this many characters.
# The output of a failed command is cut at the limit, or at this many characters.
FAILED_SHELL_OUTPUT = 10_000

SUMMARY_TOKENS = 5000
# The summary, and the files and skills that Claude Code attaches to it.
TOKENS_AFTER_COMPACTION = 12_000


def ttl_setting(call: Call) -> str:
    return SUBAGENT_TTL if call.agent else MAIN_TTL
