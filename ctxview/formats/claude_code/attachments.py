"""The text that an attachment row put into the prompt."""

from __future__ import annotations

from typing import Any

from ctxview.formats.claude_code.rows import Row
from ctxview.model.values import Json

# Older rows keep a listing without the line that introduced it. Type: (that line, field, separator).
_LISTINGS = {
    "agent_listing_delta": ("Available agent types:", "addedLines", "\n"),
    "deferred_tools_delta": ("The following deferred tools are now available:", "addedLines", "\n"),
    "mcp_instructions_delta": ("# MCP Server Instructions\n", "addedBlocks", "\n\n"),
    "skill_listing": ("The following skills are available:\n", "content", "\n"),
}


def attached_role(row: Row) -> str:
    return "system" if row.rendered_role == "system" else "user"


def attached_texts(row: Row) -> list[str]:
    if row.rendered:
        return [part["content"] for part in row.rendered if isinstance(part.get("content"), str)]
    text = _recorded_text(row.attachment or {})
    return [f"<system-reminder>\n{text}\n</system-reminder>"] if text else []


def _recorded_text(attachment: Json) -> str:
    kind = str(attachment.get("type"))
    if kind in _LISTINGS:
        heading, name, separator = _LISTINGS[kind]
        entries = _as_list(attachment.get(name))
        return f"{heading}\n{separator.join(map(str, entries))}" if entries else ""
    if kind in ("instructions", "nested_memory"):
        files = _as_list(attachment.get("files") or attachment.get("content"))
        return "\n\n".join(
            f"Contents of {file.get('path')}:\n\n{file.get('content')}"
            for file in files
            if isinstance(file, dict)
        )
    text = attachment.get("text") or attachment.get("prompt")
    return text if isinstance(text, str) else ""


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
