"""Finds the spans in a document. The records of LangSmith, Langfuse and LiteLLM count as spans too."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ctxview.ingest.traces.attributes import Attributes
from ctxview.util.json import NULL, Fields, items_of, parse, top_level
from ctxview.util.time import parse_time, shifted

_LISTS = ("data", "items", "runs", "spans", "observations", "child_runs")  # The fields that hold more spans.
_DEFAULT_ATTRIBUTE_LIMIT = 128  # OpenTelemetry drops the attributes beyond this, unless it is raised.
_IDS = ("spanId", "span_id", "context/span_id", "litellm_call_id", "id")
_PARENTS = (
    *("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanContext/spanId"),
    *("parent_run_id", "parentObservationId", "parent_observation_id"),
)
_STARTS = ("startTimeUnixNano", "start_time", "startTime", "start_timestamp", "timestamp")
_ENDS = ("endTimeUnixNano", "end_time", "endTime", "end_timestamp")
_STATUSES = ("status/status_code", "status/code", "otel_status_code", "level", "status")
_FAILED = ("ERROR", "STATUS_CODE_ERROR", 2, "error", "failure")
# For each source, the sets of fields by which its records are known.
_SOURCES = {
    "opentelemetry": (
        {"attributes", "context", "start_time"},  # Python's console exporter.
        {"attributes", "traceId", "duration"},  # Node's console exporter.
        {"attributes", "span_id"},  # A row of a database of spans, such as Logfire's.
        {"spanId", "startTimeUnixNano"},
    ),
    "langsmith": ({"run_type", "start_time"},),
    "langfuse": (
        {"type", "traceId", "startTime"},
        {"type", "trace_id", "start_time"},
        {"bookmarked", "timestamp"},
    ),
    "litellm": ({"call_type", "startTime"},),
}


class LoggedSpan(NamedTuple):
    source: str
    id: str
    parent: str
    name: str
    start: datetime | None
    end: datetime | None
    failed: bool
    attributes: Attributes
    lost_attributes: bool


class _Attribute(msgspec.Struct):
    key: str
    value: Fields = {}


def has_spans(fields: Fields) -> bool:
    if "resourceSpans" in fields or _source_of(fields):
        return True
    return any(_source_of(top_level(item)) for name in _LISTS for item in items_of(fields.get(name))[:1])


def is_container(fields: Fields) -> bool:
    """Returns whether this is a page of spans, or other data that the Collector writes to the same file."""
    return not fields.keys().isdisjoint((*_LISTS, "resourceSpans", "resourceMetrics", "resourceLogs"))


def _source_of(fields: Fields) -> str | None:
    names = fields.keys()
    return next((source for source, known in _SOURCES.items() if any(each <= names for each in known)), None)


def parts_of(fields: Fields) -> Iterator[tuple[Raw, Fields]]:
    """Yields each record that a document lists, with the attributes of its resource."""
    for resource in map(top_level, items_of(fields.get("resourceSpans"))):
        shared = _attributes(top_level(resource.get("resource", b"{}")).get("attributes"))
        for scope in map(top_level, items_of(resource.get("scopeSpans"))):
            yield from ((span, shared) for span in items_of(scope.get("spans")))
    yield from ((item, {}) for name in _LISTS for item in items_of(fields.get(name)))


def span_of(fields: Fields, resource: Fields) -> LoggedSpan | None:
    if (source := _source_of(fields)) is None:
        return None
    record = attributes = Attributes(fields)
    lost_attributes = False
    if source == "opentelemetry":
        own = _attributes(fields.get("attributes"))
        attributes = Attributes((resource or record.fields_at("resource/attributes")) | own)
        lost_attributes = len(own) == _DEFAULT_ATTRIBUTE_LIMIT or bool(
            record.first(["droppedAttributesCount"])
        )
    start, end = (_time(record.first(names)) for names in (_STARTS, _ENDS))
    if end is None and isinstance(microseconds := record.first(["duration"]), int | float):
        end = shifted(start, microseconds / 1000)
    # Langfuse keeps the session and the user on the trace, which is the parent of its root.
    parents = (*_PARENTS, "traceId", "trace_id") if source == "langfuse" else _PARENTS
    own_id, parent = (record.text(names).removeprefix("0x") for names in (_IDS, parents))
    # LangSmith's newer API lists all the ancestors, with the parent last.
    if ancestors := record.fields_at("parent_run_ids"):
        parent = record.text([f"parent_run_ids/{len(ancestors) - 1}"])
    failed = record.first(_STATUSES) in _FAILED or bool(record.first(["error"]))
    name = record.text(["name", "span_name", "call_type"])
    return LoggedSpan(source, own_id, parent, name, start, end, failed, attributes, lost_attributes)


def _time(written: Any) -> datetime | None:
    is_number = isinstance(written, str) and written.isdecimal()  # OTLP writes large numbers as strings.
    return parse_time(float(written) if is_number else written)


def _attributes(written: Raw | None) -> Fields:
    """Reads an object of attributes, or OTLP's list of keys and typed values."""
    if written is None or not items_of(written):
        return Attributes({"all": written} if written else {}).fields_at("all")
    return {each.key: _plain(each.value) for each in parse(written, list[_Attribute], "attributes")}


def _plain(typed: Fields) -> Raw:
    kind, value = next(iter(typed.items()), ("", NULL))
    if kind == "arrayValue":
        return Raw(
            msgspec.json.encode(
                [_plain(top_level(each)) for each in items_of(top_level(value).get("values"))]
            )
        )
    if kind == "kvlistValue":
        return Raw(msgspec.json.encode(_attributes(top_level(value).get("values"))))
    return value
