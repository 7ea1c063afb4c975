"""Reads Amazon Bedrock's model invocation logs."""

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.ingest.documents import Document
from ctxview.ingest.http.body import stored_body
from ctxview.ingest.http.log import HttpLog, HttpMessage
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, parse
from ctxview.util.time import parse_time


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
        sent, output = logged.input or _Bodies(), logged.output or _Bodies()
        received = stored_body(output.output_body_json)
        if sent.input_body_s3_path:
            raise Malformed("Bedrock put this request's body in S3, not in the log")
        if logged.error_code:
            received = msgspec.json.encode({"error": {"type": logged.error_code}})
        url = f"/model/{logged.model_id}/{'converse' if 'Converse' in logged.operation else 'invoke'}"
        request = HttpMessage({}, stored_body(sent.input_body_json))
        self.add(document, url, request, HttpMessage({}, received), None, parse_time(logged.timestamp), None)
