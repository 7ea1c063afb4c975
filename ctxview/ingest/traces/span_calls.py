"""Builds a call from a span, and keeps what is needed to join it with the other spans of that call."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.domain.calls import Call, FilePosition
from ctxview.domain.request import MissingPart, Platform
from ctxview.domain.usage import Response
from ctxview.ingest.dialects.parser import RequestParser
from ctxview.ingest.http.endpoints import DialectName, Endpoint
from ctxview.ingest.http.exchange import WORKSPACE_HEADER, Exchange
from ctxview.ingest.http.response import response_of
from ctxview.ingest.traces.attributes import Attributes
from ctxview.ingest.traces.bodies import NO_BODY, BodyBuilder, TracedBody
from ctxview.ingest.traces.conventions import Convention, conventions
from ctxview.ingest.traces.counts import SpanCounts, counts_of
from ctxview.ingest.traces.labels import Labels, labels_of
from ctxview.ingest.traces.spans import LoggedSpan
from ctxview.ingest.unsupported import OtherProvider, is_other_model
from ctxview.util.errors import Malformed
from ctxview.util.time import parse_time, shifted

_SERVES_CLAUDE = re.compile(r"anthropic|bedrock|aws|amazon|vertex|google|gcp|azure_ai", re.IGNORECASE)
_OUTPUT_COUNT = re.compile(r"usage|(?:output|completion).?tokens", re.IGNORECASE)
_PLATFORMS: dict[str, Platform] = {"bedrock": "bedrock", "aws": "bedrock", "vertex": "vertex"}


class SpanCall(NamedTuple):
    call: Call
    id: str
    parent: str
    name: str
    end: datetime | None
    convention: str
    counts: SpanCounts | None  # These are kept only if the span has no usage object.


@dataclass
class FileSpans:
    """The calls and the labels in the spans of one file."""

    requests: RequestParser
    calls: list[SpanCall] = field(default_factory=list)
    labels: dict[str, tuple[Labels, str]] = field(default_factory=dict)  # By id, with the id of the parent.
    answered_locally: int = 0
    over_the_limit: int = 0  # The calls that lost messages, because a span keeps only so many attributes.
    _unknown: set[str] = field(default_factory=set)  # These look like calls, but match no convention.
    _bodies: BodyBuilder = field(default_factory=BodyBuilder)

    def add(self, span: LoggedSpan, where: FilePosition) -> None:
        table, attributes = conventions(), span.attributes
        span = span._replace(id=span.id or f"{where.file} {len(self.labels)}")
        self.labels[span.id] = labels_of(attributes, table.labels[span.source]), span.parent
        convention = next((each for each in table.calls if each.matches(span)), None)
        if convention is None:
            if _looks_like_call(attributes):
                self._unknown.add(span.id)
            return
        if attributes.first(convention.answered_locally) in (True, "True"):
            self.answered_locally += 1
            return
        model, served_by = attributes.text(convention.model), attributes.text(convention.served_by)
        _require_claude(model or served_by, served_by, attributes.text(convention.provider))
        try:
            self._add_call(span, convention, self._bodies.body_of(span, convention), where)
        except Malformed as error:
            self._add_call(span, convention, NO_BODY, where)
            raise Malformed(f"{error}; the call is kept without its content") from error

    def count_unknown(self) -> int:
        """Counts the spans that may be calls. A span with a call inside it only adds up the usage."""
        if not self._unknown:
            return 0
        above = {name for each in self.calls for name in ancestors(each.id, self.labels)}
        return len(self._unknown - above)

    def _add_call(
        self, span: LoggedSpan, convention: Convention, body: TracedBody, where: FilePosition
    ) -> None:
        attributes = span.attributes
        provider = attributes.text(convention.provider).lower()
        platform = next((each for name, each in _PLATFORMS.items() if name in provider), None)
        dialect: DialectName = "openai" if convention.is_openai_style else "messages"
        exchange = Exchange(
            body.fields,
            _response(span, convention),
            {WORKSPACE_HEADER: attributes.text(convention.workspace)},
            span.start,
            _first_byte(span, convention),
            Endpoint(dialect, attributes.text(convention.model), platform),
        )
        call = exchange.call(self.requests, where)
        call = replace(
            call,
            request=replace(call.request, missing=body.missing or call.request.missing),
            omissions=body.omissions,
        )
        counts = None if call.usage else counts_of(attributes, convention)
        self.calls.append(SpanCall(call, span.id, span.parent, span.name, span.end, convention.name, counts))
        if span.lost_attributes and body.missing is MissingPart.MESSAGES:
            self.over_the_limit += 1


def ancestors(span_id: str, labels: Mapping[str, tuple[Labels, str]]) -> Iterator[str]:
    """Yields the id of a span, and then the ids of the spans that it is part of."""
    seen = set()
    while span_id in labels and span_id not in seen:
        yield span_id
        seen.add(span_id)
        span_id = labels[span_id][1]


def _looks_like_call(attributes: Attributes) -> bool:
    fields = attributes.fields_at("")
    names_claude = any(
        "model" in name.lower() and b"claude" in bytes(value)[:200] for name, value in fields.items()
    )
    return names_claude and any(map(_OUTPUT_COUNT.search, fields))


def _require_claude(model: str, served_by: str, provider: str) -> None:
    """Raises for a call to another provider. A model with an unknown name may be an alias for Claude."""
    if "claude" in f"{model} {served_by}".lower():
        return
    is_elsewhere = provider and not _SERVES_CLAUDE.search(provider)
    if is_elsewhere or is_other_model(model) or is_other_model(served_by):
        raise OtherProvider(model or provider)


def _response(span: LoggedSpan, convention: Convention) -> Response:
    attributes = span.attributes
    usage = attributes.first(convention.usage)
    response = response_of({}, usage, "usage") if isinstance(usage, dict) else Response()
    if not (response.usage and response.usage.prompt_tokens):  # LiteLLM gives a failed call counts of zero.
        response = Response()
    response.id, response.model = attributes.text(convention.reply_id), attributes.text(convention.served_by)
    if span.failed:
        response.error = {"type": _error_type(span, convention)}
    return response


def _error_type(span: LoggedSpan, convention: Convention) -> str:
    status = span.attributes.text(["http.response.status_code"])
    if status.startswith(("4", "5")):
        return f"http_{status}"
    name = re.match(r"[\w.]+", span.attributes.text(convention.error))  # LangSmith gives a whole traceback.
    return name[0] if name else "error"


def _first_byte(span: LoggedSpan, convention: Convention) -> datetime | None:
    """Returns when the response began. If the span does not say, its end is the latest possible time."""
    seconds = span.attributes.first(convention.seconds_to_first_byte)
    if isinstance(seconds, int | float):
        return shifted(span.start, seconds * 1000)
    return parse_time(span.attributes.first(convention.first_byte)) or span.end
