"""Builds a call from a request body, its response, headers and times. Every log of API traffic uses this."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from ctxview.claude.claude_code.profile import (
    AGENT_HEADER,
    CLAUDE_CODE,
    COMPACTED_HEADER,
    SESSION_HEADER,
    is_from_claude_code,
)
from ctxview.domain.calls import OWN_APP, Call, FilePosition
from ctxview.domain.request import Request, betas_in
from ctxview.domain.usage import Response
from ctxview.ingest.dialects.parser import RequestParser
from ctxview.ingest.http.endpoints import UNKNOWN_ENDPOINT, Endpoint
from ctxview.ingest.rotation import name_before_rotation
from ctxview.ingest.unsupported import OtherProvider, is_other_model
from ctxview.util.json import Fields, as_text

BETAS_HEADER, WORKSPACE_HEADER = "anthropic-beta", "anthropic-workspace-id"
USER_AGENT_HEADER = "user-agent"
# All other headers are dropped, because they may contain keys or cookies.
KEPT_HEADERS = (
    *(BETAS_HEADER, WORKSPACE_HEADER, USER_AGENT_HEADER),
    *(SESSION_HEADER, AGENT_HEADER, COMPACTED_HEADER),
)
NO_MESSAGES = {"messages": Raw(b"[]")}  # The body of a call whose request is not in the log.


class Exchange(Struct):
    body: Fields
    response: Response = field(default_factory=Response)
    headers: Mapping[str, str] = field(default_factory=dict)  # The names are in lower case.
    time: datetime | None = None
    first_byte: datetime | None = None
    endpoint: Endpoint = UNKNOWN_ENDPOINT
    tags: tuple[tuple[str, str], ...] = ()
    conversation: str = ""
    user: str = ""

    def call(self, requests: RequestParser, where: FilePosition, session: str = "") -> Call:
        headers, outcome = self.headers, self.response.outcome()
        request = requests.read(self.body, self.endpoint.dialect)
        if not request.model:
            request = replace(request, model=self.endpoint.model or outcome["served_by"])
        if self.endpoint.platform:
            request = replace(request, sent_to=self.endpoint.platform)
        if is_other_model(request.model) and not self._is_in_anthropics_format(request):
            raise OtherProvider(request.model)
        keeps_reply = requests.keeps_replies or "thread" in request.params
        return Call(
            request,
            session=headers.get(SESSION_HEADER, session or name_before_rotation(where.file)),
            time=self.time,
            agent=headers.get(AGENT_HEADER, ""),
            betas=headers.get(BETAS_HEADER) or betas_in(request.params),
            client=CLAUDE_CODE if is_from_claude_code(request, headers) else OWN_APP,
            first_byte=self.first_byte,
            workspace=headers.get(WORKSPACE_HEADER, ""),
            user_agent=headers.get(USER_AGENT_HEADER, ""),
            after_compaction=COMPACTED_HEADER in headers,
            reply=requests.reply(self.response.content) if keeps_reply else None,
            where=where,
            tags=self.tags,
            conversation=self.conversation,
            user=self.user,
            **outcome,
        )

    def _is_in_anthropics_format(self, request: Request) -> bool:
        """Returns whether the format is certainly Anthropic's, in which others serve their models too.

        A plain chat does not count, because it looks the same in OpenAI's format.
        """
        if request.dialect or self.endpoint.dialect:
            return self.endpoint.dialect == "messages"
        usage = self.response.usage
        return bool(request.system.blocks or request.tools.blocks or (usage and not usage.translated))


def tags_of(tags: object) -> tuple[tuple[str, str], ...]:
    """Reads an object of names and values. In a list, a tag is `name:value`, `name=value` or only a name."""
    if isinstance(tags, dict):
        return tuple((name, as_text(value)) for name, value in tags.items() if value is not None)
    listed = (re.split("[:=]", str(tag), maxsplit=1) for tag in tags) if isinstance(tags, list) else ()
    return tuple((parts[0], parts[-1]) for parts in listed)
