"""The rows of a transcript, with only the fields that ctxview reads, and the text of attachment rows."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.domain.usage import Response
from ctxview.util.json import NULL, Json

ABSENT = Raw()
MESSAGE_ROW_TYPES = ("user", "assistant")
TEXT_ROW_TYPES = (*MESSAGE_ROW_TYPES, "attachment")
REQUEST_ROW_TYPES = ("api-request", "api-request-shape", "api-request-blob")
SUBAGENT_PROGRESS = ("agent_progress", "skill_progress")
# Older rows store a listing without its heading. This maps each type to (heading, field, separator).
_LISTINGS = {
    "agent_listing_delta": ("Available agent types:", "addedLines", "\n"),
    "deferred_tools_delta": ("The following deferred tools are now available:", "addedLines", "\n"),
    "mcp_instructions_delta": ("# MCP Server Instructions\n", "addedBlocks", "\n\n"),
    "skill_listing": ("The following skills are available:\n", "content", "\n"),
}


class BlockRef(msgspec.Struct, gc=False):
    """The fields of a block that link it to other blocks, or that give its size."""

    type: str
    id: Any = None
    tool_use_id: Any = None
    text: Any = None
    name: Any = None
    input: Raw = ABSENT
    thinking: Raw = ABSENT


class RowMessage(Response, kw_only=True, gc=False):
    content: str | list[BlockRef]
    model: str = ""
    stop_reason: Any = None


class ProgressData(msgspec.Struct, rename="camel", gc=False):
    """The data of a progress row. The model never sees these rows."""

    type: Any = None
    agent_id: Any = None
    hook_name: Any = None
    message: TranscriptRow | str | None = None


class TranscriptRow(msgspec.Struct, rename="camel", gc=False):
    """One row. The user, assistant and attachment rows form a tree, which is the conversation."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    session_id: str | None = None
    type: str = ""
    message: RowMessage | None = None
    uuid: str | None = None
    timestamp: str | None = None
    subtype: object = None
    agent_id: str | None = None
    request_ref: str | None = None
    attachment: Json | None = None
    rendered: list[Json] | None = None
    rendered_role: str | None = None
    version: Any = None
    cwd: Any = None
    # Each of the remaining fields is in only one kind of row.
    is_meta: Any = None
    is_compact_summary: Any = None
    plan_content: Any = None
    content: Any = None
    error: Any = None
    compact_metadata: Any = None
    logical_parent_uuid: str | None = None
    data: ProgressData | str | None = None
    parent_tool_use_id: Any = msgspec.field(default=None, name="parentToolUseID")

    @property
    def subagent_row(self) -> TranscriptRow | None:
        """Returns the subagent's row that this progress row quotes."""
        data = self.data if self.type == "progress" else None
        inner = data.message if isinstance(data, ProgressData) and data.type in SUBAGENT_PROGRESS else None
        if isinstance(inner, TranscriptRow) and inner.message and inner.type in MESSAGE_ROW_TYPES:
            return inner
        return None

    @property
    def agent(self) -> str:
        return self.agent_id or ("sidechain" if self.is_sidechain else "")


class RequestSetup(msgspec.Struct):
    system: Raw = NULL
    tools: Raw = NULL


class RowBreakpoint(msgspec.Struct, gc=False):
    path: list[str | int]
    value: Json | None = None


class RequestRow(msgspec.Struct, rename="camel", gc=False):
    """A row of one of the `REQUEST_ROW_TYPES`, in which newer versions of Claude Code record each request."""

    type: str = ""
    timestamp: str | None = None
    id: str = ""
    params: Raw = Raw(b"{}")
    shape_hash: str = ""
    base: str | None = None
    keep: int = 0
    tail: list[str] = []
    cache_control: Raw = Raw(b"[]")  # A list of `RowBreakpoint`.
    shape: RequestSetup | None = None
    hash: str = ""
    message: Raw = NULL


def attached_role(row: TranscriptRow) -> str:
    return "system" if row.rendered_role == "system" else "user"


def attached_texts(row: TranscriptRow) -> list[str]:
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
    match attachment:
        case {"type": "hook_additional_context", "content": content}:
            added = "\n".join(map(str, _as_list(content)))
            return f"{attachment.get('hookName')} hook additional context: {added}"
        case {"type": "file", "content": {"file": {"filePath": path, "content": str(text)}}}:
            return f"Result of calling the Read tool for {path}:\n{text}"
        case {"type": "invoked_skills", "skills": list(skills)}:
            return "The following skills were invoked in this session:\n\n" + "\n\n".join(
                f"### Skill: {skill.get('name')}\n\n{skill.get('content')}"
                for skill in skills
                if isinstance(skill, dict)
            )
        case {"prompt": list(blocks)}:
            return "\n".join(
                str(block["text"]) for block in blocks if isinstance(block, dict) and "text" in block
            )
    plain = attachment.get("text") or attachment.get("prompt")
    return plain if isinstance(plain, str) else ""


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
