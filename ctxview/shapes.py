"""The types of what the Python API returns. docs/commands.md explains each field."""

from datetime import datetime
from typing import Any, Literal, TypedDict


class Skipped(TypedDict):
    file: str
    line: int | None
    reason: str


class Document(TypedDict):
    schema: int
    skipped: list[Skipped]


class Place(TypedDict):
    path: str | None
    offset: int | None


class Item(TypedDict):
    name: str
    path: str | None
    tokens: int | None
    groups: list[str]
    size_hidden: bool


class Deferred(Item):
    region: str


class Region(TypedDict):
    region: str
    tokens: int
    bytes: int
    scope: str | None
    items: list[Item]


class Narrowing(Place):
    scope: str
    what: str


class Breakpoint(TypedDict):
    path: str
    ttl: str
    automatic: bool
    prefix_tokens: int
    cacheable: bool | None
    minimum: int | None
    scope: str
    same_day: bool
    narrowed_by: list[Narrowing]
    regions: list[str]
    shared_by_sessions: int | None
    use: str | None
    written_tokens: int | None


class Context(Document):
    request: int
    model: str
    window: int
    window_assumed: bool
    used: int
    counted_by: str
    split_by: str
    complete: bool
    regions: list[Region]
    deferred: list[Deferred]
    breakpoints: list[Breakpoint]
    uncached_tokens: int | None


class Spot(Place):
    line: int | None
    column: int | None
    kind: str | None


class Difference(Spot):
    change: str
    earlier_path: str | None


class Note(TypedDict):
    text: str
    uncertain: bool


class Harmless(TypedDict):
    path: str | None
    what: str
    assumed: bool


class Diff(Document, Spot):
    request: int
    against: int
    starts_thread: bool
    relation: Literal["identical", "extends", "diverges"]
    cause: str | None
    summary: str | None
    region: str | None
    tokens: int
    counted_by: str
    shared_tokens: int | None
    shared_predicted: int | None
    breakpoint: str | None
    lost_tokens: int | None
    cost_usd: float | None
    fix: str | None
    lesson: str | None
    notes: list[Note]
    differences: list[Difference]
    more_differences: bool
    harmless: list[Harmless]


class Figures(TypedDict):
    hit_rate: float | None
    cost_usd: float | None


class Sums(Figures):
    requests: int
    input_tokens: int | None
    cache_creation_input_tokens: int | None
    cache_read_input_tokens: int | None
    output_tokens: int | None
    hit_rate_from: str | None
    predicted_hit_rate: float | None
    uncached_cost_usd: float | None
    wasted_usd: float | None
    misses: int
    requests_with_usage: int
    unpriced_requests: int


class Totals(Sums):
    compaction_usd: float | None


class SessionSums(Sums):
    session: str
    file: str | None


class ModelSums(Sums):
    model: str


class DaySums(Sums):
    day: str | None


class Waste(TypedDict):
    cause: str
    misses: int
    lost_tokens: int
    cost_usd: float | None


class Compaction(TypedDict):
    request: int
    summary_request: int | None
    by_server: bool
    shared_prefix: bool | None
    cost_usd: float | None


class Miss(Place):
    cause: str
    lost_tokens: int
    cost_usd: float | None
    fix: str
    lesson: str
    kind: str
    summary: str
    against: int | None
    basis: str
    evidence: str
    remark: str | None
    suspects: list[str]


class Request(TypedDict):
    request: int
    time: str | None
    session: str
    model: str
    thread: str
    parent: int | None
    tokens: int
    counted_by: str
    reported: dict[str, int] | None
    predicted: dict[str, int] | None
    cost_usd: float | None
    miss: Miss | None
    unshared: Miss | None
    api_miss_reason: str | None
    error: str | None


class Report(Document):
    prices_date: str
    target_hit_rate: float
    totals: Totals
    by_cause: list[Waste]
    by_session: list[SessionSums]
    by_model: list[ModelSums]
    by_day: list[DaySums]
    compactions: list[Compaction]
    requests: list[Request]


class Finding(Place):
    rule: str
    level: Literal["error", "warning", "note"]
    request: int
    message: str
    fix: str
    lesson: str
    tokens: int | None
    cost_usd: float | None
    measured: bool
    requests: list[int]
    file: str
    line: int | None


class Check(Document):
    passed: bool
    counts: dict[str, int]
    ignored: int
    findings: list[Finding]


class Change(TypedDict):
    name: str
    request: int
    path: str | None
    message: str
    example: dict[str, Any] | None


class Option(Figures):
    name: str
    title: str
    saved_usd: float | None
    saved_share: float
    helps: bool
    changes: list[Change]


class Plan(Document):
    requests: int
    replayed_requests: int
    unpriced_requests: int
    recorded: Figures | None
    current: Figures
    options: list[Option]
    best: Option
    floor_usd: float | None
    over_floor: float | None


class Row(TypedDict):
    request: int
    time: datetime | None
    file: str
    session: str
    thread: str
    parent: int | None
    model: str
    usage_from: str | None
    input_tokens: int | None
    cache_creation_input_tokens: int | None
    cache_read_input_tokens: int | None
    output_tokens: int | None
    predicted_read_tokens: int | None
    ttl: str | None
    idle_seconds: float | None
    cost_usd: float | None
    uncached_cost_usd: float | None
    miss_cause: str | None
    miss_kind: str | None
    miss_path: str | None
    miss_offset: int | None
    lost_tokens: int
    wasted_usd: float | None
    error: str | None
