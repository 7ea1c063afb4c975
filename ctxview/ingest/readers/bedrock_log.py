"""Reads Amazon Bedrock's model invocation logs, and the large bodies that Bedrock stores beside them."""

import os
import re
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ctxview.domain.calls import Skipped
from ctxview.domain.request import MissingPart
from ctxview.domain.usage import Response, Usage
from ctxview.ingest.discovery import BODY_FILE
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.http.body import stored_body
from ctxview.ingest.http.endpoints import Endpoint
from ctxview.ingest.http.exchange import NO_MESSAGES, Exchange, tags_of
from ctxview.ingest.http.log import HttpLog, HttpMessage
from ctxview.ingest.readers.base import LoadState
from ctxview.ingest.streams import decoded_stream, rest_of
from ctxview.ingest.unsupported import OtherProvider, is_other_model
from ctxview.util.format import counted
from ctxview.util.json import NULL, Fields, Json, parse
from ctxview.util.time import parse_time


class _Input(msgspec.Struct, rename="camel"):
    input_body_json: Raw = NULL
    input_body_s3_path: str | None = None
    input_token_count: int | None = None
    cache_read_input_token_count: int | None = None
    cache_write_input_token_count: int | None = None


class _Output(msgspec.Struct, rename="camel"):
    output_body_json: Raw = NULL
    output_body_s3_path: str | None = None
    output_token_count: int | None = None


class _Invocation(msgspec.Struct, rename="camel"):
    model_id: str
    operation: str = ""
    timestamp: Any = None
    error_code: str | None = None
    request_metadata: Json | None = None
    input: _Input | None = None
    output: _Output | None = None


class BedrockLogReader(HttpLog):
    HAS_FINAL_CALLS = True

    def __init__(self, source: SourceFile, state: LoadState) -> None:
        super().__init__(source, state)
        self._absent: list[str] = []  # The addresses of the request bodies that were not found.

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return bytes(fields.get("schemaType", b"")) == b'"ModelInvocationLog"'

    def take(self, document: Document) -> None:
        logged = parse(document.json, _Invocation)
        sent, output = logged.input or _Input(), logged.output or _Output()
        request = stored_body(sent.input_body_json) or self._from_s3(sent.input_body_s3_path)
        received = stored_body(output.output_body_json) or self._from_s3(output.output_body_s3_path)
        if is_other_model(logged.model_id):
            raise OtherProvider(logged.model_id)
        if logged.error_code:
            received = msgspec.json.encode({"error": {"type": logged.error_code}})
        time, count = parse_time(logged.timestamp), len(self.found)
        if request:
            url = f"/model/{logged.model_id}/{'converse' if 'Converse' in logged.operation else 'invoke'}"
            self.add(document, url, HttpMessage({}, request), HttpMessage({}, received), None, time, None)
        if len(self.found) == count:
            self._add_without_body(logged, time)
            if sent.input_body_s3_path and not request:
                self._absent.append(sent.input_body_s3_path)
        self._complete_last_call(logged, sent, output)

    def _add_without_body(self, logged: _Invocation, time: datetime | None) -> None:
        if not re.search("anthropic|^arn:", logged.model_id):  # An inference profile's ARN hides the model.
            raise OtherProvider(logged.model_id)
        endpoint = Endpoint("messages", logged.model_id, "bedrock")
        exchange = Exchange(
            NO_MESSAGES, Response(error={"type": logged.error_code}), {}, time, None, endpoint
        )
        call = exchange.call(self.state.requests, self.source.here)
        self.found.append(replace(call, request=replace(call.request, missing=MissingPart.BODY)))

    def left_out(self) -> list[Skipped]:
        if not self._absent:
            return super().left_out()
        bodies = counted(len(self._absent), "request body", "request bodies")
        reason = f"{bodies} in S3, such as {self._absent[0][:200]}; copy the bodies into the log's folder"
        return [*super().left_out(), Skipped(self.source.name, None, reason, False, count=len(self._absent))]

    def _complete_last_call(self, logged: _Invocation, sent: _Input, output: _Output) -> None:
        """Adds the record's metadata, and its token counts if the response is not in the log."""
        call, metadata = self.found[-1], logged.request_metadata
        if call.usage is None and sent.input_token_count is not None and not call.failure:
            cached = sent.cache_write_input_token_count, sent.cache_read_input_token_count
            call = replace(call, usage=Usage(sent.input_token_count, *cached, output.output_token_count))
        if metadata:
            request = replace(call.request, params=call.request.params | {"requestMetadata": metadata})
            call = replace(call, request=request, tags=tags_of(metadata))
        self.found[-1] = call

    def _from_s3(self, address: str | None) -> bytes:
        """Returns a body from the folder that was opened, or from beside the log. S3 is never contacted."""
        name = (address or "").rpartition("/")[2]
        if not BODY_FILE.fullmatch(name):
            return b""
        names, beside = (name, name.removesuffix(".gz")), self.source.path.parent
        listed = [self.state.body_files[each] for each in names if each in self.state.body_files]
        near = [folder / each for folder in (beside, beside / "data") for each in names]
        for path in filter(os.path.isfile, (*listed, *near)):
            self.state.read_as_bodies.add(path.name)
            file = SourceFile(path, self.source.skipped)
            with file.reading(), file.open() as stream:
                return rest_of(decoded_stream(stream))
        return b""
