"""Reads a request body in any dialect."""

from contextlib import suppress
from typing import Any

from ctxview.domain.request import Group, Request
from ctxview.ingest.dialects import converse, openai
from ctxview.ingest.http.endpoints import DialectName
from ctxview.ingest.interning import Interner
from ctxview.ingest.unsupported import refuse_other_model
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields


class RequestParser:
    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self.keeps_replies = False
        self._converse, self._openai = converse.Converse(interner), openai.OpenAi(interner)

    def read(self, body: Fields, dialect: DialectName | None) -> Request:
        if "messages" not in body:
            refuse_other_model(body)
            raise Malformed('the request has no "messages"')
        if dialect == "openai" or (openai.INJECTION_POINTS in body and "system" not in body):
            return self._openai.request(body)
        if dialect == "converse" or not body.keys().isdisjoint(converse.OWN_FIELDS):
            return self._converse.request(body)
        return self._interner.request(body) if dialect else self._detect_and_read(body)

    def _detect_and_read(self, body: Fields) -> Request:
        """Detects the dialect. Anthropic's format is tried first, so nearly every request is parsed once."""
        try:
            request = self._interner.request(body)
        except Malformed:
            if converse.fits(body):
                return self._converse.request(body)
            if "system" in body or not openai.fits(body):
                raise
            return self._openai.request(body)
        first = request.history.first if request.history else None
        opens_with_system = first is not None and first.role == "system" and bool(first.blocks)
        is_openai = opens_with_system and "system" not in body and "thread" not in body
        return self._openai.request(body) if is_openai else request

    def reply(self, content: Any) -> Group | None:
        with suppress(Malformed):
            if isinstance(content, list) and all(isinstance(block, dict) for block in content):
                return self._interner.group("assistant", content, "response.content")
        return None
