"""Amazon Bedrock's model invocation logs."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.formats.bodies import stored_body
from ctxview.formats.documents import Document
from ctxview.formats.http_log import HttpLog, Side
from ctxview.formats.json_text import Fields
from ctxview.formats.times import parse_time
from ctxview.model.errors import Malformed
from ctxview.model.values import parse


class _Bodies(msgspec.Struct, rename="camel"):
    input_body_json: Raw = Raw(b"null")
    input_body_s3_path: str | None = None
    output_body_json: Raw = Raw(b"null")


class _Invocation(msgspec.Struct, rename="camel"):
    model_id: str
    operation: str = ""
    timestamp: Any = None
    error_code: str | None = None
    input: _Bodies | None = None
    output: _Bodies | None = None


class BedrockLogReader(HttpLog):
    @staticmethod
    def recognises(fields: Fields) -> bool:
        return bytes(fields.get("schemaType", b"")) == b'"ModelInvocationLog"'

    def take(self, document: Document) -> None:
        logged = parse(document.json, _Invocation)
        sent, came = logged.input or _Bodies(), stored_body((logged.output or _Bodies()).output_body_json)
        if sent.input_body_s3_path:
            raise Malformed("Bedrock put this request's body in S3, not in the log")
        if logged.error_code:
            came = msgspec.json.encode({"error": {"type": logged.error_code}})
        url = f"/model/{logged.model_id}/{'converse' if 'Converse' in logged.operation else 'invoke'}"
        request = Side({}, stored_body(sent.input_body_json))
        self.add(document, url, request, Side({}, came), None, parse_time(logged.timestamp), None)
