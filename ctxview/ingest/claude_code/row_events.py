"""Recognises the events in a transcript's rows, such as a typed prompt, a slash command or a restart."""

from ctxview.claude.claude_code.events import Event
from ctxview.ingest.claude_code.rows import BlockRef, ProgressData, TranscriptRow

Found = tuple[Event, str] | None
_EXITS = ("<command-name>/exit<", "<command-name>/quit<")
# Claude Code writes these user rows itself, and they do not start a turn.
_NOT_PROMPTS = ("<local-command-", "<bash-", "<system-reminder>", "[Request interrupted")
_RESUME_HOOK = "SessionStart:resume"
_AFTER_RESUME = "No response requested."  # Claude Code adds this reply when it resumes an unanswered turn.
_TOOL_HOOKS = ("PreToolUse", "PostToolUse")
_TOOL_UPDATES = ("deferred_tools_delta", "mcp_instructions_delta", "agent_listing_delta")


def user_event(row: TranscriptRow, content: str | list[BlockRef]) -> Found:
    """Returns the event of a user row that is not a tool result."""
    text, directory = _first_text(content), str(row.cwd or "")
    if text.startswith("<command-message>"):
        return Event.COMMAND, directory
    if text.startswith("<command-name>"):
        return _local_command(text)
    if text.startswith("<task-notification>"):
        return Event.NOTIFICATION, ""
    if row.is_meta or row.is_compact_summary or text.startswith(_NOT_PROMPTS):
        return None
    return Event.PLAN if row.plan_content else Event.PROMPT, directory


def other_event(row: TranscriptRow) -> Found:
    """Returns the event of a row that is neither from the user nor from the API."""
    if attachment := row.attachment:
        kind = attachment.get("type")
        if attachment.get("hookName") == _RESUME_HOOK:
            return Event.RESTART, ""
        if kind == "hook_additional_context" and attachment.get("hookEvent") in _TOOL_HOOKS:
            return Event.HOOK_CONTEXT, ""
        if attachment.get("commandMode") == "task-notification":
            return Event.QUEUED_NOTIFICATION, ""
        return (Event.TOOLS_UPDATED, "") if kind in _TOOL_UPDATES else None
    if isinstance(row.data, ProgressData):
        return (Event.RESTART, "") if row.data.hook_name == _RESUME_HOOK else None
    if row.message:
        return (Event.RESTART, "") if _first_text(row.message.content) == _AFTER_RESUME else None
    match row.subtype, row.compact_metadata, row.content:
        case "compact_boundary", {"trigger": "auto", "preTokens": int(tokens)}, _:
            return Event.COMPACTION, str(tokens)
        case "compact_boundary", _, _:
            return Event.COMPACTION, ""
        case "microcompact_boundary", _, _:
            return Event.MICROCOMPACT, ""
        case "api_error", _, _:
            return Event.API_ERROR, ""
        case "local_command", _, str(text) if text.startswith("<command-name>"):
            return _local_command(text)
    return None


def _local_command(text: str) -> Found:
    return Event.RESTART if text.startswith(_EXITS) else Event.LOCAL_COMMAND, ""


def _first_text(content: str | list[BlockRef]) -> str:
    if isinstance(content, str):
        return content
    return next((part.text for part in content if isinstance(part.text, str)), "")
