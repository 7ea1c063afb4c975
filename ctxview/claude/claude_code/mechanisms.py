"""The ways in which Claude Code changes its own prefix, and the versions that each one was seen in.

A transcript does not record the tools, the system prompt or the parameters, but it does record the events
that change them. docs/claude-code.md says how each mechanism was established. Keep each range of versions
narrow, because a wrong cause is worse than an unknown one.
"""

from typing import NamedTuple

from ctxview.domain.kinds import Cause, Kind

Version = tuple[int, ...]


class Mechanism(NamedTuple):
    id: str  # Copies of a recording store this, so it must not change.
    cause: Cause
    kind: Kind
    summary: str
    fix: str
    first: Version = ()
    last: Version | None = None

    def holds_for(self, version: Version) -> bool:
        return self.first <= version and (self.last is None or version <= self.last)


_KEEP_THINKING = "Upgrade Claude Code to 2.1.38 or later, which keeps thinking on for the whole session."

THINKING_OFF_FOR_COMMAND = Mechanism(
    "thinking_off_for_command",
    Cause.PARAMS_CHANGED,
    Kind.THINKING,
    "Claude Code turned thinking off to run a slash command",
    _KEEP_THINKING,
    (2, 0, 60),
    (2, 1, 37),
)
THINKING_OFF_FOR_SKILL = THINKING_OFF_FOR_COMMAND._replace(
    id="thinking_off_for_skill",
    summary="Claude Code turned thinking off when it loaded a skill",
    first=(2, 1, 14),
)
THINKING_OFF_FOR_PLAN = THINKING_OFF_FOR_COMMAND._replace(
    id="thinking_off_for_plan",
    summary="Claude Code turned thinking off to carry out an accepted plan",
    first=(2, 1, 14),  # This was seen only in 2.1.33. The range is assumed to be the same as for a skill.
)
THINKING_BACK_ON = THINKING_OFF_FOR_COMMAND._replace(
    id="thinking_back_on",
    summary="Your prompt turned thinking back on after a skill, a command or a plan had turned it off",
)
UNSTREAMED_RETRY = Mechanism(
    "unstreamed_retry",
    Cause.PARAMS_CHANGED,
    Kind.THINKING,
    "Claude Code retried a broken stream with a lower thinking budget",
    "Check your connection and any proxy. Opus 4.6 and later models have no thinking budget to lower.",
    (2, 0, 60),
    (2, 1, 29),
)
BUDGET_RESTORED = UNSTREAMED_RETRY._replace(
    id="budget_restored", summary="Claude Code restored the thinking budget that it had lowered for a retry"
)
DIRECTORY_CHANGED = Mechanism(
    "directory_changed",
    Cause.SYSTEM_CHANGED,
    Kind.SYSTEM_EDITED,
    "A command changed the working directory, and Claude Code wrote the new one into the system prompt",
    "Upgrade Claude Code to 2.1.32 or later, which keeps the system prompt unchanged after a cd.",
    (2, 0, 60),
    (2, 1, 31),
)
HOOK_CONTEXT_MOVED = Mechanism(
    "hook_context_moved",
    Cause.MESSAGES_CHANGED,
    Kind.HISTORY_EDITED,
    "At your prompt, Claude Code moved the context that a tool hook had added in the turn before",
    "Upgrade Claude Code to 2.1.246 or later, or remove additionalContext from your tool hooks.",
    (2, 1, 76),
    (2, 1, 181),
)
MICROCOMPACT = Mechanism(
    "microcompact",
    Cause.MESSAGES_CHANGED,
    Kind.HISTORY_EDITED,
    "Claude Code cleared old tool results from the history (a microcompaction)",
    "Upgrade Claude Code, or run /compact yourself between tasks, before the context is nearly full.",
)
MECHANISMS = {
    each.id: each
    for each in (
        *(THINKING_OFF_FOR_COMMAND, THINKING_OFF_FOR_SKILL, THINKING_OFF_FOR_PLAN, THINKING_BACK_ON),
        *(UNSTREAMED_RETRY, BUDGET_RESTORED, DIRECTORY_CHANGED, HOOK_CONTEXT_MOVED, MICROCOMPACT),
    )
}
# Newer models think adaptively, so a retry has no budget to lower.
BUDGET_THINKING_MODELS = ("-4-5", "-4-1", "-4-2025", "-3-7")
