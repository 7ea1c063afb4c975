"""The order of the course, and the lesson that explains each finding and each miss."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxview.diff.kinds import Kind
from ctxview.rulebook import RULE_FOR, Rule

if TYPE_CHECKING:
    from ctxview.diff.explanation import Diff

# The ids are public, and each names a file in course/.
_RULES = {
    "resend": (Rule.NO_BREAKPOINT,),
    "prefix": (Rule.UNSTABLE_TEXT,),
    "breakpoints": (Rule.BELOW_MINIMUM, Rule.TOO_MANY_BREAKPOINTS, Rule.LOOKBACK_GAP, Rule.INVALID_REQUEST),
    "order": (Rule.VOLATILE_VALUE, Rule.STATIC_AFTER_DYNAMIC, Rule.BREAKPOINT_ON_CHANGING_BLOCK),
    "sharing": (Rule.COLD_START,),
    "messages": (Rule.SYSTEM_EDITED, Rule.HISTORY_EDITED),
    "tools": (Rule.TOOL_ORDER, Rule.TOOLS_CHANGED, Rule.PARAMETER_TOGGLED),
    "mcp": (Rule.TOOLS_TOO_LARGE, Rule.TOO_MANY_TOOLS, Rule.THIN_DEFERRED_TOOL),
    "models": (Rule.MODEL_SWITCHED,),
    "ttl": (Rule.IDLE_PAST_TTL, Rule.PARALLEL_RACE, Rule.TTL_ORDER),
    "compaction": (Rule.FORK_UNSHARED, Rule.COMPACTION_BUFFER, Rule.COMPACTION_UNMARKED_SYSTEM),
    "diagnose": (Rule.LOW_HIT_RATE, Rule.UNEXPLAINED_MISS),
}
COURSE = tuple(_RULES)
SANDBOX = "sandbox"
LESSON_FOR_RULE = {rule: lesson for lesson, rules in _RULES.items() for rule in rules}
LESSON_FOR_KIND = {kind: LESSON_FOR_RULE[rule] for kind, rule in RULE_FOR.items()} | {
    Kind.COMPACTION: "compaction",
    Kind.COUNTER: "messages",  # More often an edit than a counter.
}


def lesson_for_diff(diff: Diff) -> str | None:
    """None where nothing is wrong."""
    cause, obstacle = diff.other_loss or diff.diagnosis, diff.obstacle and diff.obstacle.not_cached
    kinds = (cause and cause.kind, obstacle)
    return next((LESSON_FOR_KIND[kind] for kind in kinds if kind in LESSON_FOR_KIND), None)
