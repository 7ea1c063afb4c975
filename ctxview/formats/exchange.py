"""A request body, its response and their circumstances, as a call. Every wire format ends up here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from ctxview.formats.dialects.requests import Requests
from ctxview.formats.endpoints import Endpoint
from ctxview.formats.json_text import Fields
from ctxview.formats.strangers import OtherProvider, is_other_model
from ctxview.model.calls import Call, Where
from ctxview.model.request import Request
from ctxview.model.usage import Response

BETAS, WORKSPACE = "anthropic-beta", "anthropic-workspace-id"
SESSION, AGENT = "x-claude-code-session-id", "x-claude-code-agent-id"
COMPACTED = "x-claude-code-context-compacted"
KEPT_HEADERS = (BETAS, WORKSPACE, SESSION, AGENT, COMPACTED)  # All others may hold keys or cookies.
_CLAUDE_CODE_OPENINGS = (b"You are Claude Code, ", b"You are a Claude agent, built on ")


@dataclass
class Exchange:
    body: Fields
    response: Response = field(default_factory=Response)
    headers: Mapping[str, str] = field(default_factory=dict)  # By their names in lower case.
    time: datetime | None = None
    first_byte: datetime | None = None
    endpoint: Endpoint = field(default_factory=Endpoint)

    def call(self, requests: Requests, where: Where, session: str = "") -> Call:
        headers, outcome = self.headers, self.response.outcome()
        request = requests.read(self.body, self.endpoint.dialect)
        if not request.model:
            request = replace(request, model=self.endpoint.model or outcome["served_by"])
        if is_other_model(request.model) and not self._is_in_anthropics_format(request):
            raise OtherProvider(request.model)
        return Call(
            request,
            session=headers.get(SESSION, session or where.file),
            time=self.time,
            agent=headers.get(AGENT, ""),
            betas=headers.get(BETAS) or betas_in(request.params),
            claude_code=_from_claude_code(request, headers),
            first_byte=self.first_byte,
            workspace=headers.get(WORKSPACE, ""),
            after_compaction=COMPACTED in headers,
            said=requests.reply(self.response.content) if "thread" in request.params else None,
            where=where,
            **outcome,
        )

    def _is_in_anthropics_format(self, request: Request) -> bool:
        """Others serve their models through it too. A plain chat is the same in OpenAI's."""
        if request.dialect or self.endpoint.dialect:
            return self.endpoint.dialect == "messages"
        usage = self.response.usage
        return bool(request.system.blocks or request.tools.blocks or (usage and not usage.translated))


def betas_in(params: Mapping[str, object]) -> str:
    listed = params.get("betas") or params.get("anthropic_beta")
    return ",".join(map(str, listed)) if isinstance(listed, list) else ""


def _from_claude_code(request: Request, headers: Mapping[str, str]) -> bool:
    first = request.system.blocks[0].json[:80] if request.system.blocks else b""
    return (
        request.has_billing_block
        or SESSION in headers
        or any(opening in first for opening in _CLAUDE_CODE_OPENINGS)
    )
