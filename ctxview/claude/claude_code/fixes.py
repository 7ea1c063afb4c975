"""What a Claude Code user can do about a miss: a setting, a command, a habit or an upgrade.

The general fixes tell a developer how to build a request, and Claude Code's users do not build theirs.
"""

from ctxview.claude.api.ttl import outlasts
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.claude.claude_code.settings import FIRST_VERSION, ttl_setting
from ctxview.domain.activity import Trigger
from ctxview.domain.calls import Call
from ctxview.domain.kinds import NOTHING_TO_FIX, Cause, Kind

_RECORD = "To see the byte that changes, run your next session with `ctxview record -- claude`."
_LONG_PAUSE = "No TTL is that long. Run /compact before a long pause, or start again with /clear after it."
_BY_KIND = {
    Kind.BILLING_BLOCK: "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0 when you use Claude Code through a gateway.",
    Kind.THINKING_DROPPED: Kind.THINKING_DROPPED.fix,
    Kind.WORKSPACE: Kind.WORKSPACE.fix,
    Kind.PROVIDER: Kind.PROVIDER.fix,
    Kind.MARKERS_DROPPED: "Check that your gateway supports prompt caching.",
    Kind.SIDE_REQUEST: "Upgrade Claude Code. Newer versions reuse the prefix for more side requests.",
    Kind.DATE: "Upgrade Claude Code, or start a new session when the date changes.",
}
_BY_CAUSE = {
    Cause.MODEL_CHANGED: "Run /model at the start of a session, or just after /compact or /clear.",
    Cause.TOOLS_CHANGED: "Add MCP servers, plugins and skills before you start a session, not during it.",
    Cause.SYSTEM_CHANGED: "Change settings such as the output style between sessions, not during one.",
    Cause.PARAMS_CHANGED: "Choose thinking, effort and fast mode at the start of a session, and keep them.",
    Cause.MESSAGES_CHANGED: "Upgrade Claude Code, and check any hook or gateway that adds text to messages.",
    Cause.COMPACTION: "This is expected. To compact less often, run /clear between unrelated tasks.",
    Cause.NO_BREAKPOINT: "Unset DISABLE_PROMPT_CACHING, and check that your gateway supports prompt caching.",
    Cause.BELOW_MINIMUM: NOTHING_TO_FIX,
    Cause.LOOKBACK_EXCEEDED: "Upgrade Claude Code, or ask for fewer tool calls in parallel.",
    Cause.INVALID_REQUEST: "Upgrade Claude Code, and check that your gateway passes requests on unchanged.",
}
_AFTER_TOOL_SEARCH = (
    "Ask for the tools that you need early in a session, or set ENABLE_TOOL_SEARCH=false if you have few."
)
_AFTER_RESTART = "Run /compact before you leave a session that you will resume, and upgrade between sessions."
_AFTER_SKILL = "Remove `{}:` from the front matter of the skill or command, or run it in a subagent."
_BY_TRIGGER = {
    (Trigger.TOOL_SEARCH, Cause.TOOLS_CHANGED): _AFTER_TOOL_SEARCH,
    (Trigger.TOOL_SEARCH, Cause.UNKNOWN): _AFTER_TOOL_SEARCH,
    (Trigger.SKILL, Cause.MODEL_CHANGED): _AFTER_SKILL.format("model"),
    (Trigger.SKILL, Cause.PARAMS_CHANGED): _AFTER_SKILL.format("effort"),
    **{
        (Trigger.RESTART, cause): _AFTER_RESTART
        for cause in (Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED, Cause.MESSAGES_CHANGED, Cause.UNKNOWN)
    },
}


def fix_for(call: Call, kind: Kind, cause: Cause | None, idle: float | None = None) -> str:
    """Returns the fix for a miss of this call. `idle` is the pause before the call, in seconds."""
    cause = cause or kind.spec.cause or Cause.UNKNOWN
    if cause is Cause.COMPACTION:
        return _BY_CAUSE[cause]
    if kind.expected:
        return NOTHING_TO_FIX
    if cause is Cause.TTL_EXPIRED:
        setting = ttl_setting(call)
        where = f"in the settings of Claude Code {FIRST_VERSION[setting]} or later"
        longer = f"If you often pause this long, set {setting} to 1h {where}."
        return _LONG_PAUSE if outlasts(idle or 0, "1h") else longer
    trigger = call.activity and call.activity.trigger
    after_trigger = _BY_TRIGGER.get((trigger, cause)) if trigger else None
    return after_trigger or _BY_KIND.get(kind) or _BY_CAUSE.get(cause, _RECORD)


def client_fix(call: Call, kind: Kind, cause: Cause | None = None) -> str | None:
    """Returns the fix for a call from Claude Code, or None for any other call."""
    return fix_for(call, kind, cause) if call.client is CLAUDE_CODE else None
